package cdc

import (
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
	declared []schema.Type // more than one if the source changed it
	values   *infer.Profile
}

func newInference(known *target.Target) *inference {
	return &inference{known: known, byName: map[string]*fieldTypes{}}
}

// add records the fields of the event that d has just read.
func (s *inference) add(d dialect, e *event) {
	for _, row := range e.rows {
		image := row.after
		if e.action == remove {
			image = row.before
		}
		for key, value := range image.Members() {
			c := s.column(content(key))
			if c == nil {
				continue
			}
			if t, ok := d.declared(c.values.Name); ok && !slices.Contains(c.declared, t) {
				c.declared = append(c.declared, t)
			} else if !ok && !d.isPlaceholder(value) {
				c.values.AddCell(value.Raw, target.CellOf(value))
			}
		}
	}
}

// column returns nil once there are more columns than a table takes.
func (s *inference) column(name []byte) *fieldTypes {
	c := s.byName[string(name)]
	if c == nil && len(s.fields) <= limit.Columns {
		var t schema.Type
		if i := s.known.Find(string(name)); i >= 0 {
			t = s.known.Columns[i].Type
		}
		c = &fieldTypes{values: infer.NewProfile(string(name), t, text.Options{RuledOut: text.Comma}, nil)}
		s.byName[c.values.Name], s.fields = c, append(s.fields, c)
	}
	return c
}

// addTo adds the columns in the order in which they came. Unless complete says that all messages have been seen, it
// leaves out the fields that have had only NULLs.
func (s *inference) addTo(columns *infer.Columns, o Options, complete bool) {
	for _, c := range s.fields {
		for _, t := range c.declared {
			columns.Declare([]string{c.values.Name}, []schema.Type{t})
		}
		if complete || !c.values.Empty() {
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
		if err != nil { // Decode will report it
			break
		} else if e.action != nothing {
			s.add(d.dialect, e)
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
