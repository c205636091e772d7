package store

import (
	"path/filepath"
	"strings"
)

// removeUnfinished removes the table files that a flush began and no manifest names, and reports whether there
// were any. Pebble would only once it is open for writing, for which it may need their room. The store must be
// open for reading.
func (s *Store) removeUnfinished() (removed bool) {
	levels, err := s.db.SSTables()
	names, listErr := s.fs.List(s.dir)
	if err != nil || listErr != nil {
		return false
	}
	named := map[string]bool{}
	for _, level := range levels {
		for _, table := range level {
			named[table.BackingSSTNum.String()+".sst"] = true
		}
	}
	// An earlier state of the manifest, which a power cut could bring back, may name others.
	for _, name := range names {
		if strings.HasPrefix(name, "MANIFEST-") && s.sync(name) != nil {
			return false
		}
	}
	if s.fs.SyncDir(s.dir) != nil {
		return false
	}
	for _, name := range names {
		if strings.HasSuffix(name, ".sst") && !named[name] && s.fs.Remove(filepath.Join(s.dir, name)) == nil {
			removed = true
		}
	}
	return removed
}

func (s *Store) sync(name string) error {
	f, err := s.fs.Open(filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
