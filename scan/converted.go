package scan

import (
	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// converter gives the rows of a commit the types of a later schema. Rows are folded first, in the types that they were written
// in, since a conversion may change how values compare and add up. Only live values are converted, and so only those must fit.
type converter struct {
	later *schema.Schema
	steps schema.Conversions // those between the two
}

// storedID returns the column to read for a column or a field of the later schema, and its conversions.
func (c converter) storedID(id schema.ColumnID) (schema.ColumnID, schema.Conversions) {
	if len(c.steps) > 0 {
		if holder := c.later.Holder(id); holder != nil && c.steps.Of(holder.ID) != nil {
			return holder.ID, c.steps.Of(holder.ID)
		}
	}
	return id, nil
}

func (c converter) storedIDs(ids []schema.ColumnID) []schema.ColumnID {
	stored := make([]schema.ColumnID, len(ids))
	for i, id := range ids {
		stored[i], _ = c.storedID(id)
	}
	return stored
}

// convert appends a column or a field to dst. read appends what is stored of its storedID.
func (c converter) convert(dst *column.Vector, id schema.ColumnID, read func(*column.Vector) error) error {
	stored, steps := c.storedID(id)
	if steps == nil {
		return read(dst)
	}
	holder := c.later.ByID(stored)
	if stored == id {
		return cast.Through(dst, holder.Name, steps, read)
	}
	part := column.Get(holder.Type)
	defer part.Free()
	if err := cast.Through(part, holder.Name, steps, read); err != nil {
		return err
	}
	field := part
	for _, at := range holder.Type.PathTo(id) {
		field = field.Children[at]
	}
	dst.AppendConverted(field)
	return nil
}

// convertBatch converts, in place, a batch that has the storedIDs of some columns.
func (c converter) convertBatch(batch *column.Batch, ids []schema.ColumnID) error {
	for i, id := range ids {
		if _, steps := c.storedID(id); steps != nil {
			stored := batch.Columns[i]
			batch.Columns[i] = column.Get(c.later.ByID(id).Type)
			err := c.convert(batch.Columns[i], id, cast.Given(stored))
			stored.Free()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// convertedSelection converts the columns of a selection as they are read.
type convertedSelection struct {
	selection
	converter
}

func (s convertedSelection) read(dst *column.Vector, id schema.ColumnID) error {
	stored, _ := s.storedID(id)
	return s.convert(dst, id, func(v *column.Vector) error { return s.selection.read(v, stored) })
}

func (s convertedSelection) keep(rows []int32) selection {
	return convertedSelection{s.selection.keep(rows), s.converter}
}

// Converted returns rows that were read under later.Before(then) in the types of later. Reading a value that does not fit
// gives a cast.Misfit.
func (r *Rows) Converted(then, later *schema.Schema) *Rows {
	if len(later.After(then)) == 0 {
		return r
	}
	converted := *r
	converted.selection = convertedSelection{r.selection, converter{later, later.After(then)}}
	return &converted
}

// convertingReader reads a commit under a schema that may have converted columns since.
type convertingReader struct {
	snapshotReader // under the schema without those conversions
	converter
}

func (sr snapshotReader) convertingAt(commit int64) convertingReader {
	r := convertingReader{snapshotReader: sr.at(commit)}
	then := r.snapshot.Schema()
	r.converter, r.schema = converter{sr.schema, sr.schema.After(then)}, sr.schema.Before(then)
	r.options.Defaults = r.schema
	return r
}

// gatherConverted is gather in the later schema's types.
func (r convertingReader) gatherConverted(results []*foundRows, columns []schema.ColumnID, n int) (*column.Batch, []int32, error) {
	rows, places, err := r.gather(results, r.storedIDs(columns), n)
	if err == nil {
		err = r.convertBatch(rows, columns)
	}
	return rows, places, err
}
