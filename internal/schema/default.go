package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
)

// Default is the value that a column has wherever its group is live and no change has carried it. The zero value is NULL.
//
// A file that has the column holds the default in each upsert that touches its group and does not carry it. Reading a file
// that lacks the column gives the same. So a stored row is whole by itself, and statistics cover the default.
type Default struct {
	Set  bool   `cbor:"Set"`
	Text string `cbor:"Text"` // in a schema, as text.CheckDefault leaves it
}

const defaultKey = "tarn:default"

// DefaultOf returns the default that a field has been given.
func DefaultOf(f arrow.Field) (d Default) {
	d.Text, d.Set = f.Metadata.GetValue(defaultKey)
	return d
}

// On returns f with the default in place of any that it has.
func (d Default) On(f arrow.Field) arrow.Field {
	if d == DefaultOf(f) {
		return f
	}
	metadata := f.Metadata.ToMap()
	if delete(metadata, defaultKey); d.Set {
		metadata[defaultKey] = d.Text
	}
	f.Metadata = arrow.MetadataFrom(metadata)
	return f
}

// HasDefaults reports whether any column has a default.
func (s *Schema) HasDefaults() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Default.Set })
}

func (s *Schema) checkDefaults(Definition) error {
	for _, c := range s.Columns {
		if c.Default.Set && (s.IsKey(c.ID) || s.IsOrdering(c.ID)) {
			return fault.Invalidf("column %q cannot have a default, since every change must carry the key and its ordering column", c.Name)
		}
	}
	return nil
}

var (
	defaultWord = regexp.MustCompile(`(?i)\sdefault(\s|'|$)`)
	bareDefault = regexp.MustCompile(`(?i)^([-+.\d]\S*|true|false)$`)
)

// cutDefault parts "int32 default 7" into the type and the default.
func cutDefault(text string) (typeName string, _ Default, _ error) {
	for _, at := range defaultWord.FindAllStringIndex(text, -1) {
		before, value := text[:at[0]], strings.TrimSpace(text[at[0]+len(" default"):])
		switch typeName, rest := cutType(before + ",."); {
		case rest == "": // the word names a field, within brackets
			continue
		case strings.EqualFold(value, "null"):
			return typeName, Default{}, nil
		case bareDefault.MatchString(value):
			return typeName, Default{true, value}, nil
		case strings.HasPrefix(value, "'"):
			if kind, size := lex.Quoted(lex.String, value, false); kind != lex.Bad && size == len(value) {
				return typeName, Default{true, lex.Unquote(value)}, nil
			}
		}
		return "", Default{}, fault.Invalidf("a default is a number, true, false or text in single quotes, and %.60q is none of those", value)
	}
	return text, Default{}, nil
}
