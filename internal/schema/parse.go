package schema

import (
	"strings"
	"unicode"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/limit"
)

// ParseColumns reads names and types, such as `id int64, "unit price" decimal(9,2) default 0`. In a quoted name
// or default, a quote is written twice. The defaults are yet to be checked against their types.
func ParseColumns(text string) ([]Column, error) {
	var columns []Column
	for rest := text; strings.TrimSpace(rest) != ""; {
		if len(columns) == limit.Columns {
			return nil, fault.Invalidf("a table can have at most %d columns", limit.Columns)
		}
		name, after, err := cutName("column", rest, unicode.IsSpace)
		if err != nil {
			return nil, err
		}
		var typeName string
		if typeName, rest = cutType(after); typeName == "" {
			return nil, fault.Invalidf("column %q has no type; write a name and a type, as in 'id int64, name string'", name)
		}
		c := Column{Name: name}
		if typeName, c.Default, err = cutDefault(typeName); err == nil {
			c.Type, err = ParseType(typeName)
		}
		if err != nil {
			return nil, fault.Invalidf("column %q: %w", name, err)
		}
		columns = append(columns, c)
	}
	if len(columns) == 0 {
		return nil, fault.Invalidf("there are no columns; write names and types, as in 'id int64, name string'")
	}
	return columns, nil
}

// ParseNames reads names separated by commas, quoted as for ParseColumns. Blank text has none.
func ParseNames(text string) ([]string, error) {
	var names []string
	for rest := text; strings.TrimSpace(rest) != ""; {
		name, after, err := cutName("column", rest, func(rune) bool { return false })
		if err != nil {
			return nil, err
		}
		var surplus string
		if surplus, rest, _ = strings.Cut(after, ","); strings.TrimSpace(surplus) != "" {
			return nil, fault.Invalidf("expected a comma after %q, not %q", name, surplus)
		}
		names = append(names, name)
	}
	return names, nil
}

// cutName takes one name from the start of text. Unless it is quoted, it ends at a comma or where ends says. A path
// that has quotes around some of its names is kept as it is written.
func cutName(what, text string, ends func(rune) bool) (name, rest string, err error) {
	text = strings.TrimSpace(text)
	if end := quotedPathSize(text, ends); end > 0 && what == "column" {
		return text[:end], text[end:], nil
	}
	if strings.HasPrefix(text, `"`) {
		kind, size := lex.Quoted(lex.Name, text, false)
		if kind == lex.Bad {
			return "", "", fault.Invalidf("the name that starts %.40q has no closing quote", text)
		}
		name = lex.Unquote(text[:size])
		return name, text[size:], CheckName(what, name)
	}
	end := lex.Prefix(text, func(r rune) bool { return r != ',' && !ends(r) })
	name = strings.TrimSpace(text[:end])
	return name, text[end:], CheckName(what, name)
}

// quotedPathSize returns the size of a path such as who."first name" that starts a text, or 0 if none does.
func quotedPathSize(text string, ends func(rune) bool) (end int) {
	for steps, quoted := 1, false; ; steps, end = steps+1, end+1 {
		size := lex.Prefix(text[end:], func(r rune) bool { return r != ',' && r != '.' && !ends(r) })
		if strings.HasPrefix(text[end:], `"`) {
			var kind lex.Kind
			if kind, size = lex.Quoted(lex.Name, text[end:], false); kind == lex.Bad {
				return 0
			}
			quoted = true
		}
		if end += size; strings.HasPrefix(text[end:], ".") {
			continue
		}
		if quoted && steps > 1 {
			return end
		}
		return 0
	}
}

// cutType cuts text at the first comma outside brackets and quotes.
func cutType(text string) (typeName, rest string) {
	depth, quote := 0, rune(0)
	for i, r := range text {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case r == '(' || r == '<':
			depth++
		case r == ')' || r == '>':
			depth--
		case r == ',' && depth <= 0:
			return strings.TrimSpace(text[:i]), text[i+1:]
		}
	}
	return strings.TrimSpace(text), ""
}

// Quote returns a name as ParseColumns and ParseNames read it, in quotes only where it needs them.
func Quote(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r == '"' || r == ',' || unicode.IsSpace(r) }) {
		return name
	}
	return lex.QuoteName(name)
}
