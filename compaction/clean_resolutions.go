package compaction

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/manifest"
)

// removeStaleResolutions removes the resolutions that scans saved for file groups which a table no longer has, and adds
// them to cleaned.
func (s *Service) removeStaleResolutions(t *manifest.Table, cleaned *manifest.Cleaning) error {
	dir := filepath.Dir(s.store.Path(t.ID, manifest.File{}))
	names, err := s.fs.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, manifest.ResolutionExtension) })
	if len(names) == 0 {
		return nil
	}
	current := map[string]bool{}
	for _, fileGroups := range t.Partitions() {
		for _, g := range fileGroups {
			if len(g.Blocks) > 0 {
				current[manifest.ResolutionName(g)] = true
			}
		}
	}
	for _, name := range names {
		if current[name] {
			continue
		}
		path := filepath.Join(dir, name)
		info, err := s.fs.Stat(path)
		if err == nil {
			err = s.fs.Remove(path)
		}
		if err == nil {
			cleaned.Files, cleaned.Bytes = cleaned.Files+1, cleaned.Bytes+info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
