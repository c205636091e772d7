package disktest_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/disk/disktest"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(f disk.File, data []byte) error {
	_, err := f.Write(data)
	return err
}

// outcome runs the operation that some random numbers stand for, and describes what came of it.
func outcome(fsys disk.FS, root string, r *rand.Rand) string {
	dir := filepath.Join(root, []string{"", "a", "b"}[r.IntN(3)])
	path := filepath.Join(dir, []string{"a", "b", "c"}[r.IntN(3)])
	var result any
	var err error
	switch kind, offset := r.IntN(8), r.Int64N(6); kind {
	case 0:
		err = fsys.Mkdir(path)
	case 1:
		err = fsys.Remove(path)
	case 2:
		var names []string
		names, err = fsys.List(path)
		result = fmt.Sprint(names)
	case 3:
		err = disk.WriteFile(fsys, filepath.Join(dir, "c.whole"), []byte(fmt.Sprint(offset)))
	case 4, 5:
		var f disk.File
		if f, err = []func(string) (disk.File, error){fsys.Create, fsys.OpenWrite}[kind-4](path); err == nil {
			_, err = f.WriteAt([]byte(fmt.Sprint("x", offset)), offset)
			err = errors.Join(err, f.Close())
		}
	default:
		var data []byte
		data, err = disk.ReadFile(fsys, path)
		result = string(data)
	}
	return fmt.Sprint(result, err == nil, errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR))
}

func TestItAnswersAsTheRealFileSystemDoes(t *testing.T) {
	for seed := range uint64(10) {
		root, memory := t.TempDir(), disktest.New()
		r1, r2 := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 0))
		for i := range 100 {
			if got, want := outcome(memory, "/", r1), outcome(disk.OS{}, root, r2); got != want {
				t.Fatalf("seed %d, operation %d: got %q, want %q", seed, i, got, want)
			}
		}
	}
}

func TestAPowerCutKeepsWhatWasSyncedAndTearsTheRest(t *testing.T) {
	d, sector := disktest.New(), bytes.Repeat([]byte{1}, 512)
	f, err := d.Create("/f")
	check(t, err)
	check(t, write(f, sector), f.Sync())
	if files := d.AfterPowerCut(nil).Files(); files != nil {
		t.Fatalf("%v survived with no sync of their folder", files)
	}
	check(t, d.SyncDir("/"), write(f, sector), write(f, sector))
	seen, r := map[string]bool{}, rand.New(rand.NewPCG(1, 1))
	for range 200 {
		data, err := disk.ReadFile(d.AfterKill().AfterPowerCut(r), "/f")
		check(t, err)
		var sectors string
		for s := range slices.Chunk(data, 512) {
			sectors += fmt.Sprint(s[0])
		}
		seen[sectors] = true
	}
	if got, want := fmt.Sprint(seen), "map[1:true 100:true 101:true 11:true 110:true 111:true]"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestWhatAFailedSyncWasToSaveIsNeverSaved(t *testing.T) {
	d := disktest.New()
	f, err := d.Create("/f")
	check(t, err)
	check(t, d.SyncDir("/"), write(f, []byte("ab")))
	d.Intercept(func(disktest.Op) error { return syscall.EIO })
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	d.Intercept(nil)
	check(t, write(f, []byte("c")), f.Sync())
	now, _ := disk.ReadFile(d, "/f")
	later, _ := disk.ReadFile(d.AfterPowerCut(nil), "/f")
	if string(now) != "abc" || string(later) != "\x00\x00c" {
		t.Fatalf("the file has %q, and after a power cut %q", now, later)
	}
}

func TestARemovedFileKeepsItsRoomUntilItIsClosed(t *testing.T) {
	d := disktest.New()
	d.SetRoom(8192)
	f, err := d.Create("/f")
	check(t, err)
	if n, err := f.Write(make([]byte, 10_000)); n != 8192 || !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("wrote %d bytes: %v", n, err)
	}
	check(t, d.Remove("/f"))
	if err := d.Mkdir("/d"); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	check(t, f.Close(), d.Mkdir("/d"))
}

func TestALockHasOneHolder(t *testing.T) {
	d := disktest.New()
	var held io.Closer
	for i, want := range []bool{true, false, false, true} {
		if i == 3 {
			check(t, held.Close())
		}
		lock, ok, err := d.TryLock("/lock")
		check(t, err)
		if ok != want {
			t.Fatalf("attempt %d: got %v", i, ok)
		} else if ok {
			held = lock
		}
	}
	if got := d.Unclosed(); !slices.Equal(got, []string{"/lock"}) {
		t.Fatalf("%v are open", got)
	}
}
