package target

import (
	"maps"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// Column is one column of a table.
type Column struct {
	Name      string
	Type      schema.Type
	Key       bool
	Partition bool
	Exact     bool           // a key or ordering column, which refuses digits finer than a microsecond
	Untyped   bool           // the table lacks it, and it has had only NULLs. Type is string until a value shows better
	Default   schema.Default // of a column that the table lacks
}

// Field returns the field for a batch of c's values, given whether they are all NULL.
func (c Column) Field(allNull bool) arrow.Field {
	if c.Untyped && allNull {
		return schema.UntypedField(c.Name)
	}
	return c.Default.On(c.Type.Field(c.Name))
}

// Rules say what becomes of names that are not the table's columns.
type Rules struct {
	Evolve        bool   // a file may bring more columns, and wider types
	ExactTypes    bool   // new columns may be nested, uuid and time
	IgnoreUnknown bool   // a file's other columns are left out
	OpColumn      string // holds the ops, in place of change.OpField; it may be one of the table's columns too
	Reject        bool   // a bad record of text is set aside, and reading goes on
	Warnings      *Warnings
}

// Target is a table's columns. It is immutable.
type Target struct {
	Columns []Column
	Keyed   bool
	Rules

	// byName maps each spelling of a name to its column, or to Unknown where two columns share it.
	byName    [len(spellings)]map[string]int
	constants map[int]*column.Vector // of one row each
}

// What Find returns for a name that is not a column.
const (
	Unknown = -1 - iota
	Op      // change.OpField
	Ignored // change.CommitField
)

// spellings normalise a name, each more loosely than the one before.
var spellings = [...]func(string) string{
	func(name string) string { return name },
	func(name string) string { return strings.ToLower(Trim(name)) },
	func(name string) string {
		apart := func(r rune) bool { return unicode.IsSpace(r) || r == '_' || r == '-' }
		name = strings.ToLower(Trim(name))
		words := strings.Join(strings.FieldsFunc(name, apart), "_")
		if strings.HasPrefix(name, "_") { // _id is not id
			return "_" + words
		}
		return words
	},
}

// Trim takes white space and invisible marks off both ends of a name.
func Trim(name string) string {
	return strings.TrimFunc(name, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}

// New returns the target that has the given columns.
func New(columns []Column, r Rules) *Target {
	t := &Target{Columns: columns, Rules: r}
	for level, spell := range spellings {
		names := map[string]int{spell(change.OpField): Op, spell(change.CommitField): Ignored}
		for i, c := range columns {
			name := spell(c.Name)
			if _, taken := names[name]; taken {
				i = Unknown
			}
			names[name], t.Keyed = i, t.Keyed || c.Key
		}
		t.byName[level] = names
	}
	if found := t.Find(r.OpColumn); r.OpColumn != "" && found != Op {
		for level, spell := range spellings {
			t.byName[level][spell(change.OpField)] = Ignored
			if found < 0 {
				t.byName[level][spell(r.OpColumn)] = Op
			}
		}
	}
	return t
}

// Find returns the index of the column that a file means by a name, or Unknown, Op or Ignored. Failing an exact
// match it overlooks case and outer spaces, and then whether spaces, hyphens or underscores separate the words.
func (t *Target) Find(name string) int {
	for level, spell := range spellings {
		if i, ok := t.byName[level][spell(name)]; ok {
			return i
		}
	}
	return Unknown
}

// IsOp reports whether a file means OpColumn by a name.
func (t *Target) IsOp(name string) bool {
	return t.OpColumn != "" && t.Find(name) == t.Find(t.OpColumn)
}

// NoOp is the error for a file or a row that lacks OpColumn.
func (t *Target) NoOp() error {
	return fault.Invalidf("it lacks the column %q, which --op-column names", t.OpColumn)
}

// TypeOf returns the type of the column that a file means by a name, or the zero Type if there is none yet.
func (t *Target) TypeOf(name string) schema.Type {
	if i := t.Find(name); i >= 0 && !t.Columns[i].Untyped {
		return t.Columns[i].Type
	}
	return schema.Type{}
}

// Names returns the names of the columns.
func (t *Target) Names() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// NoColumn is the error for a name that Find does not know.
func (t *Target) NoColumn(name string) error {
	advice := adviceOnUnknown(name, t.Names())
	if t.Evolve || t.IgnoreUnknown {
		advice = fault.Suggest(name, t.Names())
	}
	return fault.Invalidf("the table has no column %.255q%s", name, advice)
}

// CanAdd reports whether evolving can give a table a column of some name.
func CanAdd(name string) bool {
	name = strings.Join(strings.Fields(Trim(name)), " ")
	return schema.CheckName("column", name) == nil && !schema.Reserved(name)
}

// LeaveOut returns the text.Parser.LeaveOut for a column, which is nil unless unknown fields are ignored. It gives note
// the path of each field once.
func (t *Target) LeaveOut(column string, note func(path string)) func([]byte) {
	if !t.IgnoreUnknown {
		return nil
	}
	noted := map[string]bool{}
	return func(path []byte) {
		if !noted[string(path)] && len(noted) < limit.Columns {
			noted[string(path)] = true
			note(column + string(path))
		}
	}
}

// WithConstant returns t with a value for the rows of a file that lacks a column.
func (t *Target) WithConstant(i int, value *column.Vector) *Target {
	with := *t
	with.constants = map[int]*column.Vector{}
	maps.Copy(with.constants, t.constants)
	with.constants[i] = value
	return &with
}

// Constant returns a vector that has a column's constant in each of some rows, or nil if the column has none.
func (t *Target) Constant(i, rows int) *column.Vector {
	value := t.constants[i]
	if value == nil {
		return nil
	}
	v := column.Get(value.Type)
	v.AppendRows(value, make([]int32, rows))
	return v
}

// MissingKey returns the name of a key column that has neither a constant nor one of the given names, or "".
func (t *Target) MissingKey(names []string) string {
	found := map[int]bool{}
	for _, name := range names {
		found[t.Find(name)] = true
	}
	for i, c := range t.Columns {
		if c.Key && !found[i] && t.constants[i] == nil {
			return c.Name
		}
	}
	return ""
}
