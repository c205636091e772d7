package store

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/disk"
)

// removeOrphans removes the table files that the manifest does not name: what a flush or a compaction that was cut
// off wrote, or replaced. They may take up the ballast, and Pebble would free it only after the flush that needs it.
func (s *Store) removeOrphans() error {
	names, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
	orphans, err := s.unnamed(names)
	if err != nil || len(orphans) == 0 {
		return err
	}
	// Until its last record and its marker are durable, a power cut can bring back a manifest that names them.
	for _, name := range names {
		if isManifest(name, names) {
			if err := s.rewrite(filepath.Join(s.dir, name)); err != nil {
				return err
			}
		}
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	for _, name := range orphans {
		if err := s.fs.Remove(filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// unnamed returns those of a closed store's files that are table files and not in its manifest.
func (s *Store) unnamed(names []string) ([]string, error) {
	if err := s.open(reading); err != nil {
		return nil, err
	}
	defer s.closeDB()
	named, err := s.tableFiles()
	return notAmong(names, named), err
}

// notAmong returns those of some files that are table files, and not among the named ones.
func notAmong(names []string, named map[string]int64) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return named[name] != 0 || !strings.HasSuffix(name, ".sst") })
}

// rewrite makes a file durable as it reads now. A sync alone would pass over the bytes whose first sync failed.
func (s *Store) rewrite(path string) error {
	data, err := disk.ReadFile(s.fs, path)
	if err != nil {
		return err
	}
	f, err := s.fs.OpenWrite(path)
	if err != nil {
		return err
	}
	err = s.ballast.retry(func() error {
		_, err := f.WriteAt(data, 0)
		return err
	})
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
