package publish

import (
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// output is a Parquet file of a new snapshot. It is written as tarn's own files are, so that it can be verified and
// searched by key. It is made when it gets its first row, and ends with finish or abort.
type output struct {
	files   *fileWriter
	file    file
	options mor.WriterOptions
	writer  *mor.Writer
}

func (w *fileWriter) newCopy() *output {
	s := w.schema
	o := &output{files: w, file: file{Content: copiedRows}, options: mor.WriterOptions{Key: s.Key, NullableKey: s.NullableKey}}
	for _, c := range s.Columns {
		if !c.Hidden || s.IsKey(c.ID) {
			o.options.Columns = append(o.options.Columns, mor.Column{ID: c.ID, Name: c.Name, Type: c.Type})
		}
	}
	return o
}

func (o *output) append(rows int, read func(*column.Vector, schema.ColumnID) (*column.Vector, error)) (err error) {
	if o.writer == nil {
		o.options.Table, o.options.ID = o.files.table, o.files.reserved.NewFile()
		o.options.Kind, o.options.Sorted = manifest.Parquet, true
		if o.writer, err = o.files.eng.Store.Create(o.options); err != nil {
			return err
		}
	}
	return o.writer.Append(rows, []change.Shape{{}}, read) // nothing folds these rows
}

// finish appends the file to a list, if it has any rows.
func (o *output) finish(files []file) (_ []file, err error) {
	if o.writer == nil {
		return files, nil
	}
	o.file.Rows = o.writer.Rows()
	if o.file.Ref, _, err = o.writer.Finish(); err != nil {
		return nil, err
	}
	o.files.own(o.files.eng.Store.Path(o.options.Table, o.file.Ref))
	return append(files, o.file), nil
}

// abort does nothing after finish.
func (o *output) abort() {
	if o.writer != nil {
		o.writer.Abort()
	}
}

var (
	pathColumn     = mor.Column{ID: icebergmeta.PathColumn, Name: "file_path", Type: schema.Of(schema.String)}
	positionColumn = mor.Column{ID: icebergmeta.PositionColumn, Name: "pos", Type: schema.Of(schema.Int64)}
)

// deletesPerRowGroup is the most positions in a row group. Each takes a copy of the path while it is encoded.
const deletesPerRowGroup = 32 << 10

// writeDeletes writes a position delete file for a block's skipped rows, leaving out those that earlier delete files
// have, and appends it to files.
func (w *fileWriter) writeDeletes(files []file, m scan.Masked, earlier []file) ([]file, error) {
	if m.Skipped == nil {
		return files, nil
	}
	for _, f := range earlier {
		if err := w.readDeletes(f, m.Skipped.Clear); err != nil {
			return nil, err
		}
	}
	return w.writePositions(files, m.Block.File.ID, m.Skipped.AppendRows(nil, 0, m.Block.Rows, 0))
}

// writePositions writes a position delete file for some rows of a data file, if there are any, and appends it to files.
func (w *fileWriter) writePositions(files []file, target manifest.FileID, positions []int32) ([]file, error) {
	o := &output{files: w, file: file{Content: positionDeletes, Target: target}, options: mor.WriterOptions{
		Columns: []mor.Column{pathColumn, positionColumn}, Key: []schema.ColumnID{pathColumn.ID, positionColumn.ID},
	}}
	defer o.abort()
	path := []byte(w.pathOf(target))
	for rows := range slices.Chunk(positions, deletesPerRowGroup) {
		err := o.append(len(rows), func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			for _, row := range rows {
				if id == pathColumn.ID {
					dst.AppendBytes(path)
				} else {
					dst.AppendInt(int64(row))
				}
			}
			return dst, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return o.finish(files)
}

// readDeletes visits the positions that a delete file has, in order.
func (w *fileWriter) readDeletes(deleted file, visit func(row int)) error {
	f, err := w.eng.Store.Open(w.table, deleted.Ref)
	if err != nil {
		return err
	}
	positions := column.Get(positionColumn.Type)
	defer positions.Free()
	for from := 0; from < deleted.Rows; from += deletesPerRowGroup {
		positions.Truncate(0)
		if err := f.ReadRange(positions, positionColumn.ID, from, min(from+deletesPerRowGroup, deleted.Rows), mor.Read{}); err != nil {
			return err
		}
		for _, row := range column.Values[int64](positions) {
			visit(int(row))
		}
	}
	return nil
}
