package dialect

import (
	"slices"
	"strings"
)

// Verb returns the word that says what a statement does, which is its first after any WITH clause.
func Verb(ts Tokens) Token {
	if !ts.At(0).Is("with") {
		return ts.At(0)
	}
	for at := 1; at < len(ts); at = ts.Closing(at) + 1 {
		if ts[at-1].Is(")") && !ts[at].Is("as", "using", ",") {
			return ts[at]
		}
	}
	return Token{}
}

// The verbs of the statements that take a WITH clause and parameters.
var (
	queryVerbs  = []string{"select", "values", "table", "from", "("}
	changeVerbs = []string{"insert", "update", "delete", "merge"}
)

// IsQueryOrChange reports whether a statement reads or changes rows, and defines nothing.
func IsQueryOrChange(ts Tokens) bool {
	return Verb(ts).Is(queryVerbs...) || Verb(ts).Is(changeVerbs...)
}

// Writes reports whether a statement changes the lake, and whether its verb is one that tells.
func Writes(ts Tokens) (writes, known bool) {
	verb := Verb(ts)
	writes = verb.Is(changeVerbs...) || verb.Is("truncate", "create", "alter", "drop")
	return writes, writes || verb.Is(queryVerbs...) ||
		verb.Is("explain", "describe", "desc", "show", "summarize", "pivot", "unpivot", "pivot_wider", "pivot_longer")
}

// ColumnNames returns what PostgreSQL calls each column of a query. A name is empty where DuckDB's is the same. It returns nil if
// it cannot tell the columns.
func ColumnNames(query Tokens) (names []string) {
	start := query.Find("select")
	if start == len(query) || !query[0].Is("select", "with") {
		return nil
	}
	items := query[start+1:]
	if items.At(0).Is("distinct", "all") {
		if items = items[1:]; items.At(0).Is("on") {
			items = items[min(items.Closing(1)+1, len(items)):]
		}
	}
	end := items.Find("from", "where", "group", "having", "order", "limit", "offset", "union", "intersect", "except", "window", "qualify")
	if items.At(end - 1).Is("distinct") { // IS DISTINCT FROM
		return nil
	}
	for _, item := range items[:end].List() {
		if slices.ContainsFunc(item, func(t Token) bool { return t.Is("columns") }) || item.At(len(item)-1).Is("*") || item.At(0).Is("*") {
			return nil
		}
		names = append(names, columnName(item))
	}
	return names
}

func columnName(item Tokens) string {
	const unnamed = "?column?"
	last := item.At(len(item) - 1)
	if cast := item.Find("::"); cast+2 == len(item) && cast > 0 {
		if name := columnName(item[:cast]); name == unnamed {
			name, _, _ = strings.Cut(Fold(last.Value()), "(")
			return strings.Replace(name, "decimal", "numeric", 1)
		} else if name != "" {
			return name
		}
		return item[cast-1].Value()
	}
	switch first := item.At(0); {
	case len(item) == 1 && first.Is("true", "false", "null"):
		return unnamed
	case len(item) == 1 && first.Is("current_user", "session_user", "current_role", "current_schema", "current_catalog"):
		return first.Value()
	case first.Is("case") && last.Is("end"):
		return "case"
	case last.IsName() || len(item) == 1 && last.Kind == Raw || item.Find(":") < len(item): // a column, or an alias
		return ""
	case first.IsName() && item.At(1).Is("(") && !first.Is("cast", "not"):
		if after := item.At(item.Closing(1) + 1); after.Kind == End || after.Is("over", "filter", "within", "::") {
			return first.Value()
		}
	}
	return unnamed
}
