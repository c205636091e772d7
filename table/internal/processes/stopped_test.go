package processes

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/typed"
)

// stopVariable makes a child stop itself when it first creates a file whose name ends so.
const stopVariable = "TARN_TEST_STOP_AT"

type stoppingFS struct {
	disk.OS
	suffix string
	once   sync.Once
}

func (fs *stoppingFS) Create(path string) (disk.File, error) {
	if strings.HasSuffix(path, fs.suffix) {
		fs.once.Do(func() {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			time.Sleep(100 * time.Millisecond) // the signal may reach another thread first
		})
	}
	return fs.OS.Create(path)
}

// stoppedChild is a process that was stopped in the middle of a command.
type stoppedChild struct {
	*child
	t    *testing.T
	dir  string
	done chan error
}

func stopDuring(t *testing.T, dir, verb, suffix string) stoppedChild {
	t.Setenv(stopVariable, suffix)
	c := stoppedChild{start(t, dir), t, dir, make(chan error, 1)}
	go func() {
		_, err := c.ask(verb, 0, 0)
		c.done <- err
	}()
	_, err := syscall.Wait4(c.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	ok(t, err)
	return c
}

// stoppedFor spares the test a wait, by setting back the times of the child's locks.
func (c stoppedChild) stoppedFor(d time.Duration) {
	locks, err := filepath.Glob(filepath.Join(c.dir, "sessions", "*.lock"))
	ok(c.t, err)
	for _, lock := range locks {
		_ = os.Chtimes(lock, time.Time{}, time.Now().Add(-d)) // the test's own locks come and go
	}
}

func (c stoppedChild) isNamedIn(what string, said any) {
	c.t.Helper()
	if name := fmt.Sprintf("process %d (%s)", c.cmd.Process.Pid, filepath.Base(os.Args[0])); !strings.Contains(fmt.Sprint(said), name) {
		c.t.Errorf("%s does not name %s: %v", what, name, said)
	}
}

func (c stoppedChild) isDescribed(cells *table.Table, task string) {
	c.t.Helper()
	workers := describe(c.t, cells).Workers
	if !slices.ContainsFunc(workers, func(w table.Worker) bool { return w.Task == task && w.PID == c.cmd.Process.Pid && w.Idle > 0 }) {
		c.t.Errorf("the workers are %+v", workers)
	}
}

func (c stoppedChild) resume() {
	c.t.Helper()
	ok(c.t, c.cmd.Process.Signal(syscall.SIGCONT))
	ok(c.t, <-c.done)
}

func describe(t *testing.T, tbl *table.Table) table.Description {
	t.Helper()
	d, err := tbl.Describe(t.Context())
	ok(t, err)
	return d
}

func openCells(t *testing.T, dir string, o table.Options) (*table.Lake, *typed.Table[cell]) {
	lake, err := table.Open(dir, o)
	ok(t, err)
	t.Cleanup(func() { ok(t, lake.Close()) })
	cells, err := typed.Open[cell](t.Context(), lake, "cells")
	ok(t, err)
	return lake, cells
}

func putRandom(t *testing.T, cells *typed.Table[cell], n int) {
	rows := make([]cell, n)
	for i := range rows {
		rows[i] = cell{rand.Int64(), rand.Int64()}
	}
	_, err := cells.Put(t.Context(), rows...)
	ok(t, err)
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tries := 0; !holds(); tries++ {
		if tries == 6000 {
			t.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestAStoppedPublisherIsNamedAndHoldsUpNoOtherTable(t *testing.T) {
	ctx, dir := t.Context(), newLake(t, t.TempDir())
	lake, cells := openCells(t, dir, table.Options{})
	for i := range int64(2) { // so that cleaning has a snapshot to expire
		_, err := cells.Untyped().Alter(ctx, table.Set("retain", "1h"))
		ok(t, err)
		_, err = iceberg.Publish(ctx, cells.Untyped())
		ok(t, err)
		_, err = cells.Put(ctx, cell{1, i})
		ok(t, err)
	}
	publisher := stopDuring(t, dir, "publish", ".avro.tmp")

	events, err := lake.Table(ctx, "events")
	ok(t, err)
	for _, tbl := range []*table.Table{cells.Untyped(), events} {
		_, err = tbl.Alter(ctx, table.Set("auto-publish", "true"))
		ok(t, err)
	}
	await(t, "the other table to be published", func() bool { return len(describe(t, events).Holders) > 0 })
	_, err = cells.Untyped().Clean(ctx, table.CleanOptions{})
	ok(t, err)

	publisher.stoppedFor(time.Minute)
	publisher.isDescribed(cells.Untyped(), "publish")
	_, err = iceberg.Publish(ctx, cells.Untyped())
	publisher.isNamedIn("publishing", err)
	publisher.isNamedIn("maintaining", cells.Untyped().Maintain(ctx))
	publisher.isNamedIn("the last error", describe(t, cells.Untyped()).LastError)
	_, err = cells.Untyped().Clean(ctx, table.CleanOptions{Retain: new(time.Duration)})
	publisher.isNamedIn("cleaning", err)

	publisher.resume()
	ok(t, cells.Untyped().Maintain(ctx))
	_, err = lake.Verify(ctx)
	ok(t, err)
}

func TestAStoppedCompactorIsNamedToWritersAndThenDoesNotSlowThem(t *testing.T) {
	for task, suffix := range map[string]string{"fold": ".parquet", "merge": ".log"} {
		t.Run(task, func(t *testing.T) {
			var log bytes.Buffer
			ctx, dir := t.Context(), newLake(t, t.TempDir())
			_, cells := openCells(t, dir, table.Options{NoMaintenance: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			compactor := stopDuring(t, dir, "compact", suffix)
			for describe(t, cells.Untyped()).LogBytes < 20<<20 {
				putRandom(t, cells, 100_000)
			}
			await(t, "a warning", func() bool {
				compactor.stoppedFor(2 * time.Second)
				_, err := cells.Put(ctx, cell{1, 7})
				ok(t, err)
				return log.Len() > 0
			})
			compactor.isNamedIn("the log", &log)
			compactor.isDescribed(cells.Untyped(), task)

			compactor.stoppedFor(time.Minute)
			if d := describe(t, cells.Untyped()); d.Delay != 0 {
				t.Errorf("commits are delayed by %s", d.Delay)
			}
			compactor.isNamedIn("compacting", cells.Untyped().Compact(ctx, table.CompactOptions{}))

			compactor.resume()
			ok(t, cells.Untyped().Compact(ctx, table.CompactOptions{}))
			if d := describe(t, cells.Untyped()); d.LogBlocks != 0 || len(d.Workers) != 0 {
				t.Errorf("%d log blocks are left, and the workers are %+v", d.LogBlocks, d.Workers)
			}
		})
	}
}

func TestBlocksAreMergedBesideAStoppedFoldWhichStillCompactsWhenResumed(t *testing.T) {
	ctx, dir := t.Context(), newLake(t, t.TempDir())
	_, cells := openCells(t, dir, table.Options{NoMaintenance: true})
	ok(t, cells.Untyped().Grow(ctx))
	for range 20 {
		putRandom(t, cells, 6000) // too many to be kept inside the timeline, and a small block in each bucket
	}
	compactor := stopDuring(t, dir, "compact", ".parquet")
	compactor.stoppedFor(time.Minute)
	before := describe(t, cells.Untyped()).LogBlocks
	ok(t, cells.Untyped().Maintain(ctx))
	if after := describe(t, cells.Untyped()).LogBlocks; after >= before {
		t.Errorf("there were %d log blocks, and are %d", before, after)
	}
	compactor.resume()
	if d := describe(t, cells.Untyped()); d.LogBlocks != 0 {
		t.Errorf("%d log blocks are left", d.LogBlocks)
	}
}
