package catalog

import (
	"slices"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
)

// showNames changes the items of a SELECT without FROM that are only asked for to be shown: user is the session's and no
// column, and a regclass gives its name.
func showNames(statement dialect.Tokens) dialect.Tokens {
	if !statement[0].Is("select") || statement.Find("from") < len(statement) {
		return statement
	}
	out := statement[:1:1]
	for rest := statement[1:]; len(rest) > 0; {
		n := rest.Find(",", "as")
		switch item := rest[:n]; {
		case n == 1 && item[0].Is("user") && !out[len(out)-1].Is("as"):
			out = append(out, dialect.Token{Kind: dialect.Word, Text: "current_user", Before: " "})
		case n == 3 && item[2].Is(regTypes...) && item[1].Is("::"):
			out = append(append(out, item.Enclosed()...), item[1:]...)
		case item.At(0).Is("to_regclass", "to_regtype") && item.Closing(1) == n-1:
			out = append(append(out, item...), dialect.Token{Kind: dialect.Symbol, Text: "::"}, dialect.Token{Kind: dialect.Word, Text: item[0].Text[len("to_"):]})
		default:
			out = append(out, item...)
		}
		end := min(n+1, len(rest))
		out, rest = append(out, rest[n:end]...), rest[end:]
	}
	return out
}

// isFromItem reports whether the token at a place starts an item of a FROM clause.
func isFromItem(ts dialect.Tokens, at int) bool {
	if !ts.At(at-1).Is(",", "from", "join") {
		return false
	}
	const farthest = 1000
	for start := at; at > max(0, start-farthest); {
		switch t := ts[at-1]; {
		case t.Is("select"):
			return ts[at:start].Find("from") < start-at
		case t.Is("(", "[", "{", "by", "where", "distinct"):
			return false
		}
		at = ts.Opening(at - 1)
	}
	return false
}

func startsAlias(t dialect.Token) bool {
	return t.IsName() && !t.Is("where", "join", "inner", "left", "right", "full", "cross", "natural", "on", "using", "group", "order",
		"having", "limit", "offset", "fetch", "union", "except", "intersect", "window")
}

// operandStart returns where the expression starts that ends some tokens, and that a :: after them would cast.
func operandStart(ts dialect.Tokens) int {
	at := ts.Opening(len(ts) - 1)
	for {
		switch t, before := ts.At(at), ts.At(at-1); {
		case before.Is(".", "::") && at >= 2:
			at = ts.Opening(at - 2)
		case t.Is("[") && (before.IsName() || before.Is(")", "]")):
			at = ts.Opening(at - 1)
		case t.Is("(") && t.Before == "" && before.IsName() && !before.Is("select", "where", "and", "or", "on", "in"):
			at--
		default:
			return max(at, 0)
		}
	}
}

// asTable returns a FROM item for the value of a call that lies between two places, and the place where that item ends. Its one
// column has the name of its alias.
func asTable(call, ts dialect.Tokens, start, end int) (dialect.Tokens, int) {
	alias := ts[start]
	if startsAlias(ts.At(end + 1)) {
		if end++; ts[end].Is("as") {
			end++
		}
		alias = ts.At(end)
	}
	name := dialect.QuoteName(alias.Value())
	return slices.Concat(dialect.Tokens{dialect.RawToken("(SELECT")}, call, dialect.Tokens{dialect.RawToken(") AS " + name + "(" + name + ")")}), end
}
