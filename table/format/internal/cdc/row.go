package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// appendChange adds the one or two rows that a change to a row of the source comes to.
func (d *Decoder) appendChange(e *event, row images) error {
	if e.action == remove {
		if err := d.appendRemoved(e, row.before, true); err != nil {
			return err
		}
		return d.endRow(change.Delete)
	}
	op, newKey := change.Insert, !e.mayUpdate
	if e.action == update {
		op, newKey = change.UpdateAfter, d.keyChanged(row)
	}
	if op == change.UpdateAfter && newKey {
		// The old key is removed by a -U, not a -D, so that no automatic commit falls between the two rows. If before has
		// only the fields that changed, after has the rest.
		if err := d.appendRemoved(e, row.before, true); err != nil {
			return err
		}
		if err := d.appendRemoved(e, row.after, false); err != nil {
			return err
		}
		if err := d.endRow(change.UpdateBefore); err != nil {
			return err
		}
	}
	if err := d.appendAfter(e, row, newKey); err != nil {
		return err
	}
	return d.endRow(op)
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

// mayBeFiller reports whether a value of an old row can be what Debezium puts in a field that the source did not log.
func (d *Decoder) mayBeFiller(e *event, f *field, v jsonscan.Value) bool {
	return e.hasFillers && !d.options.FullBeforeImages && (isZero(v) || d.dialect.isDefault(f.name, v))
}

// appendRemoved adds the values that matter of a row that is removed: its key and its ordering columns. Unless the
// image is the old row, it only fills the gaps that the old row left.
func (d *Decoder) appendRemoved(e *event, image jsonscan.Value, isOld bool) error {
	for key, value := range image.Members() {
		f := d.field(key)
		if !d.takes(f) || d.dialect.isPlaceholder(value) {
			continue
		}
		switch c := &d.target.Columns[f.column]; {
		case !c.Exact, !isOld && d.hasValue(f):
		case !c.Key && (isOld && d.mayBeFiller(e, f, value) || !isOld && e.hasFillers): // it would lose to the row that it is for
		case c.Partition && isOld && d.mayBeFiller(e, f, value) && d.hasKeyBeyondPartition():
			return &fault.Row{Column: c.Name, Err: fmt.Errorf("the old row's partition value %s may only fill in for one that PostgreSQL did not log; "+
				"give the source table REPLICA IDENTITY FULL, and declare that with --full-before-images", text.Quote(content(value)))}
		default:
			if isOld && e.hasFillers && !d.options.FullBeforeImages && (!c.Key || c.Partition && d.hasKeyBeyondPartition()) && !d.isDeclared(f) {
				d.warn("default", c.Name, errMayBeDefault)
			}
			if err := d.appendField(f, value); err != nil {
				return err
			}
		}
	}
	return nil
}

var (
	errMayBeDefault = errors.New("if PostgreSQL logs only the old key, this value is the column's default, and the old row may stay; " +
		"declare whole old rows with --full-before-images, or " + includeSchema)
	errLostValue = errors.New("the source left this value out of a row with a new key, so the table has none for it; " +
		"give the source table REPLICA IDENTITY FULL")
	errHidesDeletes = errors.New(`the row has no "__deleted", so the source's deletes may not show; flatten rows ` + rewriteDeletes)
	errMayBeNull    = errors.New("the bootstrap leaves out this column, so the table keeps its value; if it is NULL at the source, turn on Maxwell's output_nulls")
	errMayBeCount   = errors.New("a number is stored as its digits, even if it counts the units of a date or time; " + includeSchema)
)

func (d *Decoder) isDeclared(f *field) bool {
	_, declared := d.dialect.declared(f.name, false)
	return declared
}

// hasKeyBeyondPartition reports whether the table's key can be the source's key with partition columns added.
func (d *Decoder) hasKeyBeyondPartition() bool {
	return slices.ContainsFunc(d.target.Columns, func(c target.Column) bool { return c.Key && !c.Partition })
}

// appendAfter adds the values of a row as it has become. A new key has no stored values to keep, so it takes those that
// after leaves out from before.
func (d *Decoder) appendAfter(e *event, row images, newKey bool) error {
	for key, value := range row.after.Members() {
		f := d.field(key)
		if f.column == target.Unknown && (!d.target.Evolve || !target.CanAdd(f.name)) && (!e.flattened || !isAddedField(f.name)) { // evolving leaves out only a column of NULLs
			if !d.target.IgnoreUnknown {
				return d.target.NoColumn(f.name)
			}
			d.target.Warnings.LeftOut(d.place.File, f.name)
		}
		if !d.takes(f) {
			continue
		}
		if d.dialect.isPlaceholder(value) {
			if !newKey {
				continue
			}
			value = member(row.before, f.name)
			if value.Kind == jsonscan.Missing || d.dialect.isPlaceholder(value) || d.mayBeFiller(e, f, value) {
				d.warn("lost "+f.name, f.name, errLostValue)
				continue
			}
		}
		if err := d.appendField(f, value); err != nil {
			return err
		}
	}
	if e.isBootstrap && d.hadRows {
		for i, c := range d.target.Columns {
			if i != d.positionColumn && d.builder.Column(i).Len <= d.builder.Rows() {
				d.warn("null", c.Name, errMayBeNull)
			}
		}
	}
	if !newKey && !e.omitsNulls {
		return nil
	}
	for key, old := range row.before.Members() {
		switch f := d.field(key); {
		case !d.takes(f) || d.hasValue(f) || d.dialect.isPlaceholder(old) || d.mayBeFiller(e, f, old):
		case e.omitsNulls:
			d.builder.Column(f.column).AppendNulls(1)
		default:
			if err := d.appendField(f, old); err != nil {
				return err
			}
		}
	}
	return nil
}

// takes reports whether a field has a column to go to.
func (d *Decoder) takes(f *field) bool { return f.column >= 0 && f.column != d.positionColumn }

// hasValue reports whether the row being built has a value for a field.
func (d *Decoder) hasValue(f *field) bool { return d.builder.Column(f.column).Len > d.builder.Rows() }

func (d *Decoder) appendField(f *field, value jsonscan.Value) (err error) {
	switch dst := d.builder.Column(f.column); {
	case dst.Len > d.builder.Rows():
		err = errors.New("the row has this field twice")
	case value.Kind == jsonscan.Null:
		dst.AppendNulls(1)
	default:
		if value.Kind == jsonscan.Number && dst.Type.Kind == schema.String && d.options.Maker == Debezium && !d.isDeclared(f) {
			d.warn("count", f.name, errMayBeCount)
		}
		err = d.dialect.appendValue(dst, f, value)
	}
	if err != nil {
		return &fault.Row{Column: d.target.Columns[f.column].Name, Err: err}
	}
	return nil
}

func (d *Decoder) endRow(op change.Op) error {
	if err := d.appendBeside(); err != nil {
		return err
	}
	if d.order != nil {
		dst := d.builder.Column(d.positionColumn)
		err := d.at.appendTo(dst)
		if err == nil && d.options.Digested {
			if d.stated == nil {
				d.stated = column.New(dst.Type)
			}
			err = d.statedAt.appendTo(d.stated)
		}
		if err != nil {
			return &fault.Row{Column: d.target.Columns[d.positionColumn].Name, Err: err}
		}
	}
	d.builder.Column(target.Op).AppendBytes([]byte(op.String()))
	d.builder.EndRow(d.place.First)
	return nil
}

func (d *Decoder) field(key jsonscan.Value) *field {
	if f, ok := d.fields[string(key.Raw)]; ok {
		return f
	}
	f := &field{name: string(content(key))}
	f.column, f.parser.Options = d.target.Find(f.name), text.Options{Zone: d.options.Zone, Unit: d.options.Unit, RuledOut: text.Comma}
	f.parser.LeaveOut = d.target.LeaveOut(f.name, func(path string) { d.target.Warnings.LeftOut(d.place.File, path) })
	if f.column >= 0 {
		f.parser.Exact = d.target.Columns[f.column].Exact
	}
	if len(d.fields) < 2*limit.Columns {
		d.fields[string(key.Raw)] = f
	}
	return f
}
