package schema

import (
	"strings"
	"unicode"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/limit"
)

var nestedKinds = map[string]Kind{"list": List, "array": List, "struct": Struct, "map": Map}

var nestedExamples = map[Kind]string{List: "list<string>", Struct: "struct<name string, age int32>", Map: "map<string,int64>"}

// parseWithin is ParseType for a type inside so many others. Beside tarn's spellings it reads DuckDB's: T[],
// STRUCT(a T) and MAP(K, V).
func parseWithin(text string, depth int) (Type, error) {
	if depth > limit.TypeDepth {
		return Type{}, errTooDeep
	}
	text = strings.TrimSpace(text)
	if rest, closed := strings.CutSuffix(text, "]"); closed {
		rest, opened := strings.CutSuffix(strings.TrimSpace(rest), "[")
		if !opened {
			return Type{}, fault.Invalidf("%.60q is no type; a list has no fixed length, so write list<T> or T[]", text)
		}
		element, err := parseWithin(rest, depth+1)
		if err != nil {
			return Type{}, err
		}
		return ListOf(element)
	}
	word := text[:lex.Prefix(text, isBare)]
	kind, nested := nestedKinds[strings.ToLower(word)]
	if !nested {
		return parseFlat(text)
	}
	var fields []Field
	inner := strings.TrimSpace(text[len(word):])
	if last := len(inner) - 1; last > 0 && (inner[0] == '<' && inner[last] == '>' || inner[0] == '(' && inner[last] == ')') {
		for rest := inner[1:last]; strings.TrimSpace(rest) != ""; {
			f, after, err := cutField(rest, kind == Struct, depth+1)
			if err != nil {
				return Type{}, err
			}
			fields, rest = append(fields, f), after
		}
	}
	switch {
	case kind == List && len(fields) == 1:
		return ListOf(fields[0].Type)
	case kind == Map && len(fields) == 2:
		return MapOf(fields[0].Type, fields[1].Type)
	case kind == Struct && len(fields) > 0:
		return StructOf(fields)
	}
	return Type{}, fault.Invalidf("%.60q is no type; write one such as %s", text, nestedExamples[kind])
}

// cutField takes a type, and if named a name before it, from the start of a list of them.
func cutField(text string, named bool, depth int) (f Field, rest string, err error) {
	if named {
		if f.Name, text, err = cutName("field", text, func(r rune) bool { return r == ':' || unicode.IsSpace(r) }); err != nil {
			return f, "", err
		}
		text = strings.TrimPrefix(strings.TrimSpace(text), ":")
	}
	if text, rest = cutType(text); text == "" && named {
		return f, "", fault.Invalidf("field %q has no type; write a name and a type, as in %s", f.Name, nestedExamples[Struct])
	}
	if f.Type, err = parseWithin(text, depth); err != nil && named && err != errTooDeep { //nolint:errorlint // it is never wrapped
		err = fault.Invalidf("field %q: %w", f.Name, err)
	}
	return f, rest, err
}

func isBare(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// QuoteField returns a field's name as a type or a path has it: in quotes, unless it is one plain word.
func QuoteField(name string) string {
	if name != "" && lex.Prefix(name, isBare) == len(name) {
		return name
	}
	return lex.QuoteName(name)
}

func (n *nesting) text() string {
	switch fields := n.fields; n.kind {
	case List:
		return "list<" + fields[0].Type.String() + ">"
	case Map:
		return "map<" + fields[0].Type.String() + "," + fields[1].Type.String() + ">"
	}
	parts := make([]string, len(n.fields))
	for i, f := range n.fields {
		parts[i] = QuoteField(f.Name) + " " + f.Type.String()
	}
	return "struct<" + strings.Join(parts, ", ") + ">"
}
