package write

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// input is one batch after casting and checking. It is valid while the batch is.
type input struct {
	changes
	fields  []field        // one for each vector
	ops     []change.Op    // empty if the batch has none
	carried *column.Vector // nil if every row carries every column
}

// checkLengths refuses a batch that Arrow lets a caller build, but whose rows are not well defined.
func checkLengths(batch arrow.RecordBatch) error {
	if batch == nil {
		return fault.Invalidf("the batch is nil")
	}
	for at, values := range batch.Columns() {
		if int64(values.Len()) != batch.NumRows() {
			return fault.Invalidf("column %q has %d values, but the batch has %d rows", batch.ColumnName(at), values.Len(), batch.NumRows())
		}
	}
	return nil
}

// decode casts and checks a batch that has rows, for a writer bound to some groups or, with none, to all.
func decode(batch arrow.RecordBatch, b *binding, s *schema.Schema, bound schema.GroupSet) (*input, error) {
	in := &input{fields: b.fields, changes: changes{
		rows: int(batch.NumRows()), borrowed: true,
		ids: make([]schema.ColumnID, len(b.fields)), vectors: make([]*column.Vector, len(b.fields)),
	}}
	var err error
	for i, f := range b.fields {
		in.ids[i] = f.ID
		if in.vectors[i], err = castField(batch, f.at, f.Type, f.key || s.IsOrdering(f.ID)); err != nil {
			return nil, err
		}
	}
	if b.carried != absent {
		if in.carried, err = castField(batch, b.carried, schema.Of(schema.Binary), false); err != nil {
			return nil, err
		}
		in.maskUncarried()
	}
	if err := in.checkTerms(); err != nil {
		return nil, err
	}
	if b.op != absent {
		if in.ops, err = decodeOps(batch, b.op, s); err != nil {
			return nil, err
		}
	}
	if s.Keyed() {
		if err := in.checkKeys(s); err != nil {
			return nil, err
		}
	} else if !s.HasDefaults() { // so it makes no difference what a row carries
		in.number(change.Shape{Groups: s.AllGroups()})
		return in, nil
	}
	return in, in.shapeChanges(s, bound)
}

func castField(batch arrow.RecordBatch, at int, to schema.Type, exact bool) (*column.Vector, error) {
	name := batch.ColumnName(at)
	v, err := cast.Field(batch.Schema().Field(at), batch.Column(at), to, exact)
	if row, ok := errors.AsType[*fault.Row](err); ok {
		return nil, &fault.Row{Row: row.Row, Column: name, Err: row.Err}
	} else if err != nil {
		return nil, fault.Invalidf("column %q: %w", name, err)
	}
	return v, nil
}

// checkTerms refuses a change that is too large for a sum of decimals.
func (in *input) checkTerms() error {
	for i, f := range in.fields {
		if !f.SumsDecimals() {
			continue
		}
		if row := cast.FirstTooLong(in.vectors[i], schema.TermDigits); row >= 0 {
			return &fault.Row{Row: row, Column: f.Name, Err: fmt.Errorf("%s has more than the %d digits that a change to a sum may have",
				text.Append(nil, in.vectors[i], row), schema.TermDigits)}
		}
	}
	return nil
}

func decodeOps(batch arrow.RecordBatch, at int, s *schema.Schema) ([]change.Op, error) {
	texts, err := castField(batch, at, schema.Of(schema.String), false)
	if err != nil {
		return nil, err
	}
	ops, keyed, aggregates := make([]change.Op, texts.Len), s.Keyed(), s.Aggregates()
	for row := range ops {
		if texts.IsNull(row) {
			continue
		}
		op, ok := change.ParseOp(string(texts.Bytes(row)))
		switch {
		case !ok:
			err = fmt.Errorf("%.40q is not an op; use +I, +U, -U or -D", texts.Bytes(row))
		case op != change.Insert && !keyed:
			err = fmt.Errorf("%s needs a key; a table without one takes only inserts", op)
		case op == change.UpdateBefore && aggregates:
			err = errors.New("a table with aggregate columns takes no -U, because a fold cannot be taken back; use -D to start the row afresh")
		}
		if err != nil {
			return nil, &fault.Row{Row: row, Column: change.OpField, Err: err}
		}
		ops[row] = op
	}
	return ops, nil
}

// carriedBits returns the fields that a row carries, unless it carries all.
func (in *input) carriedBits(row int) (bits []byte, all bool) {
	if in.carried == nil || in.carried.IsNull(row) {
		return nil, true
	}
	return in.carried.Bytes(row), false
}

// carries reports whether a row carries the column of in.vectors[i].
func (in *input) carries(row, i int) bool {
	bits, all := in.carriedBits(row)
	at := in.fields[i].at
	return all || at>>3 < len(bits) && bits[at>>3]>>(at&7)&1 != 0
}

// maskUncarried makes NULL each value that its row does not carry, as files must have it.
func (in *input) maskUncarried() {
	for i, borrowed := range in.vectors {
		if borrowed.Type.IsNested() { // a NULL must be empty within
			rows := column.AppendCount(nil, 0, in.rows)
			for row := range rows {
				if !in.carries(row, i) {
					rows[row] = absent
				}
			}
			in.vectors[i] = column.New(borrowed.Type)
			in.vectors[i].AppendRows(borrowed, rows)
			continue
		}
		v := *borrowed
		v.Valid = slices.Clone(v.Valid)
		for row := range in.rows {
			if !v.IsNull(row) && !in.carries(row, i) {
				v.SetNull(row)
			}
		}
		in.vectors[i] = &v
	}
}

// deletes reports whether a row is a delete, as any -U is unless it is dropped.
func (in *input) deletes(row int) bool {
	return len(in.ops) > 0 && (in.ops[row] == change.Delete || in.ops[row] == change.UpdateBefore)
}

func (in *input) checkKeys(s *schema.Schema) error {
	for _, id := range s.Key {
		i, ok := slices.BinarySearch(in.ids, id)
		if !ok {
			return fault.Invalidf("the input lacks the key column %q", s.ByID(id).Name)
		}
		v := in.vectors[i]
		for row := 0; row < in.rows && (v.HasNulls() || in.carried != nil); row++ {
			if !in.carries(row, i) || v.IsNull(row) && !s.NullableKey {
				return &fault.Row{Row: row, Column: in.fields[i].Name, Err: errors.New("a key cannot be NULL or missing")}
			}
		}
	}
	return in.checkKeySize(s)
}

// checkKeySize encodes only the keys that might be too long: encoding at most doubles a value.
func (in *input) checkKeySize(s *schema.Schema) error {
	const framing = 17 // the most that a fixed-width value takes, and more than a string's overhead
	key := in.pick(s, s.Key)
	longest := 0
	for _, v := range key {
		var most int32
		for row := 1; row < len(v.Offsets); row++ {
			most = max(most, v.Offsets[row]-v.Offsets[row-1])
		}
		longest += 2*int(most) + framing
	}
	var encoded []byte
	for row := 0; row < in.rows && longest > limit.KeyBytes; row++ {
		if encoded = index.AppendKey(encoded[:0], s.NullableKey, key, row); len(encoded) > limit.KeyBytes {
			return &fault.Row{Row: row, Err: fmt.Errorf("the key takes %d bytes, and the limit is %d", len(encoded), limit.KeyBytes)}
		}
	}
	return nil
}
