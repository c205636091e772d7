package publish

import (
	"errors"
	"io/fs"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Size is what a table's publication keeps, beside the files that the table's newest commit reads.
type Size struct {
	Snapshots, Files int
	Bytes            int64
}

// Measure returns the size of a publication, which the table must have. It reads no file.
func Measure(eng *engine.Engine, t *manifest.Table) (Size, error) {
	var size Size
	if s, err := decodeState(t); err == nil { // its files can be counted all the same, and Verify reports the damage
		size.Snapshots = len(s.Snapshots)
	}
	live := map[manifest.FileID]bool{}
	for _, fileGroups := range t.Partitions() {
		for _, g := range fileGroups {
			for i := range g.Blocks {
				live[g.Blocks[i].File.ID] = true
			}
		}
	}
	for _, f := range t.Publication.Files {
		if !live[f.ID] {
			size.Files, size.Bytes = size.Files+1, size.Bytes+f.Size
		}
	}
	folder := folderOf(eng, t.ID)
	names, err := folder.fs.List(folder.path(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return size, err
	}
	for _, name := range names {
		if info, err := folder.fs.Stat(folder.path(name)); err == nil {
			size.Files, size.Bytes = size.Files+1, size.Bytes+info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) { // a publish may have removed it
			return size, err
		}
	}
	return size, nil
}
