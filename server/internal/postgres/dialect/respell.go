package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// typeNames has DuckDB's names for the types that it knows by no name of PostgreSQL's.
var typeNames = map[string]string{
	"jsonb": "JSON", "name": "VARCHAR", "regproc": "VARCHAR", "regprocedure": "VARCHAR", "regrole": "VARCHAR", "xid": "BIGINT",
	"int2vector": "INTEGER[]", "oidvector": "BIGINT[]", "unknown": "VARCHAR",
}

// Respell changes, in place, what PostgreSQL writes in one way and DuckDB in another: it drops the schemas public and
// pg_catalog, OPERATOR(…) and the collations that mean bytes, renames types, and gives LIKE its backslash. The name of a table in public that starts
// like one of the catalog's becomes Raw, so that it stays the lake's.
func Respell(ts Tokens, database string) Tokens {
	tableIsPublic := false
	for i, t := range ts {
		tableIsPublic = tableIsPublic || t.Names("public") && ts.At(i-1).Is("from", "join", "update", "into") && !ts.At(i+1).Is(".")
	}
	isSchema := func(i int) bool {
		t := ts.At(i)
		return ts.At(i+1).Is(".") && (t.Names("public") && !tableIsPublic || t.Names("pg_catalog"))
	}
	definitions := 0 // the tokens before this place may define columns
	if ts.At(0).Is("create", "alter") {
		definitions = ts.Find("as")
	}
	out := ts[:0]
	for i := 0; i < len(ts); i++ {
		t, previous := ts[i], out.At(len(out)-1)
		switch {
		case previous.Is("."):
		case ts.At(i+1).Is(".") && t.Names(database) && (isSchema(i+2) || ts.At(i+2).Names("information_schema")), isSchema(i) && ts.At(i+2).IsName():
			if next := ts[i+2].Value(); t.Names("public") && len(next) > 3 && next[:3] == "pg_" {
				ts[i+2].Kind = Raw
			}
			i++
			ts[i+1].Before = t.Before
			continue
		case t.Is("operator") && ts.At(i+1).Is("(") && ts.At(i+2).Is("pg_catalog") && ts.At(i+3).Is("."):
			end := ts.Closing(i + 1)
			t, i = RawToken(ts[i+4:end].String()+" "), end
		case t.Is("collate"):
			n := 1
			if isSchema(i + 1) {
				n = 3
			}
			if name := ts.At(i + n); name.IsName() && slices.Contains([]string{"default", "C", "POSIX"}, name.Value()) {
				i += n
				continue
			}
		case t.Is("float") && (previous.Is("::") || previous.Is("as") && ts.At(i+1).Is(")", "[", "(") && endsInCast(out) || i < definitions && namesColumn(previous)):
			t.Kind, t.Text = Raw, "DOUBLE" // DuckDB's float has 32 bits
			if bits, err := strconv.Atoi(ts.At(i + 2).Text); err == nil && ts.At(i+1).Is("(") && ts.At(i+3).Is(")") {
				if i += 3; bits <= 24 {
					t.Text = "REAL"
				}
			}
		case t.IsName() && (previous.Is("::") || previous.Is("as") && ts.At(i+1).Is(")", "[") && endsInCast(out)):
			if name := typeNames[t.Value()]; name != "" {
				t.Kind, t.Text = Raw, name
			} else if t.Is("numeric", "decimal") && !ts.At(i+1).Is("(") {
				t.Kind, t.Text = Raw, decimalFor(out[:len(out)-1])
			}
		}
		out = append(out, t)
	}
	return escapePatterns(out)
}

// namesColumn reports whether a type may follow a token of a CREATE or an ALTER.
func namesColumn(t Token) bool {
	return t.IsName() && !t.Is("table", "view", "exists", "column", "add", "drop", "alter", "rename", "to", "by", "using")
}

var plainNumber = regexp.MustCompile(`^[-+]?\d{0,38}\.?(\d{0,38})$`)

// decimalFor returns the type for a cast of what ends some tokens to a numeric with no scale. DuckDB would round to three
// places. A constant keeps its own.
func decimalFor(before Tokens) string {
	scale, last := 10, before.At(len(before)-1)
	alone := before.At(len(before)-2).Is("(", ",", "select", "=") // and neither in arithmetic nor an exponent
	if digits := plainNumber.FindStringSubmatch(last.Value()); digits != nil && (last.Kind == String || last.Kind == Number && alone) {
		scale = len(digits[1])
	}
	return fmt.Sprintf("DECIMAL(38,%d)", scale)
}

// mostCastTokens bounds the search for the CAST before an AS.
const mostCastTokens = 4096

// endsInCast reports whether the last bracket that is open in the start of a statement is that of a CAST.
func endsInCast(start Tokens) bool {
	for at, depth := len(start)-1, 0; at > max(0, len(start)-mostCastTokens); at-- {
		if depth += start[at].nesting(); depth > 0 {
			return start[at-1].Is("cast", "try_cast")
		}
	}
	return false
}
