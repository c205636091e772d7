package processes

import (
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/typed"
)

// watchedFS counts the writes to files that it opens, and calls a function before the next data file is opened.
type watchedFS struct {
	disk.OS
	writes     atomic.Int64
	beforeOpen atomic.Pointer[func()]
}

func (f *watchedFS) Open(path string) (disk.File, error) {
	if strings.Contains(path, "/data/") {
		if before := f.beforeOpen.Swap(nil); before != nil {
			(*before)()
		}
	}
	return f.OS.Open(path)
}

func (f *watchedFS) OpenWrite(path string) (disk.File, error) {
	file, err := f.OS.OpenWrite(path)
	return watchedFile{file, f}, err
}

type watchedFile struct {
	disk.File
	fs *watchedFS
}

func (f watchedFile) WriteAt(data []byte, offset int64) (int, error) {
	f.fs.writes.Add(1)
	return f.File.WriteAt(data, offset)
}

// reader has the cells open read-only, in this process, and never asks the owner anything unless it is told to read.
type reader struct {
	t     *testing.T
	fs    *watchedFS
	cells *typed.Table[cell]
}

func newReader(t *testing.T, dir string) reader {
	r := reader{t: t, fs: new(watchedFS)}
	lake, err := handle.Open(dir, engine.Options{FS: r.fs, ReadOnly: true})
	ok(t, err)
	t.Cleanup(func() { ok(t, (*table.Lake)(lake).Close()) })
	r.cells, err = typed.Open[cell](t.Context(), (*table.Lake)(lake), "cells")
	ok(t, err)
	return r
}

// sees reads a cell several times, after which the reader relies on the owner's shared memory.
func (r reader) sees(id, want int64) {
	r.t.Helper()
	for range 3 {
		if c, err := r.cells.Get(r.t.Context(), id); err != nil || c.Value != want {
			r.t.Fatalf("cell %d has %d, with the error %v; want %d", id, c.Value, err, want)
		}
	}
}

func TestLookupsInAnUnchangedTableNeitherAskTheOwnerNorWrite(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the shared memory")
	}
	dir := newLake(t, t.TempDir())
	t.Setenv(passiveVariable, "1")
	owner := mustOwn(t, dir)
	r := newReader(t, dir)
	answers(t, owner, 0, "put", 1, 7)
	answers(t, owner, 0, "compact", 0, 0)
	r.sees(1, 7)
	answers(t, owner, 0, "append", 1, 0) // to another table
	owner.stop(t)
	before := r.fs.writes.Load()
	r.sees(2, 0)
	rows, _, err := r.cells.Untyped().Lookup(t.Context(), []table.Key{{0}, {3}})
	if err != nil || rows.NumRows() != 2 || r.fs.writes.Load() != before {
		t.Fatalf("a lookup gives %v and %v, after %d writes", rows, err, r.fs.writes.Load()-before)
	}
}

// The next owner never touches the memory that the reader has, so it stands for one of any release.
func TestAReaderSeesEachCommitAtOnceHoweverTheLastOwnerWent(t *testing.T) {
	dir := newLake(t, t.TempDir())
	owner := mustOwn(t, dir)
	r := newReader(t, dir)
	for n := range int64(*kills) {
		r.sees(1, 2*n)
		next := start(t, dir)
		answers(t, next, 0, "put", 1, 2*n+1)
		r.sees(1, 2*n+1)
		if n%3 == 0 {
			owner.leave()
		} else {
			owner.kill()
		}
		answers(t, next, 0, "put", 1, 2*n+2)
		owner = next
	}
	answers(t, owner, 0, "owns", 0, 0)
}

func TestAReaderSeesARestoreAndADropAtOnce(t *testing.T) {
	dir := newLake(t, t.TempDir())
	owner := mustOwn(t, dir)
	r := newReader(t, dir)
	at, err := r.cells.Untyped().Snapshot(t.Context(), table.At{}) // keeps commit 1
	ok(t, err)
	answers(t, owner, 0, "put", 1, 7)
	r.sees(1, 7)
	answers(t, owner, 0, "restore", 1, 0)
	ok(t, at.Close())
	r.sees(1, 0)
	answers(t, owner, 0, "drop", 0, 0)
	if _, err := r.cells.Get(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "dropped") {
		t.Fatalf("after the drop a lookup gives the error %v", err)
	}
}

func TestALookupOutlivesTheCleaningOfItsFiles(t *testing.T) {
	dir := newLake(t, t.TempDir())
	owner := mustOwn(t, dir)
	answers(t, owner, 0, "compact", 0, 0)
	r := newReader(t, dir)
	before, err := os.ReadDir(dir + "/data/1")
	ok(t, err)
	r.fs.beforeOpen.Store(new(func() {
		answers(t, owner, 0, "put", 1, 7)
		answers(t, owner, 0, "compact", 0, 0)
		answers(t, owner, 0, "clean", 0, 0)
	}))
	r.sees(1, 7)
	if _, err := os.Stat(dir + "/data/1/" + before[0].Name()); err == nil {
		t.Fatal("the file that the lookup began with was not cleaned")
	}
}
