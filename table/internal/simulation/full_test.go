package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
)

func TestCleaningMakesRoomOnAFullDisk(t *testing.T) {
	for name, prepare := range map[string]func(*machine) error{"open": (*machine).open, "closed": closed, "killed": killed} {
		t.Run(name, func(t *testing.T) {
			ctx, s := t.Context(), stageNamed(t, "clean")
			m := boot(s.start.AfterKill())
			defer func() { check(t, m.shutDown()) }()
			check(t, prepare(m))
			m.disk.SetRoom(0)
			for range 3 {
				if err := write("t", plain, large(0, 50))(ctx, m); !errors.Is(err, syscall.ENOSPC) || errors.Is(err, table.ErrUncertain) {
					t.Fatalf("a write gives %v", err)
				}
				m.disk.SetRoom(0) // others take what is freed
			}
			_, err := m.expect(ctx, s.before)
			check(t, err)
			files := len(m.disk.Files())
			check(t, clean(ctx, m))
			if left := len(m.disk.Files()); left >= files {
				t.Fatalf("cleaning left %d of %d files", left, files)
			}
			_, err = m.expect(ctx, s.after)
			check(t, err)
			m.disk.SetRoom(1 << 20)
			check(t, write("t", plain, large(0, 50))(ctx, m))
		})
	}
}

// withHistory returns a machine whose table "t" has a file that only history needs.
func withHistory(t *testing.T) *machine {
	m := boot(disktest.New())
	m.memory = 64 << 20
	check(t, create("t", table.Spec{Key: []string{"id"}})(t.Context(), m))
	check(t, write("t", plain, large(0, 1))(t.Context(), m))
	check(t, replace(14, 3000)(t.Context(), m))
	return m
}

// replace overwrites table "t" with a commit that is kept in the timeline.
func replace(count, width int) func(context.Context, *machine) error {
	return write("t", table.WriterOptions{Overwrite: true}, rows{to: count, width: width})
}

// cleanAll has a new process clean a lake from withHistory, and checks that it has freed the file.
func cleanAll(ctx context.Context, d *disktest.FS) error {
	m := boot(d)
	err := clean(ctx, m)
	if err == nil {
		_, err = m.lake.Verify(ctx)
	}
	if err == nil && countFiles(d, "/data/") > 0 {
		err = errors.New("cleaning has left the file")
	}
	return errors.Join(err, m.shutDown())
}

// afterKillWithRoom is AfterKill on a disk that stays as full as it is.
func afterKillWithRoom(d *disktest.FS) *disktest.FS {
	room, _ := d.Room(lakeDir)
	d = d.AfterKill()
	d.SetRoom(room)
	return d
}

func countFiles(d *disktest.FS, part string) int {
	return len(slices.DeleteFunc(d.Files(), func(path string) bool { return !strings.Contains(path, part) }))
}

// The disk fills just as the timeline begins a table file, which then takes the reserve. The logs that recovery has
// to rewrite are many times the least reserve.
func TestAWriterThatFilledTheDiskAndDiedLeavesRoomToClean(t *testing.T) {
	ctx, random, survived := t.Context(), seeded(t), 0
	for _, nth := range sample(random, 24, 3) {
		m := withHistory(t)
		var mu sync.Mutex
		var begun, bulk int
		var kills []moment
		m.disk.Intercept(func(op disktest.Op) error {
			if !op.Changes() || (strings.HasSuffix(op.Path, ".log") || strings.HasSuffix(op.Path, "tally")) && op.Kind != disktest.Create {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			if op.Kind == disktest.Create && strings.HasSuffix(op.Path, ".sst") {
				begun++
				if begun == nth+1 {
					m.disk.SetRoom(0)
				}
			}
			bulk++
			if begun > nth && (op.Kind != disktest.Write || !strings.HasSuffix(op.Path, ".sst") || bulk%50 == 0) {
				kills = append(kills, moment{disk: afterKillWithRoom(m.disk), next: op.String()})
			}
			return nil
		})
		var err error
		for err == nil {
			err = replace(14, 3000)(ctx, m)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the last write gives %v", err)
		}
		check(t, during(clean(ctx, m), "in the process that filled the disk at table file %d", nth))
		m.disk.Intercept(nil)
		check(t, m.shutDown())
		for _, i := range sample(random, len(kills), 6) {
			check(t, during(cleanAll(ctx, kills[i].disk), "at table file %d, after a kill before %s", nth, kills[i].next))
			kills[i].disk = nil
			survived++
		}
	}
	t.Logf("cleaned after %d kills", survived)
}

// To forget each of so many commits by name would take more than the reserve of a closed lake. Verifying misses
// the records of the tagged ones, if they go with their neighbours.
func TestALongHistoryIsCleanedOnAFullDisk(t *testing.T) {
	m := withHistory(t)
	for i := range 7000 {
		check(t, replace(1, 1)(t.Context(), m))
		if i%1000 == 500 {
			tag := func(ctx context.Context, t *table.Table) (int64, error) {
				return t.AddTag(ctx, fmt.Sprint("at", i), table.At{})
			}
			check(t, call(tag)(t.Context(), m))
		}
	}
	check(t, m.shutDown())
	m.disk.SetRoom(0)
	check(t, cleanAll(t.Context(), m.disk))
}

func TestTheTimelineCompactsItselfOnlyWhenThereIsRoom(t *testing.T) {
	ctx, m := t.Context(), withHistory(t)
	check(t, m.close())
	check(t, putOffCompaction(m, "t"))
	due := countFiles(m.disk, ".sst")
	m.disk.SetRoom(0)
	check(t, clean(ctx, m))
	if left := countFiles(m.disk, ".sst"); due < 5 || left != due {
		t.Fatalf("without room, %d table files have become %d", due, left)
	}
	m.disk.SetRoom(-1)
	check(t, replace(1, 1)(ctx, m))
	for start := time.Now(); countFiles(m.disk, ".sst") >= due; time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the timeline stays as it is, though there is room")
		}
	}
	check(t, m.shutDown())
}

// The log and the ballast take turns to grow, and the disk may fill at any point of either.
func TestAWriterThatFilledTheDiskLeavesRoomToClean(t *testing.T) {
	const step = 12 << 10
	for _, n := range sample(seeded(t), 200, 25) {
		m := withHistory(t)
		m.disk.SetRoom(int64(n * step))
		var err error
		for err == nil {
			err = replace(14, 3000)(t.Context(), m)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("the last write gives %v", err)
		}
		killed := afterKillWithRoom(m.disk)
		check(t, m.shutDown())
		check(t, during(errors.Join(cleanAll(t.Context(), killed), cleanAll(t.Context(), m.disk)), "with room for %d bytes", n*step))
	}
}

func TestCleaningRunsBesideAWriterThatTakesAllRoom(t *testing.T) {
	m := withHistory(t)
	for range 40 {
		check(t, replace(14, 3000)(t.Context(), m))
	}
	d := m.disk.AfterKill()
	check(t, m.shutDown())
	d.SetRoom(0)
	d.Intercept(func(op disktest.Op) error {
		if op.Kind == disktest.Sync && strings.Contains(op.Path, "/timeline/") {
			d.SetRoom(0)
		}
		return nil
	})
	check(t, cleanAll(t.Context(), d))
}

// A quota shows only in the writes that fail. Here those are a compaction's, which come before each write to the log.
func TestCleaningRunsThoughACompactionOfTheTimelineDoesNotFit(t *testing.T) {
	m := withHistory(t)
	check(t, m.close())
	check(t, putOffCompaction(m, "t"))
	var paths sync.Map
	var refused atomic.Int64
	m.disk.Intercept(func(op disktest.Op) error {
		stack := make([]byte, 16<<10)
		if op.Kind == disktest.Write && strings.HasSuffix(op.Path, ".log") {
			time.Sleep(20 * time.Millisecond)
		} else if op.Kind == disktest.Create && bytes.Contains(stack[:runtime.Stack(stack, false)], []byte("(*DB).compact(")) &&
			strings.HasSuffix(op.Path, ".sst") {
			if _, again := paths.Swap(op.Path, nil); !again {
				refused.Add(1)
			}
			return syscall.ENOSPC
		}
		return nil
	})
	check(t, cleanAll(t.Context(), m.disk))
	if refused.Load() > 1 {
		t.Errorf("the timeline began %d compactions, and should give up after one", refused.Load())
	}
}
