package txnlog

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// inlineRow returns a write of one block.
func inlineRow(r Reservation) manifest.Write {
	f := manifest.File{ID: r.NewFile(), Kind: manifest.Inline, Size: 1}
	return manifest.Write{Inline: []byte{0}, Changes: manifest.Changes{
		Rows: 1, Upserts: 1, Parts: []manifest.Part{{Blocks: []manifest.Block{{File: f, Rows: 1, Bytes: 1, Bucket: manifest.Whole}}}},
	}}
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
