package simulation

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
)

// busy makes small commits until one fails, and returns how many did not. Each replaces the table, whose history is
// cleaned, so that all stay in the timeline.
func busy(ctx context.Context, m *machine, commits int) (acknowledged int64, err error) {
	batch := m.batch(rows{to: 14, width: 3000})
	defer batch.Release()
	err = on("t", func(ctx context.Context, m *machine, t *table.Table) error {
		for i := range commits {
			w, err := t.NewWriter(ctx, table.WriterOptions{Overwrite: true})
			if err != nil {
				return err
			}
			if err = w.Write(ctx, batch); err == nil {
				_, err = w.Commit(ctx)
			}
			if err = errors.Join(err, w.Close()); err != nil {
				return err
			}
			acknowledged++
			if i%100 == 99 {
				if err := clean(ctx, m); err != nil {
					return err
				}
			}
		}
		return nil
	})(ctx, m)
	return acknowledged, err
}

// hasCommits checks that table "t" has the acknowledged commits, and at most one more.
func hasCommits(acknowledged int64) func(context.Context, *machine) error {
	return on("t", func(ctx context.Context, m *machine, t *table.Table) error {
		d, err := t.Describe(ctx)
		if err == nil && d.Commit != acknowledged && d.Commit != acknowledged+1 {
			return fmt.Errorf("%w: the table has %d commits, and %d were acknowledged", errWrong, d.Commit, acknowledged)
		}
		_, damage := m.lake.Verify(ctx)
		return errors.Join(err, damage)
	})
}

// putOffCompaction leaves a closed lake whose timeline has a compaction due, for which it had no room.
func putOffCompaction(m *machine, name string) error {
	defer m.disk.SetRoom(-1)
	for range 5 {
		m.disk.SetRoom(200 << 10)
		if err := errors.Join(write(name, plain, small(0, 3))(context.Background(), m), m.close()); err != nil {
			return err
		}
	}
	return nil
}

// cutOff opens the timeline for writing, and fails the first operation of a kind and name once it has begun a new manifest.
// The lake is left with table files that a compaction has replaced, but not durably.
func cutOff(m *machine, kind disktest.Kind, name string) error {
	var begun atomic.Bool
	struck, strike := context.WithTimeout(context.Background(), time.Minute)
	defer strike()
	m.disk.Intercept(func(op disktest.Op) error {
		if op.Kind == disktest.Create && strings.Contains(op.Path, "marker.manifest") {
			begun.Store(true)
		} else if begun.Load() && op.Kind == kind && strings.Contains(op.Path, name) {
			strike()
			return errInjected
		}
		return nil
	})
	defer m.disk.Intercept(nil)
	// A refused change opens the timeline, and changes nothing.
	if err := create("t", table.Spec{})(context.Background(), m); !errors.Is(err, table.ErrExists) && !errors.Is(err, errInjected) {
		return fmt.Errorf("a second table of one name gives %w", err)
	}
	<-struck.Done()
	if errors.Is(struck.Err(), context.DeadlineExceeded) {
		return errors.New("the timeline did not compact itself")
	}
	return m.close()
}

// cutOffInASwitch has the compaction's record begin a new manifest, whose marker is not durable.
func cutOffInASwitch(m *machine) error {
	if err := putOffCompaction(m, "l"); err != nil {
		return err
	}
	return cutOff(m, disktest.SyncDir, "timeline")
}

// cutOffInARecord has a recovery begin the new manifest, and fails the sync of the compaction's record after that.
func cutOffInARecord(m *machine) error {
	err := putOffCompaction(m, "l")
	m.disk.SetRoom(200 << 10)
	if err == nil {
		err = write("l", plain, small(0, 3))(context.Background(), m)
	}
	killed := m.disk.AfterKill()
	if err = errors.Join(err, m.close()); err != nil {
		return err
	}
	m.disk = killed
	return cutOff(m, disktest.Sync, "MANIFEST-")
}

// The script is too short for Pebble to switch logs, reuse them, flush and compact.
func TestABusyTimelineSurvivesAFaultInItsUpkeep(t *testing.T) {
	ctx, random := t.Context(), seeded(t)
	try := func(n int) (ops int) {
		m := boot(disktest.New())
		m.memory = 64 << 20
		check(t, create("t", table.Spec{Key: []string{"id"}})(ctx, m))
		var count, bulk atomic.Int64
		m.disk.Intercept(func(op disktest.Op) error {
			routine := (strings.HasSuffix(op.Path, ".log") || strings.HasSuffix(op.Path, "tally")) && (op.Kind == disktest.Write || op.Kind == disktest.Sync) ||
				strings.HasSuffix(op.Path, ".sst") && (op.Kind == disktest.Write || op.Kind == disktest.Read) && bulk.Add(1)%50 > 0
			if strings.Contains(op.Path, "timeline") && !routine && int(count.Add(1)) == n+1 {
				return errInjected
			}
			return nil
		})
		acknowledged, err := busy(ctx, m, 500)
		m.disk.Intercept(nil)
		if !errors.Is(err, errInjected) {
			check(t, during(err, "operation %d", n))
		}
		cut := boot(m.disk.AfterPowerCut(random))
		check(t, during(errors.Join(hasCommits(acknowledged)(ctx, cut), cut.close()), "operation %d, and a power cut", n))
		check(t, during(errors.Join(hasCommits(acknowledged)(ctx, m), m.shutDown()), "operation %d", n))
		return int(count.Load())
	}
	ops := try(-1)
	if ops < 30 {
		t.Fatalf("the timeline's upkeep took only %d operations", ops)
	}
	faults := sample(random, ops, 4)
	for _, n := range faults {
		try(n)
	}
	t.Logf("survived %d faults", len(faults))
}

// A seal must not vouch for bytes that a killed process wrote and nobody synced.
func TestALakeClosedAfterAKillSurvivesAPowerCut(t *testing.T) {
	c := crasher{stage: stageNamed(t, "close")}
	moments, err := c.moments(t.Context())
	check(t, err)
	for _, at := range moments {
		m := boot(at.disk)
		check(t, closed(m))
		check(t, m.disk.SyncDir(filepath.Join(lakeDir, "timeline")))
		_, err := lookAt(t.Context(), m.disk.AfterPowerCut(nil), c.after)
		check(t, during(err, "after a kill before %s", at.next))
	}
}
