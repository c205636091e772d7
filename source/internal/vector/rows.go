package vector

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Rows is a batch of changes to one table. A row is added by giving each of Columns a value, and calling Upsert or Delete.
type Rows struct {
	Columns []*Vector

	fields []arrow.Field
	limit  int
	write  func(context.Context, arrow.RecordBatch) error

	count, size int
	total       int64
	// ops and carried are the batch's reserved columns. Each ends at the last row that needed it.
	ops, carried *Vector
	bits         []byte // which columns the row under way carries; empty if it carries all
}

// NewRows returns rows that go to write, in batches of about limit bytes. A batch is valid until write returns.
func NewRows(fields []arrow.Field, limit int, write func(context.Context, arrow.RecordBatch) error) *Rows {
	r := &Rows{fields: slices.Clip(fields), limit: limit, write: write, ops: New(arrow.BinaryTypes.String), carried: New(arrow.BinaryTypes.Binary)}
	for _, f := range fields {
		r.Columns = append(r.Columns, New(f.Type))
	}
	return r
}

// Omit takes the place of a value, and leaves the column as it is in the table.
func (r *Rows) Omit(column int) {
	if len(r.bits) == 0 {
		r.bits = append(r.bits, make([]byte, (len(r.Columns)+7)/8)...)
		bitutil.SetBitsTo(r.bits, 0, int64(len(r.Columns)), true)
	}
	bitutil.ClearBit(r.bits, column)
	r.Columns[column].Null()
}

// Upsert ends a row that is inserted or updated. Its size is roughly that of its values, as the source sent them.
func (r *Rows) Upsert(ctx context.Context, size int) error {
	if len(r.bits) > 0 {
		r.carried.padTo(r.count)
		r.carried.Bytes(r.bits)
		r.bits = r.bits[:0]
	}
	return r.end(ctx, size)
}

// Delete ends a row that is deleted. Only the columns of its key need a value.
func (r *Rows) Delete(ctx context.Context, size int) error {
	for _, v := range r.Columns {
		v.padTo(r.count + 1)
	}
	r.ops.padTo(r.count)
	r.ops.Bytes([]byte("-D"))
	return r.end(ctx, size)
}

func (v *Vector) padTo(length int) {
	for v.length < length {
		v.Null()
	}
}

func (r *Rows) end(ctx context.Context, size int) error {
	r.count++
	r.total++
	r.size += size + 8*len(r.Columns)
	if r.size < r.limit {
		return nil
	}
	return r.Flush(ctx)
}

// Total returns how many rows have been added in all.
func (r *Rows) Total() int64 { return r.total }

// Flush writes the rows that are waiting, if there are any.
func (r *Rows) Flush(ctx context.Context) error {
	if r.count == 0 {
		return nil
	}
	fields, vectors := r.fields, slices.Clip(r.Columns)
	for i, v := range []*Vector{r.ops, r.carried} {
		if v.length > 0 {
			v.padTo(r.count)
			fields, vectors = append(fields, arrow.Field{Name: [...]string{"_op", "_carried"}[i], Type: v.typ, Nullable: true}), append(vectors, v)
		}
	}
	arrays := make([]arrow.Array, len(vectors))
	for i, v := range vectors {
		arrays[i] = array.MakeFromData(v.arrowData())
	}
	err := r.write(ctx, array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(r.count)))
	for _, v := range vectors {
		v.reset(2 * r.limit)
	}
	r.count, r.size = 0, 0
	return err
}
