package owner

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/session"
)

// rememberedSwept bounds Owner.swept, which only has to outlast the requests that are under way.
const rememberedSwept = 1 << 16

var errSwept = errors.New("the writer gave up before its commit arrived, and its files were removed")

// checkUnswept refuses a request that lay in a socket while its sender died or gave up.
func (o *Owner) checkUnswept(blocks []manifest.Block) error {
	for i := 0; len(o.swept) > 0 && i < len(blocks); i++ {
		if o.swept[blocks[i].File.ID] || o.swept[blocks[i].Bloom.ID] {
			return errSwept
		}
	}
	return nil
}

func (s *step) sweep(only manifest.TableID, _ None, a *Cleaned) error {
	// The files are listed before the sessions are read, so that the session of each that is still being written is among them.
	listed, err := s.listFiles(only)
	if err != nil {
		return err
	}
	inUse, err := s.Session.InUse()
	if err != nil {
		return err
	}
	if len(s.swept) > rememberedSwept {
		clear(s.swept)
	}
	var gone []manifest.TableID
	for id, files := range listed {
		if t := s.tables()[id]; t != nil {
			if err := s.keepLeftovers(t.tip, files, inUse); err != nil {
				return err
			}
		} else if _, pinned := inUse.Pinned(id); pinned || id >= s.nextTable {
			delete(listed, id)
		} else {
			s.deleteRange(record.Table(id), record.Table(id).End())
			gone = append(gone, id)
		}
	}
	s.then = func() error { return cmp.Or(s.removeLeftovers(listed, gone, a), s.Session.RemoveEndedLocks()) }
	return s.forgetAnswers(inUse)
}

// listFiles returns the files in the folder of one table, or with the id 0 of every table.
func (s *step) listFiles(only manifest.TableID) (map[manifest.TableID]map[manifest.FileID]manifest.File, error) {
	list := func(dir string) ([]string, error) {
		names, err := s.FS.List(dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return names, err
	}
	folders, err := list(filepath.Dir(only.Dir(s.Lake)))
	if err != nil {
		return nil, err
	}
	listed := map[manifest.TableID]map[manifest.FileID]manifest.File{}
	for _, folder := range folders {
		n, err := strconv.ParseUint(folder, 10, 64)
		id := manifest.TableID(n)
		if err != nil || only != 0 && id != only {
			continue
		}
		names, err := list(id.Dir(s.Lake))
		if err != nil {
			return nil, err
		}
		listed[id] = map[manifest.FileID]manifest.File{}
		for _, name := range names {
			if f, ok := manifest.ParseName(name); ok {
				listed[id][f.ID] = f
			}
		}
	}
	return listed, nil
}

// keepLeftovers leaves in files only those that nothing names or will name.
func (s *step) keepLeftovers(t *manifest.Table, files map[manifest.FileID]manifest.File, inUse session.InUse) error {
	for id := range files {
		if inUse.Reserves(id) {
			delete(files, id)
		}
	}
	if err := s.dropNamed(t, files, nil); err != nil {
		return err
	}
	for id := range files {
		s.swept[id] = true
	}
	return nil
}

func (s *step) removeLeftovers(listed map[manifest.TableID]map[manifest.FileID]manifest.File, gone []manifest.TableID, a *Cleaned) (err error) {
	for id, byID := range listed {
		var files []manifest.File
		for _, f := range byID {
			if info, err := s.FS.Stat(filepath.Join(id.Dir(s.Lake), f.Name())); err == nil {
				f.Size = info.Size()
			}
			files = append(files, f)
		}
		err = cmp.Or(err, s.removeFiles(id, files, a))
	}
	for _, id := range gone {
		err = cmp.Or(err, disk.RemoveAll(s.FS, id.Dir(s.Lake)))
	}
	return err
}

// forgetAnswers deletes what was kept for sessions that have ended. It is not worth unsealing the store for.
func (s *step) forgetAnswers(inUse session.InUse) error {
	if !s.Store.Writable() {
		return nil
	}
	return s.Store.Scan(record.Answers(), record.Answers().End(), func(key, _ []byte) (bool, error) {
		if !inUse.Alive(uint64(record.Key(key).Number(1))) {
			s.delete(key)
		}
		return true, nil
	})
}
