package infer

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Columns gathers what files show of their columns.
type Columns struct {
	// Known is the table that the files are for. It has no columns if there is none yet.
	Known *target.Target

	list   []*summary // the known columns, and then the others as they were met
	byName map[string]*summary
}

// summary is what all files show of one column.
type summary struct {
	name     string
	declared schema.Type // by files that have types
	initial  schema.Default
	kinds    kinds
	numbers  numbers
	contents *contents
	hasCell  bool // see Profile
}

// NewColumns returns what is known before any file is read.
func NewColumns(known *target.Target) *Columns {
	c := &Columns{Known: known, byName: map[string]*summary{}}
	for _, column := range known.Columns {
		c.list = append(c.list, &summary{name: column.Name})
	}
	return c
}

// find returns the summary for one of a file's names, or nil for a reserved name. Names that differ only in case are
// one column, unless both are among siblings, the names of the same file.
func (c *Columns) find(name string, siblings []string) *summary {
	switch i := c.Known.Find(name); {
	case i >= 0:
		return c.list[i]
	case i != target.Unknown:
		return nil
	}
	if name = target.Trim(name); strings.ContainsAny(name, "\t\r\n") { // a spreadsheet's header may wrap
		name = strings.Join(strings.Fields(name), " ")
	}
	if s := c.byName[name]; s != nil {
		return s
	}
	s, lower := &summary{name: name}, "\x00"+strings.ToLower(name)
	if same := c.byName[lower]; same != nil && !slices.Contains(siblings, same.name) {
		return same
	}
	c.list, c.byName[name], c.byName[lower] = append(c.list, s), s, s
	return s
}

// Declare records the columns of a file that states their types. The zero Type is that of a column of NULLs. A nested
// type is given as it is, and becomes json unless exact types are asked for.
func (c *Columns) Declare(names []string, types []schema.Type) {
	for i, name := range names {
		if s := c.find(name, names); s != nil {
			s.declared = common(s.declared, types[i])
		}
	}
}

// DeclareDefault records the default of a column, which counts if the table lacks that.
func (c *Columns) DeclareDefault(name string, d schema.Default) {
	if s := c.find(name, nil); s != nil {
		s.initial = d
	}
}

// Declared reports whether a file has stated the type of a column.
func (c *Columns) Declared(name string) bool {
	s := c.find(name, nil)
	return s != nil && s.declared.Kind != 0
}

// Add records the columns of a file of text. Numbers that leave the decimal mark open are read with a point.
func (c *Columns) Add(profiles []*Profile) {
	names := make([]string, len(profiles))
	for i, p := range profiles {
		names[i] = p.Name
	}
	for _, p := range profiles {
		s := c.find(p.Name, names)
		if s == nil {
			continue
		}
		s.kinds, s.hasCell = s.kinds|p.kinds, s.hasCell || p.hasCell
		s.contents = s.contents.merge(p.contents)
		read := p.marks[0]
		if p.RuledOut()&text.Point != 0 {
			read = p.marks[1]
		} else if p.RuledOut() == 0 { // 1.234 may be a whole number, and is no reason to convert a column
			read.fraction = min(read.fraction, p.marks[1].fraction)
		}
		s.numbers.merge(read)
	}
}

// Target returns the known table, with its columns widened and the others added. It is Known itself if nothing changes.
func (c *Columns) Target() (*target.Target, error) {
	if len(c.list) > limit.Columns {
		return nil, fault.Invalidf("the input has %d columns, over the limit of %d", len(c.list), limit.Columns)
	}
	columns := slices.Clone(c.Known.Columns)
	var untyped, guessed []string
	nesting := nestedTyper{Rules: c.Known.Rules}
	for i, s := range c.list {
		if i >= len(c.Known.Columns) {
			if err := schema.CheckName("column", s.name); err != nil {
				return nil, err
			} else if schema.Reserved(s.name) {
				return nil, fault.Invalidf("the name %q is reserved; rename that column", s.name)
			}
			columns = append(columns, target.Column{Name: s.name, Type: schema.Of(schema.String), Untyped: true})
		}
		if column := &columns[i]; column.Untyped {
			switch t := nesting.newColumn(s); {
			case t.Kind != 0:
				column.Type, column.Default, column.Untyped = t, s.initial, false
			case c.Known.Evolve && !s.hasCell:
				untyped = append(untyped, s.name)
			default:
				column.Untyped, guessed = false, append(guessed, s.name)
			}
			continue
		}
		if columns[i].Type.IsNested() {
			var err error
			if columns[i].Type, err = nesting.evolveColumn(s, columns[i].Type); err != nil {
				return nil, err
			}
			continue
		}
		columns[i].Type = s.numbers.widen(columns[i].Type)
		if columns[i].Type.WidensTo(s.declared) {
			columns[i].Type = s.declared
		} else if !columns[i].Key && !columns[i].Partition { // the writer converts the column if the values need that
			columns[i].Type, _ = s.numbers.convert(columns[i].Type).EvolvedFor(s.declared)
		}
	}
	c.Known.Warnings.OfColumns("", "a column that has had only NULLs is not added until it has a value", untyped...)
	c.Known.Warnings.OfColumns("", "a column that has had no value becomes a string; for another type, use tarn alter --drop and --add", guessed...)
	nesting.warn()
	if slices.Equal(columns, c.Known.Columns) {
		return c.Known, nil
	}
	return target.New(columns, c.Known.Rules), nil
}

// inferred returns the type for the values of text, or the zero Type if there were none.
func (s *summary) inferred() schema.Type {
	switch k := s.kinds; {
	case k == 0:
		return schema.Type{}
	case k&nested != 0:
		return schema.Of(schema.JSON)
	case k == boolean:
		return schema.Of(schema.Bool)
	case k&^floatWords == number:
		return s.numbers.best()
	case k&^infinite == date:
		return schema.Of(schema.Date)
	case k&^(infinite|date) == local:
		return schema.Of(schema.Timestamp)
	case k&^infinite == zoned:
		return schema.Of(schema.TimestampTZ)
	default:
		return schema.Of(schema.String)
	}
}

// common returns a type that holds the values of both a and b, either of which may be the zero Type.
func common(a, b schema.Type) schema.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case b.IsNested() && a != b && a.Kind != 0:
		return commonNested(a, b)
	case a == b, a.Kind == 0, a.WidensTo(b), b.Kind == schema.JSON, a.Kind == schema.Date && b.Kind == schema.Timestamp:
		return b
	case a.Kind == schema.JSON:
		return a
	case (a.Kind == schema.Int32 || a.Kind == schema.Int64) && b.IsFloat():
		return schema.Of(schema.Float64)
	case (a.Kind == schema.Int32 || a.Kind == schema.Int64 || a.Kind == schema.Decimal) && b.Kind == schema.Decimal:
		whole, scale := max(a.Precision-a.Scale, b.Precision-b.Scale), max(a.Scale, b.Scale)
		if a.Kind != schema.Decimal {
			whole = max(whole, 19)
		}
		return schema.Type{Kind: schema.Decimal, Precision: min(whole+scale, schema.MaxPrecision), Scale: scale}
	default:
		return schema.Of(schema.String)
	}
}
