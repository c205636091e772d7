package mor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet/page"
)

// Options configure a Store.
type Options struct {
	FS     disk.FS // nil is the operating system's
	Lake   string  // the lake's folder
	Memory int64   // for indexes, dictionaries and pages; 0 is 64 MiB
	// Pool, if set, is memory that the store shares with the rest of a lake, and stands in for Memory.
	Pool *cache.Pool
	// Inline returns the bytes of an inline file, which neither side changes afterwards.
	Inline func(manifest.TableID, manifest.FileID) ([]byte, error)
}

// Store gives access to the data files of one lake. It is safe for concurrent use.
type Store struct {
	options      Options
	distant      disk.Distant // options.FS, if it is one
	files        *cache.Cache[fileKey, *File]
	pages        *cache.Slots[page.Body]
	dictionaries *cache.Slots[page.Dictionary]
	descriptors  descriptors
	opening      singleflight.Group
	durable      sync.Map // has the TableID of each folder whose own name is known to be synced
}

type fileKey struct {
	table manifest.TableID
	id    manifest.FileID
}

// NewStore returns a store. It does no I/O.
func NewStore(o Options) *Store {
	o.FS = cmp.Or[disk.FS](o.FS, disk.OS{})
	o.Pool = cmp.Or(o.Pool, cache.NewPool(cmp.Or(o.Memory, 64<<20)))
	distant, _ := o.FS.(disk.Distant)
	return &Store{
		options:      o,
		distant:      distant,
		files:        cache.New[fileKey, *File](o.Pool, o.Pool.Total()/4),
		pages:        cache.NewSlots[page.Body](o.Pool),
		dictionaries: cache.NewSlots[page.Dictionary](o.Pool),
		descriptors:  descriptors{fs: o.FS, byPath: map[string]*descriptor{}},
	}
}

// Close closes the files that are open for reading. A read that needs one afterwards fails.
func (s *Store) Close() error { return s.descriptors.close() }

// Open returns a file for reading. It is cheap when repeated, and the file needs no closing.
func (s *Store) Open(t manifest.TableID, ref manifest.File) (*File, error) {
	if f, ok := s.files.Get(fileKey{t, ref.ID}); ok && f.ref == ref {
		return f, nil
	}
	// Many readers want a new file at once, and an inline one may cost each a call to the owner.
	opened, err, _ := s.opening.Do(fmt.Sprint(t, ref.ID, ref.Size, ref.Sum), func() (any, error) {
		f, err := s.load(t, ref)
		if err == nil {
			f.cacheWith(0)
		}
		return f, err
	})
	return opened.(*File), err
}

// Prefetch says that all of a file on disk is about to be read, in many small pieces.
func (s *Store) Prefetch(t manifest.TableID, ref manifest.File) {
	if f, err := s.options.FS.Open(s.Path(t, ref)); err == nil { // the reads will report a failure
		disk.StartReading(f, ref.Size)
		_ = f.Close()
	}
}

// Forget closes a file that was deleted or is damaged, and frees what is cached of it.
func (s *Store) Forget(t manifest.TableID, ref manifest.File) {
	if f, ok := s.files.Get(fileKey{t, ref.ID}); ok {
		s.files.Delete(fileKey{t, ref.ID})
		s.dropPages(f)
	}
	if ref.Kind != manifest.Inline {
		s.descriptors.forget(s.Path(t, ref))
	}
}

func (s *Store) dropPages(f *File) {
	for i := range f.loaded {
		if list := f.loaded[i].pageList.Load(); list != nil {
			for j := range list.pages {
				s.pages.Delete(&list.slots[j].cached)
			}
			for j := range list.dictionaries {
				s.dictionaries.Delete(&list.dictionaries[j].cached)
			}
		}
	}
}

// Path returns where a file is, unless it is inline.
func (s *Store) Path(t manifest.TableID, ref manifest.File) string {
	return filepath.Join(t.Dir(s.options.Lake), ref.Name())
}

// Sync makes the content of a file durable that was finished with its sync put off.
func (s *Store) Sync(t manifest.TableID, ref manifest.File) error {
	f, err := s.options.FS.OpenWrite(s.Path(t, ref))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// SyncDir makes the names of a table's finished files durable.
func (s *Store) SyncDir(t manifest.TableID) error {
	dir := t.Dir(s.options.Lake)
	if _, ok := s.durable.Load(t); !ok {
		// Whoever made the folder may not have synced its parents yet.
		for _, parent := range []string{s.options.Lake, filepath.Dir(dir)} {
			if err := s.options.FS.SyncDir(parent); err != nil {
				return err
			}
		}
		s.durable.Store(t, true)
	}
	return s.options.FS.SyncDir(dir)
}

// create makes an empty file, and its table's folder if there is none.
func (s *Store) create(path string) (disk.File, error) {
	file, err := s.options.FS.Create(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	table := filepath.Dir(path)
	for _, dir := range []string{filepath.Dir(table), table} {
		if err := s.options.FS.Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return s.options.FS.Create(path)
}
