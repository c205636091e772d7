package txnlog

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

func inMemory(t *testing.T) *Log {
	return openWith(t, filepath.Join(t.TempDir(), "in-memory"), Options{FS: disktest.New()})
}

// inlineRow returns a write of one block.
func inlineRow(r Reservation) manifest.Write {
	f := manifest.File{ID: r.NewFile(), Kind: manifest.Inline, Size: 1}
	return manifest.Write{Inline: []byte{0}, Changes: manifest.Changes{
		Rows: 1, Upserts: 1, Parts: []manifest.Part{{Blocks: []manifest.Block{{File: f, Rows: 1, Bytes: 1, Bucket: manifest.Whole}}}},
	}}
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

func TestAClaimOutlastsAReopeningButNotItsStream(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	l := open(t, dir)
	id := create(t, l)
	_, err := l.OpenStream(ctx, id, "s", 1)
	ok(t, err)
	for range 200 { // until the state is stored
		_, err := l.OpenStream(ctx, id, "other", 0)
		ok(t, err)
	}
	ok(t, l.Close())
	l = open(t, dir)
	ok(t, l.DropStream(ctx, id, "other"))
	if _, err := l.Commit(ctx, id, inlineRow(l.Reserve())); !errors.Is(err, fault.ErrConflict) {
		t.Fatalf("writing a claimed group gives the error %v", err)
	}
	ok(t, l.DropStream(ctx, id, "s"))
	_, err = l.Commit(ctx, id, inlineRow(l.Reserve()))
	ok(t, err)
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

// sessionFS counts the writes to session files.
type sessionFS struct {
	disk.OS
	writes *atomic.Int64
}

type countedFile struct {
	disk.File
	writes *atomic.Int64
}

func (f sessionFS) OpenWrite(path string) (disk.File, error) {
	file, err := f.OS.OpenWrite(path)
	if err == nil && strings.HasSuffix(path, ".session") {
		file = countedFile{file, f.writes}
	}
	return file, err
}

func (f countedFile) WriteAt(data []byte, offset int64) (int, error) {
	f.writes.Add(1)
	return f.File.WriteAt(data, offset)
}

func TestAnInventoryPinsAllTablesAtOnce(t *testing.T) {
	dir, ctx, fsys := t.TempDir(), t.Context(), sessionFS{writes: new(atomic.Int64)}
	first := open(t, dir)
	ids := createMany(t, first, 20)
	inventory, err := openWith(t, dir, Options{FS: fsys}).Inventory(ctx)
	ok(t, errors.Join(err, first.Drop(ctx, ids[7])))
	exists(t, ids[7].Dir(dir), true)
	inventory.Release()
	ok(t, first.SweepDue(ctx))
	exists(t, ids[7].Dir(dir), false)
	if n := fsys.writes.Load(); n > 3 {
		t.Fatalf("the session's file was written %d times", n)
	}
}
