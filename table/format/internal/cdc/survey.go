package cdc

import (
	"slices"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/grid"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// survey gathers what messages show of their columns: the types that they declare, or else their values.
type survey struct {
	known    *target.Target
	byName   map[string]*surveyed
	surveyed []*surveyed
}

type surveyed struct {
	declared []schema.Type // more than one if the source changed it
	values   *infer.Profile
}

func newSurvey(known *target.Target) *survey {
	return &survey{known: known, byName: map[string]*surveyed{}}
}

// look takes in the event that d has just read.
func (s *survey) look(d dialect, e *event) {
	for _, row := range e.rows {
		image := row.after
		if e.action == remove {
			image = row.before
		}
		for key, value := range image.Members() {
			c := s.column(name(key))
			if c == nil {
				continue
			}
			if t, ok := d.declared(c.values.Name); ok && !slices.Contains(c.declared, t) {
				c.declared = append(c.declared, t)
			} else if !ok && !d.withheld(value) {
				c.values.AddCell(value.Raw, grid.CellOf(value))
			}
		}
	}
}

// column returns nil once there are more columns than a table takes.
func (s *survey) column(name []byte) *surveyed {
	c := s.byName[string(name)]
	if c == nil && len(s.surveyed) <= limit.Columns {
		var t schema.Type
		if i := s.known.Find(string(name)); i >= 0 {
			t = s.known.Columns[i].Type
		}
		c = &surveyed{values: infer.NewProfile(string(name), t, text.Options{RuledOut: text.Comma}, nil)}
		s.byName[c.values.Name], s.surveyed = c, append(s.surveyed, c)
	}
	return c
}

// addTo adds the columns in the order in which they came. Unless the survey is of all messages, it leaves out those
// of which nothing is known yet.
func (s *survey) addTo(columns *infer.Columns, o Options, complete bool) {
	for _, c := range s.surveyed {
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
func (s *survey) columns(o Options) *infer.Columns {
	columns := infer.NewColumns(s.known)
	s.addTo(columns, o, false)
	return columns
}

// Evolve gives d's table the columns and wider types that some messages need. It must see every message before
// Decode does.
func (d *Decoder) Evolve(messages ...jsonscan.Value) error {
	s, table := newSurvey(d.target), d.table
	for _, message := range messages {
		e, err := d.read(message)
		if err != nil { // Decode reports it in its turn
			break
		} else if e.action != nothing {
			s.look(d.dialect, e)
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
