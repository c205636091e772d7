package infer

import (
	"bytes"
	"errors"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// kinds is the sorts of value that a column has shown.
type kinds uint16

const (
	boolean kinds = 1 << iota
	number
	notFinite // a word such as NaN, which is a number only among numbers
	infinite  // the one such word that can also be a date or time
	date
	local // a time with no zone
	zoned
	other
	nested

	floatWords = notFinite | infinite
)

// Profile summarises the cells of one column of one file.
type Profile struct {
	Name string

	options   text.Options
	known     schema.Type // that of the table's column, if it has one
	kinds     kinds
	hasCell   bool       // that is not NULL to a string column, if only an empty one
	marks     [2]numbers // as read with a decimal point, and with a decimal comma
	parsers   [2]text.Parser
	dates     target.CellParser
	scratch   []byte
	ambiguous []byte // the first number that the two marks read differently
	line      int64  // and its line

	contents *contents // of its nested values; nil unless those may get a nested type
}

var marks = [2]text.Conventions{text.Point, text.Comma}

// NewProfile returns the profile of no cells, for a column that t may have.
func NewProfile(name string, t *target.Target, o text.Options, nulls []string) *Profile {
	p := newProfile(name, t.TypeOf(name), o, nulls)
	if t.ExactTypes && p.known.Kind == 0 || p.known.IsNested() {
		p.contents = newContents(p.known, o, 0)
	}
	return p
}

func newProfile(name string, known schema.Type, o text.Options, nulls []string) *Profile {
	p := &Profile{Name: name, options: o, known: known}
	p.dates.Options, p.dates.Nulls = o, nulls
	for i, mark := range marks {
		p.parsers[i].RuledOut = text.Marks &^ mark
	}
	return p
}

// Add records cells of src. lineAt gives the number of the line that holds a position of src.
func (p *Profile) Add(src []byte, cells []target.Cell, lineAt func(int) int64) {
	for _, c := range cells {
		p.AddCell(src, c)
		if p.ambiguous != nil && p.line == 0 {
			p.line = lineAt(int(c.Start))
		}
	}
}

// AddCell records one cell of src.
func (p *Profile) AddCell(src []byte, c target.Cell) {
	p.hasCell = p.hasCell || !p.dates.IsNullString(src, c)
	switch {
	case c.Kind <= target.Null:
	case c.Kind == target.Nested || c.Kind == target.Lenient || p.known.IsNested():
		p.addNested(src, c)
	case p.kinds&other != 0:
	case c.Kind == target.Bool:
		p.kinds |= boolean
	default:
		value, err := c.Text(src, &p.scratch)
		if value = bytes.TrimSpace(value); err == nil && len(value) > 0 && !p.dates.SpellsNull(value) {
			p.kinds |= p.classify(value, c.Kind)
		}
	}
}

func (p *Profile) classify(value []byte, kind target.CellKind) kinds {
	// JSON has its own numbers and booleans, so a string that looks like one is meant as a string.
	isString := (kind == target.String || kind == target.Escaped) && p.known.Kind == 0
	if !isString && p.addNumber(value, kind == target.Number) {
		return number
	}
	if _, ok := text.NotFinite(value); ok {
		for i := range p.marks {
			p.marks[i].merge(numbers{traits: fractional, scale: noScale})
		}
		if kind == target.Number {
			return number
		}
		if text.ParseInfinity(value) != 0 {
			return infinite
		}
		return notFinite
	}
	for _, word := range [...]string{"true", "false", "yes", "no"} {
		if !isString && bytes.EqualFold(value, []byte(word)) {
			return boolean
		}
	}
	return p.classifyTime(value)
}

// addNumber reports whether value is a number under either mark. A JSON number always has a point.
func (p *Profile) addNumber(value []byte, isJSON bool) bool {
	pointOnly := p.marks[1].traits&^p.marks[0].traits&unreadable != 0
	if n, ok := describePlain(value); ok && p.known.Kind != schema.Float32 && (n.scale == 1 || isJSON || pointOnly) {
		p.marks[0].merge(n)
		p.marks[1].merge(n)
		return true
	}
	var read [2]numbers
	var spelled [2][]byte
	for i, mark := range marks {
		read[i].traits = unreadable
		switch {
		case isJSON && i > 0:
			read[i] = read[0]
		case isJSON || p.options.RuledOut&mark == 0 && p.marks[i].traits&unreadable == 0:
			spelled[i], _ = p.parsers[i].Number(value, schema.Of(schema.Float64))
			if spelled[i] != nil {
				read[i] = describe(spelled[i], p.known.Kind == schema.Float32)
			}
		}
	}
	if read[0].traits&read[1].traits&unreadable != 0 {
		return false
	}
	for i := range read {
		p.marks[i].merge(read[i])
		if isCode(value, read[i]) {
			p.marks[i].traits |= code
		}
	}
	if p.ambiguous == nil && spelled[0] != nil && spelled[1] != nil && !bytes.Equal(spelled[0], spelled[1]) {
		p.ambiguous = bytes.Clone(value)
	}
	return true
}

// isCode spots what can be read as a whole number but is more likely a phone number, a footnote or an IP address.
func isCode(value []byte, n numbers) bool {
	return n.traits&fractional == 0 && (value[0] == '+' || value[0] == '(' || value[len(value)-1] == '-' || bytes.Count(value, []byte(".")) == 3)
}

func (p *Profile) classifyTime(value []byte) kinds {
	if _, ok := text.PlainDate(value); ok {
		return date
	}
	if !p.looksLikeDate(value) {
		return other
	}
	m, err := p.dates.Moment(value, schema.Of(schema.Timestamp))
	var ambiguity *text.Ambiguity
	switch {
	case err != nil && (!errors.As(err, &ambiguity) || !ambiguity.Open), m.Finer:
		return other
	case m.Zoned:
		return zoned
	case m.Timed:
		return local
	default:
		return date
	}
}

// looksLikeDate is false of versions and part numbers such as 1.2.10 or 12345-01-02, which would parse as dates. If
// the user gave the order of dates, it accepts those too.
func (p *Profile) looksLikeDate(value []byte) bool {
	if p.options.RuledOut&text.Orders != 0 {
		return len(value) > 8 || bytes.ContainsAny(value, "-/.")
	}
	year, lettered := false, false
	for at, run := 0, 0; at <= len(value); at++ {
		if at < len(value) && value[at]-'0' <= 9 {
			run++
			continue
		}
		year, run = year || run == 4 || run > 4 && (value[0] == '+' || value[0] == '-'), 0
		lettered = lettered || at < len(value) && value[at] >= 'A'
	}
	return lettered || bytes.Contains(value, []byte("/")) || year && bytes.ContainsAny(value, "-.")
}

// Merge adds the profile of later cells of the same column.
func (p *Profile) Merge(q *Profile) {
	p.hasCell = p.hasCell || q.hasCell
	p.kinds, p.dates.RuledOut = p.kinds|q.kinds, p.dates.RuledOut|q.dates.RuledOut
	for i := range p.marks {
		p.marks[i].merge(q.marks[i])
	}
	p.contents = p.contents.merge(q.contents)
	if p.ambiguous == nil {
		p.ambiguous, p.line = q.ambiguous, q.line
	}
	if p.dates.RuledOut.Contradictory() {
		p.kinds |= other
	}
}

// Empty reports whether the column has had no value.
func (p *Profile) Empty() bool { return p.kinds == 0 }

// OnlyNulls reports whether the column has had not even an empty string.
func (p *Profile) OnlyNulls() bool { return !p.hasCell }

// RuledOut returns the decimal mark that the column's numbers contradict, if it is one of numbers.
func (p *Profile) RuledOut() (out text.Conventions) {
	for i, mark := range marks {
		if p.marks[i].traits&unreadable != 0 && p.kinds&^floatWords == number {
			out |= mark
		}
	}
	return out
}

// Ambiguous returns a number whose meaning decides the column's type and depends on a decimal mark that the column
// does not show, and its line. It returns nil if there is none.
func (p *Profile) Ambiguous() (value []byte, line int64) {
	if p.kinds&^floatWords != number || p.RuledOut() != 0 || p.known.Kind != 0 || p.marks[0].traits&p.marks[1].traits&code != 0 {
		return nil, 0
	}
	return p.ambiguous, p.line
}
