package store

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

// A program's go.mod can give tarn a newer Pebble. These tests check what this package knows of Pebble that its API
// does not promise.
const changed = "Pebble has changed, and this package must follow: "

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns an open store with a table file, and a log whose records span blocks.
func filled(t *testing.T, fsys disk.FS) *Store {
	lake := t.TempDir()
	ok(t, os.Mkdir(Dir(lake), 0o777))
	s, err := Create(fsys, lake, slog.New(slog.DiscardHandler))
	ok(t, err)
	t.Cleanup(s.Close)
	ok(t, s.Declare(FirstFormat))
	for i := range 8 {
		ok(t, put(s, i))
	}
	return s
}

func put(s *Store, i int) error {
	b := s.NewBatch()
	b.Set(fmt.Append(nil, "key", i), make([]byte, i*10_000))
	b.Apply()
	return b.Wait()
}

func only(t *testing.T, dir, pattern string) string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf(changed+"there is no file %s (%v)", pattern, err)
	}
	return paths[len(paths)-1]
}

func TestPebbleMakesOnlyTheFilesThatASealCovers(t *testing.T) {
	s := filled(t, disk.OS{})
	known := regexp.MustCompile(`^(format|tally|ballast|\d+\.(log|sst)|(MANIFEST|OPTIONS)-\d+|marker\.(format-version\.\d+\.021|manifest\.\d+\.MANIFEST-\d+))$`)
	names, err := s.fs.List(s.dir)
	ok(t, err)
	for _, name := range names {
		if !known.MatchString(name) {
			t.Errorf(changed+"it made the file %s", name)
		}
	}
	if !isManifest(filepath.Base(only(t, s.dir, "MANIFEST-*")), names) {
		t.Errorf(changed+"no marker among %q names the manifest", names)
	}
	if got := s.db.FormatMajorVersion(); got != 21 {
		t.Errorf(changed+"the store has its format %d, which released tarns cannot open", got)
	}
}

func TestPebbleLaysOutItsLogAndManifestAsCheckUnsealedExpects(t *testing.T) {
	s := filled(t, disk.OS{})
	for range 3 { // each adds a record to the manifest
		ok(t, errors.Join(put(s, 1), s.db.Flush()))
	}
	for i := range 8 {
		ok(t, put(s, i))
	}
	log := only(t, s.dir, "*.log")
	number, err := strconv.ParseUint(strings.TrimSuffix(filepath.Base(log), ".log"), 10, 32)
	ok(t, err)
	for path, c := range map[string]chunks{log: {header: logHeader, log: uint32(number)}, only(t, s.dir, "MANIFEST-*"): {header: manifestHeader}} {
		c.data, err = os.ReadFile(path)
		ok(t, err)
		// A reused log may go on with the chunks of an earlier one.
		if sound := c.firstBad(); sound < min(len(c.data), 280_000) || !c.mayBeTorn() {
			t.Errorf(changed+"only %d of the %d bytes of %s are sound chunks", sound, len(c.data), path)
		}
		c.data[c.header] ^= 1
		if c.mayBeTorn() {
			t.Errorf(changed+"damage to the start of %s passes for a torn write", path)
		}
	}
}

// failingFS fails every sync of a file once it is told to.
type failingFS struct {
	disk.OS
	failing *atomic.Bool
}

type failingFile struct {
	disk.File
	failing *atomic.Bool
}

func (f failingFS) Create(path string) (disk.File, error) {
	file, err := f.OS.Create(path)
	return failingFile{file, f.failing}, err
}

func (f failingFS) OpenWrite(path string) (disk.File, error) {
	file, err := f.OS.OpenWrite(path)
	return failingFile{file, f.failing}, err
}

func (f failingFile) Sync() error {
	if f.failing.Load() {
		return syscall.EIO
	}
	return f.File.Sync()
}

func TestPebbleSyncsEachBatchThroughOurFileSystemAndSurvivesAFailure(t *testing.T) {
	fsys := failingFS{failing: new(atomic.Bool)}
	s := filled(t, fsys)
	fsys.failing.Store(true)
	if err := put(s, 9); !errors.Is(err, syscall.EIO) || s.Writable() {
		t.Fatalf(changed+"a batch whose sync failed gave %v", err)
	}
	fsys.failing.Store(false)
	ok(t, s.Reopen())
	if value, err := s.Get([]byte("key7")); err != nil || len(value) != 70_000 {
		t.Fatalf("after reopening, a durable key has %d bytes (%v)", len(value), err)
	}
}

func TestAMissingOrCutTableFileOfAnUnsealedStoreIsNamed(t *testing.T) {
	for _, harm := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 10) }} {
		s := filled(t, disk.OS{})
		s.closeDB()
		path := only(t, s.dir, "*.sst")
		ok(t, harm(path))
		if _, err := Open(s.fs, filepath.Dir(s.dir), s.logger); !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), path) {
			t.Errorf("opening gives the error %v", err)
		}
	}
}
