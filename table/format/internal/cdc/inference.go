package cdc

import (
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// inference gathers what messages show of their columns: the types that they declare, or else their values.
type inference struct {
	known  *target.Target
	byName map[string]*fieldTypes
	fields []*fieldTypes
}

// fieldTypes is what the messages have shown of one field.
type fieldTypes struct {
	declared []schema.Type  // more than one if the source changed it
	initial  schema.Default // as the first message that declares it has it
	values   *infer.Profile

	hasBool, hasNumber bool // among the values, whose profile is not given the booleans
}

func newInference(known *target.Target) *inference {
	return &inference{known: known, byName: map[string]*fieldTypes{}}
}

// add records the fields of the event that p has just read.
func (s *inference) add(p *parser, e *event) {
	for _, row := range e.rows {
		image, had := row.after, len(s.fields)
		if e.action == remove {
			image = row.before
		}
		for key, value := range image.Members() {
			if name := content(key); !e.flattened || !oneOf(name, deletedField, opField) {
				c := s.column(name)
				first := c != nil && len(c.declared) == 0
				c.add(p.dialect, value, s.known.ExactTypes)
				if d, ok := p.dialect.(*debezium); ok && first && len(c.declared) > 0 && s.known.Evolve && s.known.TypeOf(c.values.Name).Kind == 0 {
					c.initial = d.defaultOf(c.values.Name, c.declared[0], s.known.Warnings)
				}
			}
		}
		if len(s.fields) > had && e.action != remove && p.options.Maker != Maxwell { // whose rows may lack their NULLs
			s.warnOfRename(p, image, had)
		}
	}
}

// add records a value. A nil c takes nothing.
func (c *fieldTypes) add(d dialect, v jsonscan.Value, exactTypes bool) {
	if c == nil {
		return
	}
	switch t, ok := d.declared(c.values.Name, exactTypes); {
	case ok && !slices.Contains(c.declared, t):
		c.declared = append(c.declared, t)
	case ok || d.isPlaceholder(v):
	case v.Kind == jsonscan.Bool:
		c.hasBool = true
	default:
		c.hasNumber = c.hasNumber || v.Kind == jsonscan.Number
		c.values.AddCell(v.Raw, target.CellOf(v))
	}
}

// warnOfRename warns if a row that brings a new column lacks one of the table's, which is all that shows of a rename
// where the messages have no DDL. The row's new fields are those from s.fields[had] on.
func (s *inference) warnOfRename(p *parser, row jsonscan.Value, had int) {
	o := p.options
	added := slices.IndexFunc(s.fields[had:], func(c *fieldTypes) bool { return s.known.Find(c.values.Name) == target.Unknown })
	if added < 0 || o.Warn == nil || p.warnedOfRename {
		return
	}
	present := map[int]bool{s.known.Find(o.PositionColumn): true}
	for key := range row.Members() {
		present[s.known.Find(string(content(key)))] = true
	}
	for i, c := range s.known.Columns {
		if !present[i] && !c.Untyped {
			p.warnedOfRename = true
			o.Warn(fmt.Sprintf("the messages gain the column %q and lack %q; if the source renamed it, the earlier rows' values stay under the old name",
				s.fields[had+added].values.Name, c.Name))
			return
		}
	}
}

// column returns nil once there are more columns than a table takes, and for a name whose message will be set aside.
func (s *inference) column(name []byte) *fieldTypes {
	c := s.byName[string(name)]
	if c == nil && len(s.fields) <= limit.Columns && (!s.known.Reject || target.CanAdd(string(name))) {
		c = &fieldTypes{values: infer.NewProfile(string(name), s.known, text.Options{RuledOut: text.Comma}, nil)}
		s.byName[c.values.Name], s.fields = c, append(s.fields, c)
	}
	return c
}

// addTo adds the columns in the order in which they came. Unless complete says that all messages have been seen, it
// leaves out the fields that have had only NULLs.
func (s *inference) addTo(columns *infer.Columns, o Options, complete bool) {
	for _, c := range s.fields {
		// A field that comes both as booleans and as integers is an integer.
		isInteger := slices.Contains(c.declared, schema.Of(schema.Int32))
		for _, t := range c.declared {
			if t.Kind != schema.Bool || !isInteger {
				columns.Declare([]string{c.values.Name}, []schema.Type{t})
			}
		}
		if c.initial.Set && len(c.declared) == 1 {
			columns.DeclareDefault(c.values.Name, c.initial)
		}
		if c.hasBool && !c.hasNumber {
			boolean := jsonscan.Value{Raw: []byte("true"), Kind: jsonscan.Bool}
			c.values.AddCell(boolean.Raw, target.CellOf(boolean))
		}
		if complete || !c.values.OnlyNulls() {
			columns.Add([]*infer.Profile{c.values})
		}
	}
	if name := o.PositionColumn; name != "" && s.known.Find(name) == target.Unknown {
		columns.Declare([]string{name}, []schema.Type{{Kind: schema.Decimal, Precision: schema.MaxPrecision}})
	}
}

// columns returns the known columns, and what the messages so far add to them.
func (s *inference) columns(o Options) *infer.Columns {
	columns := infer.NewColumns(s.known)
	s.addTo(columns, o, false)
	return columns
}

// Evolve gives d's table the columns and wider types that some messages need. It must see every message before
// Decode does.
func (d *Decoder) Evolve(messages ...jsonscan.Value) error {
	s, table := newInference(d.target), d.table
	for _, message := range messages {
		e, err := d.read(message)
		if err != nil && !d.target.Reject { // Decode will report it
			break
		} else if err == nil && e.action.hasRows() {
			s.add(d.parser, e)
		}
	}
	d.table = table
	return d.evolve(s.columns(d.options))
}

func (d *Decoder) evolve(columns *infer.Columns) error {
	t, err := columns.Target()
	if err != nil || t == d.target {
		return err
	}
	d.target = t
	for _, f := range d.fields {
		f.column = t.Find(f.name)
	}
	return d.builder.Evolve(t)
}
