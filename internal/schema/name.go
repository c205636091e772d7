package schema

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/limit"
)

// reservedNames are the fields that package change gives a meaning in a batch.
var reservedNames = [...]string{"_op", "_commit", "_carried"}

// CheckName refuses a name that could not be shown or typed. What it names (a "table", a "tag") goes in the error.
func CheckName(what, name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fault.Invalidf("a %s needs a name", what)
	case len(name) > limit.NameBytes:
		return fault.Invalidf("the %s name %.40q… has %d bytes; the limit is %d", what, name, len(name), limit.NameBytes)
	case !utf8.ValidString(name):
		return fault.Invalidf("the %s name %q is not UTF-8", what, name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fault.Invalidf("the %s name %q holds a control character", what, name)
	}
	return nil
}

// Reserved reports whether batches use a name for something other than a column.
func Reserved(name string) bool {
	return slices.ContainsFunc(reservedNames[:], func(reserved string) bool { return strings.EqualFold(name, reserved) })
}

// checkFree refuses a name that a new or renamed column cannot take.
func (s *Schema) checkFree(name string) error {
	if err := CheckName("column", name); err != nil {
		return err
	}
	if Reserved(name) {
		return fault.Invalidf("the column name %q is reserved for batches of changes; choose another", name)
	}
	for i := range s.Columns {
		if s.Columns[i].Name == name {
			return fault.Invalidf("there is already a column %q", name)
		}
	}
	return nil
}

// Find returns the visible column that a token names. As in SQL, a bare name may differ in case, if only one column
// then fits.
func Find(s *Schema, name lex.Token) (found *Column, ok bool) {
	exact, similar := name.Value(), 0
	for i := range s.Columns {
		switch c := &s.Columns[i]; {
		case c.Hidden:
		case c.Name == exact:
			return c, true
		case name.Is(c.Name):
			found = c
			similar++
		}
	}
	return found, similar == 1
}
