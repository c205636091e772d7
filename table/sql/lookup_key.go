//go:build cgo

package sql

import (
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// keyOf returns the key that a lookup asks for, or nil unless it gives each of its columns one value, and nothing else.
func (t *keyedTable) keyOf(l *syntax.Lookup, params []any) table.Key {
	if len(l.Equalities) != len(t.key) {
		return nil
	}
	taken := 0
	valueOf := func(c syntax.Constant, of schema.Kind) any {
		if c.Kind != lex.Parameter {
			return literalAs(c, of)
		}
		n, err := strconv.Atoi(c.Text)
		if taken = max(taken, n); err != nil || n < 1 || n > len(params) {
			return nil
		}
		return valueAs(params[n-1], c.Cast, of)
	}
	key := make(table.Key, len(t.key))
	for _, e := range l.Equalities {
		at := t.place(l, e.Column)
		if i := slices.Index(t.key, at); i >= 0 && at >= 0 {
			key[i] = valueOf(e.Value, t.all[at].Type.Kind)
		}
	}
	if l.Limit != nil {
		if n, _ := valueOf(*l.Limit, schema.Int64).(int64); n < 1 || n > 1<<31 {
			return nil
		}
	}
	if taken != len(params) || slices.ContainsFunc(key, func(value any) bool { return value == nil }) {
		return nil
	}
	return key
}

const (
	dayPattern   = `[1-9]\d{3}-\d\d-\d\d`
	clockPattern = `([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?`
)

// plainForms are the ways to write a value that DuckDB and tarn are sure to read alike, and the casts that leave it as it is.
var plainForms = map[schema.Kind]struct {
	pattern *regexp.Regexp
	casts   []string
}{
	schema.Decimal:     {regexp.MustCompile(`^-?\d{1,18}(\.\d{1,18})?$`), nil},
	schema.Date:        {regexp.MustCompile(`^` + dayPattern + `$`), []string{"date"}},
	schema.Time:        {regexp.MustCompile(`^` + clockPattern + `$`), []string{"time"}},
	schema.Timestamp:   {regexp.MustCompile(`^` + dayPattern + `[ T]` + clockPattern + `$`), []string{"timestamp"}},
	schema.TimestampTZ: {regexp.MustCompile(`^` + dayPattern + `[ T]` + clockPattern + `(Z|[-+](0\d|1[0-4])(:[0-5]\d)?)$`), []string{"timestamptz"}},
	schema.UUID:        {regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`), []string{"uuid"}},
}

// integerBits has the widths of the integer types. No cast is as good as the widest.
var integerBits = map[string]int{"": 64, "bigint": 64, "int8": 64, "integer": 32, "int": 32, "int4": 32, "smallint": 16, "int2": 16}

// literalAs is valueAs for a constant that is written in the query.
func literalAs(c syntax.Constant, of schema.Kind) any {
	switch {
	case c.Kind == lex.Word:
		return valueAs(c.Text == "true", c.Cast, of)
	case c.Kind == lex.String, of == schema.Int32, of == schema.Int64, of == schema.Decimal:
		return valueAs(c.Text, c.Cast, of)
	}
	return nil
}

// valueAs returns what a value stands for, after a cast, beside a column of some kind. It returns nil if that is in doubt.
// A value that does not fit the column is left for the table to refuse.
func valueAs(value any, cast string, of schema.Kind) any {
	integer := of == schema.Int32 || of == schema.Int64
	switch x := value.(type) {
	case int:
		return valueAs(int64(x), cast, of)
	case int64:
		if bits := integerBits[cast]; integer && bits > 0 && (x>>(bits-1) == 0 || x>>(bits-1) == -1) {
			return value
		}
	case bool:
		if of == schema.Bool && (cast == "" || cast == "boolean") {
			return value
		}
	case []byte:
		if of == schema.Binary && x != nil && (cast == "" || cast == "blob") {
			return value
		}
	case string:
		if integer {
			if n, err := strconv.ParseInt(x, 10, 64); err == nil {
				return valueAs(n, cast, of)
			}
		} else if of == schema.String && (cast == "" || cast == "varchar" || cast == "text") && utf8.ValidString(x) {
			return value
		} else if form, ok := plainForms[of]; ok && (cast == "" || slices.Contains(form.casts, cast)) && form.pattern.MatchString(x) {
			return value
		}
	}
	return nil
}
