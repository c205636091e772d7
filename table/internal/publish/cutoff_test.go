package publish_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/engine"
)

var errCut = errors.New("cut off")

// cutFS lets a number of changes to the lake's data folder through, and then none, not even those that tidy up.
type cutFS struct {
	disk.OS
	armed atomic.Bool
	left  atomic.Int64
}

func (c *cutFS) unless(path string, change func() error) error {
	if c.armed.Load() && strings.Contains(path, "/data/") && c.left.Add(-1) < 0 {
		return errCut
	}
	return change()
}

func (c *cutFS) Remove(path string) error {
	return c.unless(path, func() error { return c.OS.Remove(path) })
}

func (c *cutFS) Rename(from, to string) error {
	return c.unless(to, func() error { return c.OS.Rename(from, to) })
}

func (c *cutFS) SyncDir(path string) error {
	return c.unless(path, func() error { return c.OS.SyncDir(path) })
}

func (c *cutFS) Create(path string) (f disk.File, err error) {
	err = c.unless(path, func() (err error) {
		f, err = c.OS.Create(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return cutFile{f, c, path}, nil
}

type cutFile struct {
	disk.File
	fs   *cutFS
	path string
}

func (f cutFile) Write(data []byte) (int, error) {
	if err := f.fs.unless(f.path, func() error { return nil }); err != nil {
		n, _ := f.File.Write(data[:len(data)/2])
		return n, err
	}
	return f.File.Write(data)
}

func TestAPublishThatIsCutOffLeavesAWholeSnapshot(t *testing.T) {
	t.Parallel()
	fsys := new(cutFS)
	lake := openLake(t, t.TempDir(), engine.Options{NoMaintenance: true, FS: fsys})
	for changes, finished := int64(0), false; !finished; changes++ {
		s := create(t, lake, fmt.Sprint(changes), "id int64, n int64", table.Spec{Key: []string{"id"}, Settings: map[string]string{"retain": "0s"}})
		s.write("id,n", series("#,0", 0, 20, 1))
		s.publish()
		s.write("id,n", "3,1")
		previous, then := s.publish(), s.rows("")
		s.compact() // so that only the previous snapshot needs its files
		s.write("id,n", "4,2")

		fsys.left.Store(changes)
		fsys.armed.Store(true)
		_, err := iceberg.Publish(t.Context(), s.Table)
		fsys.armed.Store(false)
		finished = err == nil
		if !finished && !errors.Is(err, errCut) {
			t.Fatal(err)
		}
		for _, when := range []string{"at once", "after cleaning"} {
			got := hinted(t, previous.Metadata).rows(t, 0)
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(then))) || finished {
				same(t, fmt.Sprintf("%s, cut after %d changes", when, changes), got, s.rows(""))
			}
			s.clean()
		}
		p := s.publish()
		s.clean()
		same(t, "the next publish", hinted(t, p.Metadata).rows(t, 0), s.rows(""))
		names, err := os.ReadDir(filepath.Dir(p.Metadata))
		ok(t, err)
		if files := dataFiles(t, p); len(files) != 3 || slices.ContainsFunc(names, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".tmp" }) {
			t.Fatalf("a cut after %d changes left %v and %v", changes, files, names)
		}
	}
}
