// These tests count Go's memory. Under the race detector, Pebble takes its own from Go in a random half of runs.

//go:build !race

package txnlog

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

func allocatedBy(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestTheLifeOfATableCostsTheSameAmongMany(t *testing.T) {
	cost := func(tables int) (life, opening float64) {
		fsys := disktest.New()
		fsys.Intercept(func(op disktest.Op) error {
			if op.Kind == disktest.SyncDir { // which copies the folder's names
				return disktest.ErrSkip
			}
			return nil
		})
		ctx, o := t.Context(), Options{FS: fsys}
		dir := filepath.Join(t.TempDir(), "in-memory")
		l := openWith(t, dir, o)
		createMany(t, l, tables)
		watcher := l.Watch()
		_, err := watcher.Next(ctx)
		ok(t, err)
		life = allocatedBy(func() {
			for range 20 {
				if _, err := l.Table(ctx, "t2x"); !errors.Is(err, fault.ErrNotFound) {
					t.Fatalf("finding gives the error %v", err)
				}
				id := createNamed(t, l, "t2x")
				_, err := l.Commit(ctx, id, oneRow)
				ok(t, errors.Join(err, l.Drop(ctx, id)))
				if edited, err := watcher.Next(ctx); err != nil || !slices.Equal(edited, []manifest.TableID{id}) {
					t.Fatalf("the watcher gives %v and %v", edited, err)
				}
			}
		})
		ok(t, l.Close())
		return life, allocatedBy(func() {
			_, err := openWith(t, dir, o).Table(ctx, "t7")
			ok(t, err)
		})
	}
	const few, many = 300, 3000
	fewLife, fewOpening := cost(few)
	manyLife, manyOpening := cost(many)
	if manyLife > 1.5*fewLife {
		t.Errorf("it allocates %.0f bytes among %d tables, and %.0f among %d", fewLife, few, manyLife, many)
	}
	if each := (manyOpening - fewOpening) / (many - few); each > 400 {
		t.Errorf("opening the lake allocates %.0f bytes for each table that is not used", each)
	}
}

func TestACommitCostsTheSameBesideStreamsWithLargeStates(t *testing.T) {
	cost := func(streams int) float64 {
		l, ctx := inMemory(t), t.Context()
		id := create(t, l)
		for i := range streams {
			name := fmt.Sprint("s", i)
			s, err := l.OpenStream(ctx, id, name, 0)
			ok(t, err)
			_, err = l.Commit(ctx, id, manifest.Write{Stream: &manifest.StreamWrite{
				Name: name, Fence: s.Fence, Progress: manifest.Progress{State: make([]byte, 64<<10)},
			}})
			ok(t, err)
		}
		// The least of several rounds leaves out the one time that the state is stored, and the store's own upkeep.
		least := 1e18
		for range 3 {
			least = min(least, allocatedBy(func() {
				for range 200 {
					_, err := l.Commit(ctx, id, oneRow)
					ok(t, err)
				}
			}))
		}
		return least
	}
	if none, many := cost(0), cost(50); many > 2*none {
		t.Fatalf("the commits allocate %.0f bytes, and %.0f beside the streams", none, many)
	}
}

func TestTheOwnerKeepsFewLargeEdits(t *testing.T) {
	l := open(t, t.TempDir())
	id := create(t, l)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const edits, size = 200, 256 << 10
	before := heap()
	for range edits {
		ok(t, l.Publish(t.Context(), id, manifest.Publication{State: make([]byte, size)}))
	}
	if kept := heap() - before; kept > edits*size*2/3 { // without cgo the store's buffers count too
		t.Fatalf("%d bytes are kept", kept)
	}
}

func TestCleaningDoesNotReadAgainWhatTagsKeep(t *testing.T) {
	l, ctx := inMemory(t), t.Context()
	id, r := create(t, l), l.Reserve()
	const tags, blocks = 20, 50
	for i := range tags + 1 {
		w := inlineRow(r)
		w.Overwrite = &manifest.Overwrite{Began: manifest.InCommitOrder}
		for range blocks - 1 {
			w.Parts[0].Blocks = append(w.Parts[0].Blocks, w.Parts[0].Blocks[0])
		}
		outcome, err := l.Commit(ctx, id, w)
		ok(t, errors.Join(err, l.AddTag(ctx, id, fmt.Sprint("t", i), outcome.Commit.Number)))
	}
	clean := func(wantHistory int64) float64 {
		t.Helper()
		cost := allocatedBy(func() {
			_, err := l.Clean(ctx, id, new(time.Duration(0)))
			ok(t, err)
		})
		if head, err := l.Head(ctx, id); err != nil || head.HistoryBytes != wantHistory {
			t.Fatalf("the head is %+v, with the error %v; want %d bytes of history", head, err, wantHistory)
		}
		return cost
	}
	if first, second := clean(tags*blocks), clean(tags*blocks); second > first/5 {
		t.Errorf("the first cleaning allocates %.0f bytes, and the second %.0f", first, second)
	}
	ok(t, l.DropTag(ctx, id, "t3"))
	clean((tags - 1) * blocks)
	ok(t, l.Verify(ctx))
}

func inMemory(t *testing.T) *Log {
	return openWith(t, filepath.Join(t.TempDir(), "in-memory"), Options{FS: disktest.New()})
}
