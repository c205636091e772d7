package filecache

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/remote/internal/layout"
)

// Only what is named so is ever counted or removed, whatever else the user keeps in the folder.
const (
	folderPrefix   = "lake-"
	folderFormat   = folderPrefix + "%016x"
	pieceExtension = ".piece"
)

// steps is in how many steps a process fills the cache. Before each it measures the folder, and leaves room for two: its
// own, and one of another process's.
const steps = 16

func (c *Cache) step() int64 { return c.Limit / steps }

func (c *Cache) piecePath(f layout.File, index int64) string {
	return filepath.Join(c.folder, fmt.Sprintf("%s_%d%s", f.File.Name(), index, pieceExtension))
}

// ResolutionPath returns where to keep a table's saved resolution of some name. Create makes it.
func (c *Cache) ResolutionPath(table, name string) string {
	return filepath.Join(c.folder, table+"-"+name)
}

// Create makes a file at a ResolutionPath, which counts towards the limit.
func (c *Cache) Create(path string) (disk.File, error) {
	file, err := c.open(c.FS.Create, path)
	if err != nil {
		return nil, err
	}
	return countedFile{file, c}, nil
}

type countedFile struct {
	disk.File
	cache *Cache
}

func (f countedFile) Write(data []byte) (int, error) {
	if int64(len(data)) > f.cache.step() {
		return 0, syscall.ENOSPC
	}
	f.cache.writing.Lock()
	defer f.cache.writing.Unlock()
	f.cache.makeRoom(len(data))
	return f.File.Write(data)
}

func (c *Cache) makeFolder() error {
	if err := c.FS.Mkdir(c.folder); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// open opens a file for writing, also after the user has emptied the cache.
func (c *Cache) open(how func(string) (disk.File, error), path string) (disk.File, error) {
	file, err := how(path)
	if errors.Is(err, fs.ErrNotExist) && c.makeFolder() == nil {
		return how(path)
	}
	return file, err
}

// keep writes fetched chunks to a piece, and reports whether that worked. Reads go on either way.
func (c *Cache) keep(p *piece, data []byte, offset int64) bool {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.makeRoom(len(data))
	var err error
	if p.file == nil {
		err = fmt.Errorf("%s cannot be opened for writing", p.path)
	} else {
		_, err = p.file.WriteAt(data, offset)
	}
	if err != nil && !c.failing {
		c.Logger.Warn("the replica's cache cannot be written, so reads are slow", "error", err)
	}
	c.failing = err != nil
	return err == nil
}

// makeRoom comes before a write of at most a step. The caller holds writing.
func (c *Cache) makeRoom(bytes int) {
	const block = 4 << 10
	needed := int64(bytes+block-1) / block * block
	if c.room < needed {
		c.trim(c.Limit - 2*c.step())
		c.room = c.step()
	}
	c.room -= needed
}

// trim removes the files of any lake that were used longest ago, until the rest take no more than some bytes.
func (c *Cache) trim(bytes int64) {
	type entry struct {
		path string
		size int64
		used time.Time
	}
	var entries []entry
	var total int64
	began := time.Now()
	folders, _ := c.FS.List(c.Dir) // what cannot be measured cannot be removed either
	for _, folder := range folders {
		if !strings.HasPrefix(folder, folderPrefix) || len(folder) != len(filepath.Base(c.folder)) {
			continue
		}
		names, _ := c.FS.List(filepath.Join(c.Dir, folder))
		for _, name := range names {
			path := filepath.Join(c.Dir, folder, name)
			if info, err := c.FS.Stat(path); err == nil && (filepath.Ext(name) == pieceExtension || filepath.Ext(name) == manifest.ResolutionExtension) {
				entries, total = append(entries, entry{path, allocated(info), info.ModTime()}), total+allocated(info)
			}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	kept := map[string]bool{}
	for _, e := range entries {
		if total > bytes {
			if err := c.FS.Remove(e.path); err == nil || errors.Is(err, fs.ErrNotExist) {
				total -= e.size
				continue
			}
		}
		kept[e.path] = true
	}
	// A file that any process has removed keeps its room while it is open.
	c.dropAll(func(p *piece) bool { return !kept[p.path] && p.opened.Before(began) })
}

// allocated returns the room that a sparse file takes. An empty one counts too, so that their number is bounded.
func allocated(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return max(stat.Blocks, 1) * 512
	}
	return info.Size()
}

// Evict removes all that is kept of a file.
func (c *Cache) Evict(f layout.File) {
	for index := range f.File.Size/pieceSize + 1 {
		_ = c.FS.Remove(c.piecePath(f, index)) // most are not there
	}
	c.dropAll(func(p *piece) bool { return p.id.file == f.File.ID })
}

// EvictAllBut removes the pieces of the lake's data files, by any process, whose names do not pass a test.
func (c *Cache) EvictAllBut(needed func(name string) bool) error {
	names, err := c.FS.List(c.folder)
	problems, gone := []error{err}, map[string]bool{}
	for _, name := range names {
		if file, _, _ := strings.Cut(name, "_"); filepath.Ext(name) == pieceExtension && !needed(file) {
			path := filepath.Join(c.folder, name)
			problems, gone[path] = append(problems, c.FS.Remove(path)), true
		}
	}
	c.dropAll(func(p *piece) bool { return gone[p.path] })
	return errors.Join(slices.DeleteFunc(problems, func(err error) bool { return errors.Is(err, fs.ErrNotExist) })...)
}
