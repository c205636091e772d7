package target

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Builder gathers a batch from rows that need not all carry the same columns. It can be filled by row or by
// column.
type Builder struct {
	target  *Target
	rows    int
	vectors []*column.Vector // by column, and last the ops; nil until some row carries it
	absent  []column.Bitmap  // for each, the rows that do not carry it; may be shorter than the batch
	lines   []int64
}

// NewBuilder returns an empty builder.
func NewBuilder(t *Target) *Builder {
	n := len(t.Columns) + 1
	return &Builder{target: t, vectors: make([]*column.Vector, n), absent: make([]column.Bitmap, n)}
}

// Rows counts the rows that have been ended.
func (b *Builder) Rows() int { return b.rows }

// Column returns the vector of a column, or of Op, for the caller to append the next rows' values to. Rows that
// get no value do not carry the column.
func (b *Builder) Column(i int) *column.Vector {
	t := schema.Of(schema.String)
	if i == Op {
		i = len(b.target.Columns)
	} else {
		t = b.target.Columns[i].Type
	}
	if b.vectors[i] == nil {
		b.vectors[i] = column.Get(t)
	}
	b.pad(i)
	return b.vectors[i]
}

// pad fills a column with NULLs for the ended rows that did not carry it.
func (b *Builder) pad(i int) {
	if v := b.vectors[i]; v.Len < b.rows {
		b.Omit(i, v.Len, b.rows)
		v.AppendNulls(b.rows - v.Len)
	}
}

// Omit says that rows [from, to) do not carry a column, although they have been given NULLs for it.
func (b *Builder) Omit(i, from, to int) {
	if i == Op {
		return
	}
	for len(b.absent[i]) < column.Words(to) {
		b.absent[i] = append(b.absent[i], 0)
	}
	b.absent[i].SetRange(from, to)
}

// EndRow ends a row that starts on the given line.
func (b *Builder) EndRow(line int64) { b.rows, b.lines = b.rows+1, append(b.lines, line) }

// Truncate drops the rows from n on, and any values appended for a row that has not been ended.
func (b *Builder) Truncate(n int) {
	for i, v := range b.vectors {
		if v != nil && v.Len > n {
			v.Truncate(n)
		}
		if end := 64 * len(b.absent[i]); n < end {
			b.absent[i].ClearRange(n, end)
		}
	}
	b.rows, b.lines = n, b.lines[:n]
}

// Evolve moves b to a target that has more columns than its own, or wider ones.
func (b *Builder) Evolve(t *Target) error {
	had := len(b.target.Columns)
	for i, v := range b.vectors[:had] {
		if to := t.Columns[i].Type; v != nil && v.Type != to {
			wider, err := cast.Vector(v, to, false)
			if err != nil {
				return err
			}
			b.vectors[i] = wider
		}
	}
	added := len(t.Columns) - had
	b.vectors = slices.Insert(b.vectors, had, make([]*column.Vector, added)...)
	b.absent, b.target = slices.Insert(b.absent, had, make([]column.Bitmap, added)...), t
	return nil
}

// Finish returns the rows that have been ended, and empties b. Values appended for
// later rows are dropped.
func (b *Builder) Finish(file string) Batch {
	var fields []arrow.Field
	var absent []column.Bitmap
	batch := column.Batch{Rows: b.rows}
	for i, c := range b.target.Columns {
		if b.vectors[i] == nil {
			b.vectors[i] = b.target.Constant(i, b.rows)
			if c.Key {
				b.Column(i) // so that the table refuses a missing key by its row
			}
		}
	}
	if !slices.ContainsFunc(b.vectors, func(v *column.Vector) bool { return v != nil }) {
		b.Column(0) // a batch needs a column to have rows
	}
	for i, v := range b.vectors {
		if v == nil {
			continue
		}
		b.pad(i)
		v.Truncate(b.rows)
		if i == len(b.target.Columns) {
			fields = append(fields, v.Type.Field(change.OpField))
		} else {
			fields, absent = append(fields, b.target.Columns[i].Field(v.Nulls() == v.Len)), append(absent, b.absent[i])
		}
		batch.Columns = append(batch.Columns, v)
	}
	if v := carried(absent, len(fields), b.rows); v != nil {
		fields, batch.Columns = append(fields, v.Type.Field(change.CarriedField)), append(batch.Columns, v)
	}
	origin := Origin{File: file, Unit: "line", Steps: make([]int32, b.rows)}
	if b.rows > 0 {
		origin.First = b.lines[0]
	}
	for row, line := range b.lines {
		origin.Steps[row] = int32(line - origin.First)
	}
	clear(b.vectors)
	clear(b.absent)
	b.rows, b.lines = 0, b.lines[:0]
	return Batch{Record: batch.ToArrow(arrow.NewSchema(fields, nil)), Origin: origin}
}

// carried returns the column change.CarriedField, which has a bit for each of the given number of columns that a row
// carries. It returns nil if every row carries them all.
func carried(absent []column.Bitmap, columns, rows int) (v *column.Vector) {
	width := columns/8 + 1
	var without []int32
	for i, set := range absent {
		if without = set.AppendRows(without[:0], 0, min(rows, 64*len(set)), 0); len(without) > 0 && v == nil {
			v = column.Get(schema.Of(schema.Binary))
			v.Extend(rows, rows*width)
			for row := range rows {
				v.Offsets[row+1] = int32((row + 1) * width)
			}
			for at := range v.Data {
				v.Data[at] = 0xff
			}
		}
		for _, row := range without {
			v.Data[int(row)*width+i/8] &^= 1 << (i % 8)
		}
	}
	return v
}
