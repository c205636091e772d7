package syntax

import (
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
)

// FileArgument is a part of a statement that may say which files DuckDB reads.
type FileArgument struct {
	Span
	Function string // the table function whose first argument it is, or else
	Table    string // the name that it gives where a table's stands
}

// Expression returns SQL for the argument's value.
func (a FileArgument) Expression() string {
	if a.Table != "" {
		return lex.QuoteString(a.Table)
	}
	return a.String()
}

// beforeTables are the keywords that a table's name may follow.
var beforeTables = []string{"from", "join", "using", "table", "describe", "desc", "summarize", "copy", "pivot", "unpivot", "pivot_wider", "pivot_longer"}

// FileArguments returns those of a whole statement, in order.
func (s Span) FileArguments() (found []FileArgument) {
	listsTables, tableNext := []bool{false}, false // the first, for each bracket that is open
	for i, t := range s {
		isTable, last := tableNext, len(listsTables)-1
		tableNext = false
		switch {
		case nesting(t) > 0:
			listsTables, tableNext = append(listsTables, false), isTable && t.Is("(")
		case nesting(t) < 0:
			listsTables = listsTables[:last]
		case t.Is(","):
			tableNext = listsTables[last]
		case t.Is(beforeTables...) && !s.Token(i-1).Is("distinct"):
			listsTables[last], tableNext = true, true
		case t.Is("select", "values", "set", "by"):
			listsTables[last] = false
		case t.IsName() && s.Token(i+1).Is("(") && readsFiles(Fold(t.Value())):
			p := parser{Cursor: lex.Cursor{Rest: s[i+2:]}}
			first := s[i+2:][:p.find(func(ahead int) bool { return p.Rest[ahead].Is(",") })]
			found = append(found, FileArgument{Span: first, Function: Fold(t.Value())})
		case isTable && t.Kind == lex.Encoded:
			found = append(found, FileArgument{Span: s[i : i+1]})
		case isTable:
			end, name := i+1, t.Value()
			for ; s.Token(end).Is(".") && s.Token(end+1).IsName(); end += 2 {
				name += "." + s[end+1].Value()
			}
			if strings.Contains(name, ".") { // DuckDB knows a file by its ending
				found = append(found, FileArgument{Span: s[i:end], Table: name})
			}
		}
	}
	return found
}

func readsFiles(function string) bool {
	return strings.HasPrefix(function, "read_") || strings.HasPrefix(function, "parquet_") ||
		function == "sniff_csv" || function == "query" || function == "query_table"
}

// Replace puts some SQL in the place of a span, and so changes every span that holds it.
func (s Span) Replace(text string) {
	s[0].Kind, s[0].Source, s[0].Before = lex.Encoded, text, " "
	clear(s[1:])
}
