package dialect

import "strings"

// escapePatterns gives each LIKE that names no escape PostgreSQL's, the backslash, where DuckDB has none. A pattern that is one
// string with no backslash is left as it is, since only then can a scan use it.
func escapePatterns(ts Tokens) Tokens {
	ends := map[int]bool{} // the last tokens of the patterns
	for i, t := range ts {
		if !t.Is("like", "ilike") || ts.At(i+1).Is("any", "all", "some") || !ts.At(i-1).endsOperand() && !ts.At(i-1).Is("not") {
			continue
		}
		end := operandEnd(ts, i+1)
		for ts.At(end).Is("|") && ts.At(end+1).Is("|") {
			end = operandEnd(ts, end+2)
		}
		plain := end == i+2 && ts.At(i+1).Kind == String && !strings.Contains(ts[i+1].Value(), `\`)
		if !plain && endsPattern(ts.At(end)) {
			ends[end-1] = true
		}
	}
	if len(ends) == 0 {
		return ts
	}
	out := make(Tokens, 0, len(ts)+len(ends))
	for i, t := range ts {
		if out = append(out, t); ends[i] {
			out = append(out, RawToken(`ESCAPE '\' `))
		}
	}
	return out
}

// endsOperand tells an operator from a field or an alias of the same name.
func (t Token) endsOperand() bool { return t.Kind != Symbol && !t.Is("as") || t.Is(")", "]") }

// endsPattern reports whether a token that follows some operands shows them to be the whole pattern, with no escape.
func endsPattern(t Token) bool {
	return t.Kind == End || t.Is(")", "]", "}", ",", "and", "or", "as", "is", "when", "then", "else", "end", "from", "where", "group", "having",
		"window", "qualify", "order", "asc", "desc", "nulls", "limit", "offset", "fetch", "union", "intersect", "except", "on",
		"join", "inner", "left", "right", "full", "cross", "natural")
}

// operandEnd returns the place after a constant, a name, a call, a bracket or a CASE, with any fields, subscripts and casts.
func operandEnd(ts Tokens, at int) int {
	const mostCaseTokens = 4096 // or many that never end would each be read to the end of the SQL
	for depth, last := 0, min(at+mostCaseTokens, len(ts)); at < last; at = ts.Closing(at) + 1 {
		if ts[at].Is("case") {
			depth++
		} else if ts[at].Is("end") {
			depth--
		}
		if depth <= 0 {
			break
		}
	}
	for at = ts.Closing(at) + 1; ; at = ts.Closing(at) + 1 {
		if ts.At(at).Is(".", "::") {
			at++
		} else if !ts.At(at).Is("(", "[", "varying") {
			return at
		}
	}
}
