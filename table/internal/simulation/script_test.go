package simulation

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/view"
)

// step is one operation of the script. If it changed nothing that shows, it can be run again.
type step struct {
	name string
	run  func(context.Context, *machine) error
	// before, if set, takes the place of opening the lake.
	before func(*machine) error
	// gradual says that what shows may have changed though the step fails.
	gradual bool
}

// Rows that are small enough to be kept in the timeline, and rows that need a file.
func small(from int, version uint64) rows {
	return rows{from: from, to: from + 10, width: 20, version: version}
}
func large(from int, version uint64) rows {
	return rows{from: from, to: from + 24, width: 3000, version: version}
}

func on(name string, run func(context.Context, *machine, *table.Table) error) func(context.Context, *machine) error {
	return func(ctx context.Context, m *machine) error {
		if err := m.open(); err != nil {
			return err
		}
		t, err := m.lake.Table(ctx, name)
		if err != nil {
			return err
		}
		return run(ctx, m, t)
	}
}

// call is on for a method of table "t" that has a result.
func call[T any](run func(context.Context, *table.Table) (T, error)) func(context.Context, *machine) error {
	return on("t", func(ctx context.Context, _ *machine, t *table.Table) error {
		_, err := run(ctx, t)
		return err
	})
}

func write(name string, o table.WriterOptions, batches ...rows) func(context.Context, *machine) error {
	return on(name, func(ctx context.Context, m *machine, t *table.Table) error { return m.commit(ctx, t, o, batches...) })
}

func create(name string, spec table.Spec) func(context.Context, *machine) error {
	return func(ctx context.Context, m *machine) (err error) {
		if spec.Schema, err = table.ParseSchema(columns); err == nil {
			err = m.open()
		}
		if err == nil {
			_, err = m.lake.Create(ctx, name, spec)
		}
		return err
	}
}

func prepare(epoch int64, r rows) func(context.Context, *machine) error {
	return on("t", func(ctx context.Context, m *machine, t *table.Table) error {
		s, err := t.OpenStream(ctx, "s", table.StreamOptions{})
		if err != nil {
			return err
		}
		w, err := s.NewWriter(ctx, table.WriterOptions{})
		if err != nil {
			return err
		}
		defer w.Close()
		if err = m.feed(ctx, w.Write, r); err == nil {
			_, err = w.Prepare(ctx, table.Checkpoint{Epoch: &epoch, State: []byte{'0' + byte(epoch)}})
		}
		return err
	})
}

var (
	plain   = table.WriterOptions{}
	compact = func(ctx context.Context, _ *machine, t *table.Table) error {
		return t.Compact(ctx, table.CompactOptions{})
	}
	publish = call(iceberg.Publish)
	clean   = call(func(ctx context.Context, t *table.Table) (table.Cleaned, error) {
		return t.Clean(ctx, table.CleanOptions{Retain: new(time.Duration)})
	})
)

func killed(*machine) error   { return nil }
func closed(m *machine) error { return errors.Join(m.open(), m.close()) }

// copied leaves the lake as do the tools that copy no empty folder.
func copied(m *machine) error {
	return errors.Join(disk.RemoveAll(m.disk, filepath.Join(lakeDir, "data")), m.disk.SyncDir(lakeDir), m.open())
}

var script = slices.Concat([]step{
	{name: "create the lake", before: killed, run: create("t", table.Spec{
		Key: []string{"day", "id"}, PartitionBy: []string{"day"}, OrderBy: "version",
	})},
	{name: "write the first file", before: copied, run: write("t", plain, large(0, 1))},
	{name: "write a small commit", run: write("t", plain, small(20, 2))},
	{name: "recover and write", before: killed, run: write("t", plain, small(25, 3))},
	{name: "close", run: func(_ context.Context, m *machine) error { return m.close() }},
	{name: "write to a closed lake", before: closed, run: func(ctx context.Context, m *machine) error {
		return errors.Join(write("t", plain, rows{from: 0, to: 6, version: 4, op: "-D"})(ctx, m), m.close())
	}},
	{name: "tag", run: call(func(ctx context.Context, t *table.Table) (int64, error) { return t.AddTag(ctx, "old", table.At{}) })},
	{name: "prepare a file", run: prepare(1, large(10, 5))},
	{name: "prepare a small epoch", run: prepare(2, small(40, 6))},
	{name: "compact", run: on("t", compact)},
	{name: "commit an epoch", run: call(func(ctx context.Context, t *table.Table) ([]table.Commit, error) { return t.CommitEpoch(ctx, "s", 1) })},
	{name: "abort an epoch", run: on("t", func(ctx context.Context, _ *machine, t *table.Table) error { return t.AbortEpoch(ctx, "s", 2) })},
	{name: "create a view", gradual: true, run: func(ctx context.Context, m *machine) error {
		_, err := view.Create(ctx, m.lake, "v", view.Spec{From: "t", GroupBy: []string{"version"}, Select: "count(*) as n, max(id) as last"})
		if errors.Is(err, table.ErrExists) { // an attempt was cut off
			return refresh(ctx, m)
		}
		return err
	}},
	{name: "publish", gradual: true, run: publish},
	{name: "delete", run: call(func(ctx context.Context, t *table.Table) (table.Commit, error) { return t.Delete(ctx, "id > 30") })},
	{name: "refresh the view", run: refresh},
	{name: "publish again", gradual: true, run: publish},
	{name: "alter", run: call(func(ctx context.Context, t *table.Table) (int64, error) {
		return t.Alter(ctx, table.AddColumn(arrow.Field{Name: "added", Type: arrow.PrimitiveTypes.Int64}, ""), table.Set("bloom", "version"),
			table.AddColumn(arrow.Field{Name: "who.added", Type: arrow.BinaryTypes.String}, ""),
			table.WidenColumn(arrow.Field{Name: "who.n", Type: arrow.PrimitiveTypes.Int64}))
	})},
	{name: "grow", run: on("t", func(ctx context.Context, _ *machine, t *table.Table) error { return t.Grow(ctx) })},
	{name: "overwrite", run: write("t", table.WriterOptions{Overwrite: true}, large(100, 7))},
	{name: "finish a publish", gradual: true, before: almostPublished, run: publish},
	{name: "restore", run: call(func(ctx context.Context, t *table.Table) (table.Restored, error) {
		return t.Restore(ctx, table.AtTag("old"))
	})},
	{name: "acknowledge", run: on("t", func(ctx context.Context, _ *machine, t *table.Table) error { return t.Ack(ctx, "reader", 8) })},
	{name: "maintain", gradual: true, run: func(ctx context.Context, m *machine) error { return m.lake.Maintain(ctx) }},
	{name: "clean", run: clean},
	{name: "read", run: on("t", read)},
	{name: "create a table without a key", run: create("k", table.Spec{Settings: map[string]string{"cluster-by": "text", "bloom": "version"}})},
	{name: "append", run: write("k", plain, large(0, 1))},
	{name: "evolve beside another change", before: overtaken, run: evolve},
	{name: "cluster", run: on("k", compact)},
	{name: "back up", run: func(ctx context.Context, m *machine) error { return m.lake.Backup(ctx, backupDir) }},
	{name: "drop", before: withoutBackup, run: func(ctx context.Context, m *machine) error { return m.lake.Drop(ctx, "k") }},
	{name: "spill", run: write("t", plain, large(0, 8), large(10, 9), large(20, 10), large(30, 11), large(40, 12), large(0, 13))},
	{name: "create a table to load", run: create("l", table.Spec{Key: []string{"day", "id"}})},
	// The delete keeps the load from folding its runs, so those must be synced after all.
	{name: "load", run: write("l", plain, large(0, 1), large(24, 1), large(48, 1), large(72, 1), rows{from: 0, to: 2, version: 2, op: "-D"})},
	{name: "recover from a compaction of the timeline", before: cutOffInARecord, run: write("l", plain, small(0, 4))},
	{name: "recover from a switch of manifests", before: cutOffInASwitch, run: write("l", plain, small(10, 4))},
	{name: "write two tables with one checkpoint", run: checkpointTwoTables},
	{name: "create, write and alter in a large transaction", run: transact(createAlterAndSpill)},
	{name: "drop and rename in a transaction", run: transact(dropAndRename)},
	{name: "prepare for a conversion", run: prepare(9, large(0, 20))},
	{name: "add a default and convert", run: call(func(ctx context.Context, t *table.Table) (int64, error) {
		s, err := table.ParseSchema("owner uuid default '0190a6f37c1e7abc8def0123456789ab', version decimal(20,1)")
		if err != nil {
			return 0, err
		}
		return t.Alter(ctx, table.AddColumn(s.Field(0), ""), table.ConvertColumn(s.Field(1)))
	})},
	{name: "commit a converted epoch", run: call(func(ctx context.Context, t *table.Table) ([]table.Commit, error) { return t.CommitEpoch(ctx, "s", 9) })},
}, removalSteps)

func withoutBackup(m *machine) error {
	return errors.Join(disk.RemoveAll(m.disk, backupDir), m.disk.SyncDir(filepath.Dir(backupDir)), m.open())
}

// almostPublished leaves a publish that readers see, and that is not yet durable.
func almostPublished(m *machine) error {
	var hinted atomic.Bool
	m.disk.Intercept(func(op disktest.Op) error {
		if op.Kind == disktest.Rename && strings.Contains(op.Path, "hint") {
			hinted.Store(true)
		} else if op.Kind == disktest.SyncDir && hinted.Load() {
			return errInjected
		}
		return nil
	})
	defer m.disk.Intercept(nil)
	if err := publish(context.Background(), m); !errors.Is(err, errInjected) {
		return fmt.Errorf("the publish was not cut off: %w", err)
	}
	return nil
}

var refresh = on("v", func(ctx context.Context, _ *machine, v *table.Table) error {
	_, err := view.Refresh(ctx, v)
	return err
})

var evolving = rows{from: 50, to: 74, width: 3000, version: 2, extra: "mine"}

// overtaken leaves a writer whose new column has lost its id to another, so that its commit rewrites its files.
func overtaken(m *machine) error {
	return on("k", func(ctx context.Context, m *machine, t *table.Table) (err error) {
		if m.writer, err = t.NewWriter(ctx, table.WriterOptions{Evolve: true}); err != nil {
			return err
		}
		_, err = t.Alter(ctx, table.AddColumn(arrow.Field{Name: "theirs", Type: arrow.BinaryTypes.String}, ""))
		return errors.Join(err, m.feed(ctx, m.writer.Write, evolving))
	})(context.Background(), m)
}

func evolve(ctx context.Context, m *machine) error {
	w := m.writer
	m.writer = nil
	if w == nil {
		return write("k", table.WriterOptions{Evolve: true}, evolving)(ctx, m)
	}
	defer w.Close()
	_, err := w.Commit(ctx)
	return err
}

// read uses each way of reading that a picture does not, and checks what it can.
func read(ctx context.Context, m *machine, t *table.Table) error {
	rows, found, err := t.Lookup(ctx, []table.Key{{1, 1}, {1, 7}, {0, 26}})
	if err != nil {
		return err
	}
	rows.Release()
	if len(found) != 2 {
		return errWrong
	}
	var changes int64
	for batch, err := range t.Changes(ctx, table.ChangeQuery{From: new(int64(8))}) {
		if err != nil {
			return err
		}
		changes += batch.Rows.NumRows()
	}
	if changes != 24+29 { // the overwrite's rows go, and those of the tag return
		return errWrong
	}
	if _, err = m.look(ctx); err != nil {
		return err
	}
	_, err = m.lake.Verify(ctx)
	return err
}
