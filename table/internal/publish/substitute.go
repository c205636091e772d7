package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/parquet"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// substituteRows is the most rows in a row group of a substitute.
const substituteRows = 128 << 10

// misread reports whether readers would go wrong on a data file under the snapshot's schema.
func (w *snapshotWriter) misread(ref manifest.File) (bool, error) {
	f, err := w.eng.Store.Open(w.pin.Table.ID, ref)
	if err != nil {
		return false, err
	}
	var stored []schema.Column
	for _, c := range f.Columns() {
		stored = append(stored, schema.Column{ID: c.ID, Name: c.Name, Type: c.Type})
	}
	if w.schema.Misreads(stored) {
		return true, nil
	}
	return w.annotatesJSON(ref)
}

// annotatesJSON reports whether a data file annotates a json column JSON, as those of the first release do. Iceberg's
// Java reader takes the bounds of such a column for bytes, and throws when it compares them with a filter's string.
func (p *publisher) annotatesJSON(ref manifest.File) (bool, error) {
	if !slices.ContainsFunc(p.pin.Table.Schema().Columns, func(c schema.Column) bool { return c.Type.Kind == schema.JSON }) {
		return false, nil
	}
	path := p.eng.Store.Path(p.pin.Table.ID, ref)
	f, err := p.eng.FS.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	annotates, err := parquet.AnnotatesJSON(f, ref.Size)
	if err != nil {
		return false, fmt.Errorf("reading the footer of %s: %w", path, err)
	}
	return annotates, nil
}

// forgetAnnotatedJSON takes the increments from each file group that was published with such a file, so that it is
// published anew. It reports whether there was one.
func (p *publisher) forgetAnnotatedJSON(groups []groupToPublish) (forgot bool, _ error) {
	for i := range groups {
		found, err := anyDataFile(groups[i].increments, p.annotatesJSON)
		if err != nil {
			return false, err
		} else if found {
			groups[i].increments, forgot = nil, true
		}
	}
	return forgot, nil
}

// anyMisread reports whether, after a schema change, readers would go wrong on a data file of some increments.
func (w *snapshotWriter) anyMisread(increments []increment) (bool, error) {
	if len(increments) == 0 || w.state.newest().Schema == w.schema.ID {
		return false, nil
	}
	return anyDataFile(increments, w.misread)
}

func anyDataFile(increments []increment, test func(manifest.File) (bool, error)) (bool, error) {
	for _, f := range filesOf([]fileGroup{{Increments: increments}}) {
		if f.Content == positionDeletes {
			continue
		}
		if found, err := test(f.Ref); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// fileOrSubstitute returns the published form of one of the table's files. That is the file itself, unless readers
// would go wrong on it. Then it is a substitute: a copy under the newest schema, with the same rows in the same
// places, which is made once.
func (w *snapshotWriter) fileOrSubstitute(ctx context.Context, b manifest.Block) (file, error) {
	itself := file{Ref: b.File, Rows: b.Rows, Content: tableFile}
	if misread, err := w.misread(b.File); !misread {
		return itself, err
	}
	if substitute, ok := w.substitutes[b.File.ID]; ok {
		if misread, err := w.misread(substitute.Ref); !misread {
			return substitute, err
		}
	}
	source, err := w.eng.Store.Open(w.pin.Table.ID, b.File)
	if err != nil {
		return file{}, err
	}
	o := w.newCopy()
	defer o.abort()
	o.file = file{Content: tableFile, Target: b.File.ID}
	for from, to := 0, 0; from < b.Rows; from = to {
		if to, err = w.rowGroupEnd(source, from); err != nil {
			return file{}, err
		}
		err = o.append(to-from, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			return dst, source.ReadRange(dst, id, from, to, mor.Read{Defaults: w.schema.Schema})
		})
		if err != nil {
			return file{}, err
		}
	}
	_, err = o.finish(nil)
	return o.file, err
}

// rowGroupEnd returns where the rows from a given one on stop fitting a small share of the lake's memory.
func (w *snapshotWriter) rowGroupEnd(f *mor.File, from int) (int, error) {
	for rows := min(f.Rows()-from, substituteRows); ; rows /= 2 {
		var weight int64
		for _, c := range w.schema.Columns {
			bytes, err := f.DecodedBytes(c.ID, from, from+rows)
			if err != nil {
				return 0, err
			}
			weight += max(bytes, int64(rows*len(c.Default.Text)))
		}
		if rows == 1 || weight <= min(w.eng.Memory/16, 64<<20) {
			return from + rows, nil
		}
	}
}
