package record

import (
	"iter"
	"maps"

	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Files is a set of data files. It leaves out inline ones, which are records.
type Files map[manifest.FileID]journal.TableFile

// Add adds files of one table.
func (fs Files) Add(table manifest.TableID, files iter.Seq[manifest.File]) {
	for f := range files {
		if f.Kind != manifest.Inline {
			fs[f.ID] = journal.TableFile{Table: table, File: f}
		}
	}
}

// AddRetired adds the files of a record, if that is a Retirement.
func (fs Files) AddRetired(c journal.Change) error {
	table, ok := Key(c.Key).TableID()
	if !ok || c.Delete || Key(c.Key).Kind() != RetiredKind {
		return nil
	}
	blocks, err := manifest.Decode[Retirement](c.Value)
	if err == nil {
		fs.Add(table, maps.Values(blocks.Files()))
	}
	return err
}

// List returns the files in no order.
func (fs Files) List() []journal.TableFile {
	list := make([]journal.TableFile, 0, len(fs))
	for _, f := range fs {
		list = append(list, f)
	}
	return list
}
