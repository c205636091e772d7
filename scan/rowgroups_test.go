package scan_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
)

// withCommits returns a fixture with changes of every shape, and so little memory that they take several windows.
func withCommits(t *testing.T) *fixture {
	f, r := newFixture(t, 1<<20), rand.New(rand.NewPCG(5, 0))
	f.commit(r, 4000, 4000, 1)
	for range 4 {
		f.commit(r, 600, 4000, len(shapes))
	}
	return f
}

// read fetches the table's columns side by side, as a file's writer does.
func (f *fixture) read(rows *scan.Rows) *column.Batch {
	batch, errs := &column.Batch{Rows: rows.Len, Columns: make([]*column.Vector, len(columns))}, make([]error, len(columns))
	var readers sync.WaitGroup
	for i, c := range columns {
		readers.Go(func() { batch.Columns[i], errs[i] = rows.Read(column.New(c.Type), c.ID) })
	}
	readers.Wait()
	f.check(errors.Join(errs...))
	return batch
}

func TestAFoldGivesTheLiveRowsInKeyOrder(t *testing.T) {
	f, got := withCommits(t), map[int64]row{}
	var ids []int64
	for folded, err := range f.reader.Fold(t.Context(), f.snapshot(), f.table.Schema(), f.group, 0) {
		f.check(err)
		batch := f.read(folded.Live)
		f.add(got, batch)
		ids = append(ids, column.Values[int64](batch.Columns[0])...)
	}
	f.same("a fold", got, f.want)
	if !slices.IsSorted(ids) {
		t.Error("the rows are not in key order")
	}
}

func TestReplayingInterleavedChangesGivesTheTable(t *testing.T) {
	f, got := withCommits(t), map[int64]row{}
	for rows, err := range f.reader.Interleave(t.Context(), f.snapshot(), f.group, 1, f.table.Commit) {
		f.check(err)
		batch := f.read(rows)
		numbers, err := rows.Read(column.New(schema.Of(schema.Int32)), change.ShapeColumn)
		f.check(err)
		for i := range rows.Len {
			id, shape := batch.Columns[0].Int(i), rows.Shapes[numbers.Int(i)]
			r := got[id]
			if shape.Carries(2) {
				r.n = cell(batch.Columns[1], i)
			}
			if shape.Carries(3) {
				r.s = cell(batch.Columns[2], i)
			}
			got[id] = r
			if shape.Delete {
				delete(got, id)
			}
		}
	}
	f.same("replaying the changes", got, f.want)
}

func TestAnExportKeepsOrCopiesEachLiveRowOnce(t *testing.T) {
	f, got := withCommits(t), map[int64]row{}
	done, err := f.reader.Export(t.Context(), f.snapshot(), f.group, scan.Export{
		After:    -1,
		Readable: func(b *manifest.Block) (bool, error) { return b.First == 1, nil },
		Copy:     func(rows *scan.Rows) error { f.add(got, f.read(rows)); return nil },
	})
	f.check(err)
	if len(done.Kept) != 1 || len(got) == 0 {
		t.Fatalf("%d blocks were kept and %d rows copied", len(done.Kept), len(got))
	}
	kept := done.Kept[0]
	file, err := f.store.Open(f.table.ID, kept.Block.File)
	f.check(err)
	var rows []int32
	for row := range kept.Block.Rows {
		if !kept.Skipped.Has(row) {
			rows = append(rows, int32(row))
		}
	}
	batch := column.GetBatch(f.table.Schema().Types(all))
	batch.Rows = len(rows)
	for i, id := range all {
		f.check(file.ReadRows(batch.Columns[i], id, rows, mor.Read{}))
	}
	f.add(got, batch)
	f.same("an export", got, f.want)
}
