package mor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// largeFile writes a file that is too large to be kept in memory, so that each read needs its descriptor.
func (l *lake) largeFile() (manifest.File, *column.Vector) {
	r := seeded()
	v := integers(int64Type, smallFile/2, func(int) int64 { return r.Int64() })
	return l.write(manifest.Log, []*column.Vector{v}, v.Len), v
}

func TestReadsAreRightWhileDescriptorsAreClosedUnderThem(t *testing.T) {
	l := newLake(t)
	ref, want := l.largeFile()
	f := l.open(ref)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for range 50 {
				got := column.New(int64Type)
				if err := f.ReadRange(got, 1, 0, want.Len, Read{}); err != nil || difference(got, want) != "" {
					t.Errorf("%v; %s", err, difference(got, want))
				}
				l.descriptors.forget(f.path)
			}
		})
	}
	readers.Wait()
	l.check(l.Close())
	if err := f.ReadRange(column.New(int64Type), 1, 0, want.Len, Read{}); !errors.Is(err, fault.ErrClosed) {
		t.Errorf("a read after Close gives %v", err)
	}
}

func TestAnIdleFileIsClosed(t *testing.T) {
	l := newLake(t)
	ref, want := l.largeFile()
	f := l.open(ref)
	l.check(os.Remove(f.path))
	l.descriptors.sweep()
	l.descriptors.sweep()
	if err := f.ReadRange(column.New(int64Type), 1, 0, want.Len, Read{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a read of a removed file, after two sweeps, gives %v", err)
	}
}

func TestASecondShapeIsNumberedAfterRowsOfTheFirst(t *testing.T) {
	l := newLake(t)
	ids := integers(int64Type, 3, func(i int) int64 { return int64(i) })
	w, err := l.Create(l.describe(manifest.Log, []*column.Vector{ids}))
	l.check(err)
	defer w.Abort()
	upsert, remove := change.Shape{Groups: 1}, change.Shape{Groups: 1, Delete: true}
	for _, shapes := range [][]change.Shape{{upsert}, {remove, upsert}} {
		l.check(w.Append(ids.Len, shapes, func(_ *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if id == change.ShapeColumn {
				return integers(int32Type, ids.Len, func(i int) int64 { return int64(i % 2) }), nil
			}
			return ids, nil
		}))
	}
	ref, _, err := w.Finish()
	l.check(err)
	f, numbers := l.open(ref), column.New(int32Type)
	l.check(f.ReadRange(numbers, change.ShapeColumn, 0, f.Rows(), Read{}))
	var deletes []bool
	for _, n := range column.Values[int32](numbers) {
		deletes = append(deletes, f.Shapes()[n].Delete)
	}
	if want := []bool{false, false, false, true, false, true}; !slices.Equal(deletes, want) {
		t.Errorf("the rows that delete are %v, want %v", deletes, want)
	}
}

func TestABloomFilterPassesEveryValueAndFewOthers(t *testing.T) {
	const rows = 3*bloomRows + 10
	l := newLake(t)
	value := func(row int) string { return fmt.Sprint("user-", row) }
	block := manifest.Block{File: l.write(manifest.Parquet, []*column.Vector{texts(rows, value)}, rows), BloomOn: []schema.ColumnID{1}}
	var err error
	block.Bloom, err = l.BuildBloom(table, l.newID(), block.File, block.BloomOn)
	l.check(err)
	mayContain := func(row, from, to int) bool {
		ok, err := l.MayContain(table, &block, 1, texts(1, func(int) string { return value(row) }), from, to)
		l.check(err)
		return ok
	}
	wrong := 0
	for row := range rows {
		if !mayContain(row, row, row+1) {
			t.Fatalf("the value of row %d is ruled out", row)
		}
		if row >= bloomRows && mayContain(row, 0, bloomRows) {
			wrong++
		}
	}
	if wrong > rows/100 {
		t.Errorf("%d values of later rows pass the filter of the first range", wrong)
	}
}

func TestReadersThatWantAFileAtOnceFetchItOnce(t *testing.T) {
	l := newLake(t)
	ref := l.write(manifest.Inline, []*column.Vector{integers(int64Type, 10, func(i int) int64 { return int64(i) })}, 10)
	data, _ := l.inline.Load(ref.ID)
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int32
		answer := make(chan struct{})
		store := NewStore(Options{Inline: func(manifest.TableID, manifest.FileID) ([]byte, error) {
			fetches.Add(1)
			<-answer
			return data.([]byte), nil
		}})
		var readers sync.WaitGroup
		for range 50 {
			readers.Go(func() {
				if f, err := store.Open(table, ref); err != nil || f.ref != ref {
					t.Errorf("opening gives %v", err)
				}
			})
		}
		synctest.Wait()
		close(answer)
		readers.Wait()
		if n := fetches.Load(); n != 1 {
			t.Errorf("the file was fetched %d times", n)
		}
	})
}
