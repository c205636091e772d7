package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Decoder turns messages into rows for one table. It is not safe for concurrent use.
type Decoder struct {
	*parser
	target         *target.Target
	builder        *target.Builder
	fields         map[string]*field
	positionColumn int // or target.Unknown
	position       []byte
}

// NewDecoder returns a decoder of messages for t.
func NewDecoder(o Options, t *target.Target) (*Decoder, error) {
	p, err := newParser(o)
	if err != nil {
		return nil, err
	}
	d := &Decoder{parser: p, target: t, builder: target.NewBuilder(t), fields: map[string]*field{}, positionColumn: target.Unknown}
	if name := o.PositionColumn; name != "" {
		if t.Evolve {
			if err := d.evolve(newInference(t).columns(o)); err != nil {
				return nil, err
			}
		}
		d.positionColumn = d.target.Find(name)
		if d.positionColumn < 0 {
			return nil, fault.Invalidf("--position-column: %w", t.NoColumn(name))
		}
		if c := d.target.Columns[d.positionColumn]; c.Type.Kind != schema.Int64 && c.Type.Kind != schema.Decimal && c.Type.Kind != schema.String {
			return nil, fault.Invalidf("--position-column: %q is %s, and must be int64, decimal(38,0) or string", c.Name, c.Type)
		}
	}
	return d, nil
}

// Rows counts the rows that wait for Batch.
func (d *Decoder) Rows() int { return d.builder.Rows() }

// Batch hands over the rows so far, of which there must be some, as being from the given file.
func (d *Decoder) Batch(file string) target.Batch { return d.builder.Finish(file) }

// Decode adds the rows of one message, as being from the given line. If it fails it adds none, and returns the
// column at fault, if there is one.
func (d *Decoder) Decode(message jsonscan.Value, line int64) (column string, err error) {
	start := d.builder.Rows()
	if err = d.decode(d.builder, message, line); err == nil {
		return "", nil
	}
	d.builder.Truncate(start)
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		return bad.Column, bad.Err
	}
	return "", err
}

func (d *Decoder) decode(b *target.Builder, message jsonscan.Value, line int64) error {
	e, err := d.read(message)
	if err != nil || e.action == nothing {
		return err
	}
	if d.positionColumn >= 0 {
		if d.position, err = d.dialect.position(d.position[:0]); err != nil {
			return fmt.Errorf("--position-column: %w", err)
		}
	}
	for _, row := range e.rows {
		if err := d.appendChange(b, e.action, row, line); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) appendChange(b *target.Builder, a action, row images, line int64) error {
	switch {
	case a == insert:
		return d.appendRow(b, change.Insert, line, false, row.after)
	case a == remove:
		return d.appendRow(b, change.Delete, line, d.keyOnly(row), row.before)
	case !d.keyChanged(row):
		return d.appendRow(b, change.UpdateAfter, line, false, row.after)
	}
	// The old key is removed by a -U, not a -D, so that no automatic commit falls between the two rows. Each image
	// fills the other's gaps: the new key has no earlier values to keep.
	keyOnly := d.keyOnly(row)
	if err := d.appendRow(b, change.UpdateBefore, line, keyOnly, row.before, row.after); err != nil {
		return err
	}
	if keyOnly {
		return d.appendRow(b, change.UpdateAfter, line, false, row.after)
	}
	return d.appendRow(b, change.UpdateAfter, line, false, row.after, row.before)
}

// keyChanged reports whether an update gives a row another key. It may mistake one key written in two ways for a
// change, which is harmless: the table drops a -U that a +U of the same key follows.
func (d *Decoder) keyChanged(row images) bool {
	for key, old := range row.before.Members() {
		if f := d.field(key); f.column >= 0 && d.target.Columns[f.column].Key && !absent(old) && !d.dialect.isPlaceholder(old) &&
			!bytes.Equal(old.Raw, member(row.after, f.name).Raw) {
			return true
		}
	}
	return false
}

// keyOnly reports whether all that the old row holds beside its key is filler. A filler in an ordering column
// would make the delete lose to the very row that it is for.
func (d *Decoder) keyOnly(row images) bool {
	if !row.mayBeFiller {
		return false
	}
	for key, old := range row.before.Members() {
		if f := d.field(key); (f.column < 0 || !d.target.Columns[f.column].Key) && !isFiller(old) {
			return false
		}
	}
	return true
}

// appendRow adds a row that takes each value from the first object that has it. Of a row that is removed, only the
// key and the ordering columns matter.
func (d *Decoder) appendRow(b *target.Builder, op change.Op, line int64, keyOnly bool, objects ...jsonscan.Value) error {
	removes := op == change.Delete || op == change.UpdateBefore
	for i, object := range objects {
		for key, value := range object.Members() {
			f := d.field(key)
			switch {
			case f.column == target.Unknown && !removes && i == 0 && !d.target.Evolve: // evolving leaves out only a column of NULLs
				return d.target.NoColumn(f.name)
			case f.column < 0 || f.column == d.positionColumn || d.dialect.isPlaceholder(value):
				continue
			}
			c := &d.target.Columns[f.column]
			if !c.Key && (keyOnly || removes && !c.Exact) {
				continue
			}
			switch dst := b.Column(f.column); {
			case dst.Len > b.Rows() && i == 0:
				return &fault.Row{Column: c.Name, Err: errors.New("the row has this field twice")}
			case dst.Len > b.Rows():
			case value.Kind == jsonscan.Null:
				dst.AppendNulls(1)
			default:
				if err := d.dialect.appendValue(dst, f, value); err != nil {
					return &fault.Row{Column: c.Name, Err: err}
				}
			}
		}
	}
	if err := d.appendPosition(b); err != nil {
		return err
	}
	b.Column(target.Op).AppendBytes([]byte(op.String()))
	b.EndRow(line)
	return nil
}

func (d *Decoder) appendPosition(b *target.Builder) error {
	if d.positionColumn < 0 {
		return nil
	}
	const widest = 39 // digits of 128 bits
	dst, digits := b.Column(d.positionColumn), d.position
	if dst.Type.Kind == schema.String { // strings compare by bytes
		digits = slices.Concat(bytes.Repeat([]byte("0"), max(0, widest-len(digits))), digits)
	}
	if text.Parse(dst, digits, text.Options{}) != nil {
		err := fmt.Errorf("the log position %s does not fit %s; make the column decimal(38,0) or string", digits, dst.Type)
		return &fault.Row{Column: d.target.Columns[d.positionColumn].Name, Err: err}
	}
	return nil
}

func (d *Decoder) field(key jsonscan.Value) *field {
	if f, ok := d.fields[string(key.Raw)]; ok {
		return f
	}
	f := &field{name: string(content(key))}
	f.column, f.parser.Zone, f.parser.RuledOut = d.target.Find(f.name), d.options.Zone, text.Comma
	if f.column >= 0 {
		f.parser.Exact = d.target.Columns[f.column].Exact
	}
	if len(d.fields) < 2*limit.Columns {
		d.fields[string(key.Raw)] = f
	}
	return f
}
