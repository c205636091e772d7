//go:build cgo

package sql_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// sample is a column, the values that it holds, and others that lie close to those or are of another type.
type sample struct {
	name, sqlType string
	values, near  []string
	params        []any
}

// casts returns types that the column's values are compared with.
func (c sample) casts() []string {
	switch c.sqlType {
	case "date", "timestamp", "timestamptz":
		return list("date|timestamp|timestamptz|timestamp with time zone|timestamp_s|varchar")
	case "varchar", "blob", "json":
		return list("varchar|blob")
	}
	return list("integer|integer|bigint|tinyint|uinteger|decimal(3,1)|float|varchar")
}

func list(text string) []string { return strings.Split(text, "|") }

var (
	integers     = list("0|1|-1|2|7|2147483647|-2147483648|16777217")
	nearIntegers = list("1.5|-0.5|1.0|'1'|'1.4'|' 2'|'+2'|1e0|2147483648|3000000000|-3000000000|'3000000000'|16777216::float|1.4::bigint|7::int|true|99999999999999999999")
	floats       = list("0|'-0.0'|0.1|1.5|-1.5|16777216|'nan'|'inf'|'-inf'|1e-40|3e38")
	nearFloats   = list("0.1::double|0.10000000149|16777217|16777217e0|1.50000001|'nan'::double|1e300|1e-45|-0.0|0.1::float")
	decimals     = list("0|1.5|-1.5|9.9|-9.9|2")
	nearDecimals = list("1.54|'1.54'|1.45|1.50000000000000000000001|1.5e0|100|-.5|2.|'2'|0.00")
	moments      = list("'2024-03-01'|'2024-03-01 10:00:00'|'2024-03-01 10:00:00.000001'|'1969-12-31 23:59:59.5'|'1500-03-01'|'9999-12-31 23:59:59'")
	nearMoments  = list("date '2024-03-01'|timestamp '2024-03-01 10:00:00'|timestamptz '2024-03-01 12:00:00+02'|'2024-03-01T10:00:00Z'|'2024-03-01 12:00:00+02:00'|" +
		"'2024-03-01 10:00:00.0000009'|'2024-03-01 10:00'|'2024-03-01 10:00:00'::date|timestamp '2024-03-01 10:00:00+02'|'infinity'|timestamptz '1500-03-01'|" +
		"'2024-03-01 10:00:00.4'::timestamp(0)|'2024-3-1'")
	numbers = []any{1, 2, 1.5, 0.1, "1", "1.4", int64(9007199254740993), 9007199254740992.0, math.NaN(), nil}
	times   = []any{time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC), time.Date(2024, 3, 1, 10, 0, 0, 0, time.UTC), "2024-03-01", "2024-03-01 10:00:00"}
)

var everyType = []sample{
	{"flag", "boolean", list("true|false"), list("'true'|1|'f'"), []any{true, false}},
	{"small", "integer", integers, nearIntegers, numbers},
	{"big", "bigint", slices.Concat(integers, list("9007199254740993|9007199254740992|9223372036854775807")), append(nearIntegers, "9007199254740992e0"), numbers},
	{"single", "float", floats, nearFloats, numbers},
	{"wide", "double", floats, nearFloats, numbers},
	{"d2", "decimal(2,1)", decimals, nearDecimals, numbers},
	{"d9", "decimal(9,2)", append(decimals, "9999999.99"), nearDecimals, numbers},
	{"d18", "decimal(18,0)", list("0|2|-2|999999999999999999"), nearDecimals, numbers},
	{"d38", "decimal(38,30)", append(decimals, "-99999999.999999999999999999999999999999", "1.500000000000000000000000000001"), nearDecimals, numbers},
	{"s", "varchar", list("''|'a'|'A'|'ab'|'a%'|'a\\b'|'é'|'1'|'it''s'|'twelve bytes'|'thirteen byte'|'thirteen bytes and more'|concat('a', chr(0))|'𝄞'|concat('a', chr(10))"),
		list("'a' collate nocase|'a '|'_'|'%'|'a_'|'%byte%'|'a\\%'|'\\_'|1"), []any{"a", "", "é", "a%"}},
	{"bin", "blob", list("''|'a'|'YQ=='|'\\x00\\xFF'|'\\xFF'|'more than twelve bytes'"), list("'a'::blob|'\\x61'|'\\x61'::blob"), []any{[]byte("a"), []byte{0, 255}, "a"}},
	{"day", "date", list("'2024-03-01'|'2024-03-02'|'1969-12-31'|'1500-03-01'|'0001-01-01'"), slices.Concat(moments, nearMoments), times},
	{"ts", "timestamp", moments, nearMoments, times},
	{"tz", "timestamptz", moments, nearMoments, times},
	{"doc", "json", list(`'{"a":1}'|'[1,2]'|'null'|'"some longer text"'|'1'`), list(`'{"a": 1}'|'1.0'`), []any{`{"a":1}`}},
}

var keySample = sample{"id", "integer", list("1|2|3|50|51|100"), nearIntegers, numbers}

// generator writes random SQL over the tables t and u.
type generator struct {
	*rand.Rand
	params *[]any
	only   *sample // if set, the one column that conditions name
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) insert(table string, rows int, columns []sample) string {
	names, values := []string{"id"}, make([]string, rows)
	for _, c := range columns {
		names = append(names, c.name)
	}
	for i := range values {
		values[i] = fmt.Sprint(g.IntN(150))
		for _, c := range columns {
			values[i] += ", " + pick(g, append(slices.Clone(c.values), "null")...)
		}
	}
	return fmt.Sprintf("insert into %s (%s) values (%s)", table, strings.Join(names, ", "), strings.Join(values, "), ("))
}

func (g generator) column() sample {
	if g.only != nil {
		return *g.only
	} else if g.IntN(8) == 0 {
		return keySample
	}
	return pick(g, everyType...)
}

func (g generator) constant(c sample) string {
	switch n := g.IntN(20); {
	case n == 0:
		return "null"
	case n < 4:
		*g.params = append(*g.params, pick(g, c.params...))
		return fmt.Sprintf("$%d", len(*g.params))
	case n < 7:
		return fmt.Sprintf("%s(%s as %s)", pick(g, "cast", "try_cast", "try_cast"), g.constant(c), pick(g, append(slices.Clone(c.casts()), c.sqlType)...))
	case n < 9:
		return fmt.Sprintf(pick(g, "coalesce(%s)", "coalesce(null, %s)", "greatest(%s)", "(%s + 1)", "(%s * 1.0)", "(%s || '')", "if(true, %s, null)"), g.constant(c))
	case n < 13:
		return "(" + pick(g, c.near...) + ")"
	}
	return "(" + pick(g, c.values...) + ")"
}

// condition names columns with any of the prefixes.
func (g generator) condition(depth int, prefixes ...string) string {
	if depth > 0 && g.IntN(2) == 0 {
		return pick(g, "", "", "not ") + "(" + g.condition(depth-1, prefixes...) + pick(g, " and ", " and ", " or ") + g.condition(depth-1, prefixes...) + ")"
	}
	c := g.column()
	name, not, op := pick(g, prefixes...)+c.name, pick(g, "", "", "not "), pick(g, "=", "=", "<>", "<", "<=", ">", ">=", "is distinct from")
	switch g.IntN(12) {
	case 0, 1:
		return name + " is " + not + "null"
	case 2, 3:
		return fmt.Sprintf("%s %sin (%s, %s)", name, not, g.constant(c), g.constant(c))
	case 4:
		return fmt.Sprintf("%s %sbetween %s and %s", name, not, g.constant(c), g.constant(c))
	case 5:
		if g.only != nil {
			return fmt.Sprintf("try_cast(%s as %s) %s %s", name, pick(g, c.casts()...), op, g.constant(c))
		}
		return pick(g, not+pick(g, prefixes...)+"flag", pick(g, prefixes...)+"s "+not+"like "+pick(g, "'a%'", "'_'", "'a_'", "'%e%'", `'a\%'`, `'a\b'`))
	case 6:
		return fmt.Sprintf("%s(%s %s %s)", not, g.constant(c), op, name)
	case 7:
		return fmt.Sprintf("%s%s in [%s, %s]", not, name, g.constant(c), g.constant(c))
	}
	return fmt.Sprintf("%s(%s %s %s)", not, name, op, g.constant(c))
}

func (g generator) query() string {
	x, y, other := g.column().name, g.column().name, pick(g, "t", "u")
	join := pick(g, "join", "left join", "right join", "full join")
	switch g.IntN(16) {
	case 0, 1:
		return fmt.Sprintf("select a.id, a.%s, b.%s from t a %s %s b on a.id = b.id + 1 and %s where %s", x, y, join, other,
			g.condition(0, "a.", "b."), g.condition(2, "a.", "b."))
	case 2:
		return fmt.Sprintf("select id, a.%s, b.%s from t a %s u b using (id) where %s and id %s", x, y, join, g.condition(1, "a.", "b."), pick(g, "< 70", "is null", "= 3"))
	case 3:
		return fmt.Sprintf("select t.id, u.id, c.id from t %s u on t.id = u.id %s (from range(100) r(id)) c on c.id = coalesce(u.id, 5) where %s", join,
			pick(g, "join", "left join", "right join", "full join"), g.condition(1, "t.", "u."))
	case 4:
		return fmt.Sprintf("select t.id from t %s join u on t.small = u.small and %s where %s", pick(g, "semi", "anti"), g.condition(0, "t.", "u."), g.condition(1, ""))
	case 5:
		return fmt.Sprintf("select id from t a where %s and %sexists (from %s b where b.id = a.id + 1 and %s)", g.condition(0, ""), pick(g, "", "not "), other, g.condition(1, "", "a."))
	case 6:
		return fmt.Sprintf("select flag, count(*), count(%s), min(s), sum(big), max(day) from t where %s group by 1", x, g.condition(2, ""))
	case 7:
		return fmt.Sprintf("with t as (select * replace (id + 1 as id) from t where %s) select id, %s from t where %s", g.condition(1, ""), x, g.condition(1, ""))
	case 8:
		return fmt.Sprintf("select t.id, u.id from t asof %sjoin (select distinct id from u) u on t.id >= u.id where %s", pick(g, "", "left "), g.condition(1, "t."))
	case 9:
		return fmt.Sprintf("select small, id from t a(small, id) where %s", pick(g, "id = 1", "small < 9", "id is null"))
	}
	return fmt.Sprintf("select id, %s, %s from t where %s", x, y, g.condition(2, "", "t."))
}
