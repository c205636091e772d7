//go:build cgo

package sql_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Each of the three days is a partition, and so a bucket.
func TestDashboardQueriesSkipPartitions(t *testing.T) {
	f := newFixture(t, `create table t (day date, id int, n int, primary key (day, id)) partition by (day);
		insert into t select current_date + d, d, 1 from unnest([-2000, -1000, 0]) r(d);
		create table other like t; insert into other from t;
		create table dim as select 0 as id, 'x' as name`)
	const recent = "current_date - 7"
	for query, buckets := range map[string]int64{
		"from t where day > @":                                                                         1,
		"from t where day > now() - interval '3 days'":                                                 1,
		"from t where day >= date_trunc('month', current_timestamp) - interval 1 month":                1,
		"from t where day between cast(today() - to_days(7) as date) and last_day(current_date)":       1,
		"from t where 1 = 1 and (1 = 0 or day > @)":                                                    1,
		"from t where year(day) >= year(current_date) - 1":                                             1,
		"from t where extract(year from day) in (year(now()), year(now()) - 1)":                        1,
		"from t where date_trunc('week', day::timestamp) > current_date - 14":                          1,
		`from "main"."t" where "t"."day" > @`:                                                          1,
		"select n, day as d from t where d > @":                                                        1,
		"with a as (from t), b(d, n) as (select day, n from a) from b where d > @":                     1,
		"with t as (select * exclude (id) from t) from t where day > @":                                1,
		"from (select date_trunc('day', day) as d, sum(n) as n from t group by 1) q where q.d > @":     1,
		"from (select distinct day, n from t order by n) where day > @":                                1,
		"from (from t qualify row_number() over (partition by day order by id) = 1) where day > @":     1,
		"from t, range(1) where day > @":                                                               1,
		"from (from t union from other) where day > @":                                                 2,
		"select distinct n from (from t union all by name select n, day, id from other) where day > @": 2,
		"from (from t left join dim using (id)) where day > @":                                         2,
		"select t.n from t join other o on t.day = o.day where t.day > @":                              2,
		"select t.n from t left join other using (day) where day > @":                                  2,
		"select a.n from t a, other b where a.day = b.day and b.day > @":                               2,
		"from dim, (select 1 as n) where id in (select id from t where day > @)":                       2,
		"with c as (from t) select a.n from c a, c b where a.day > @ and b.day > @":                    2,
		"from (from t limit 3) where day > @":                                                          3,
		"from t where day > @ + (random() * 2)::int":                                                   3,
	} {
		query = "select n from (" + strings.ReplaceAll(query, "@", recent) + ")"
		if stats := f.gives(query, "1"); stats.BucketsRead > buckets {
			t.Errorf("%s reads %d buckets, not %d", query, stats.BucketsRead, buckets)
		}
	}
	if stats := f.gives("select n from t where (? is null or day > ?::date - ?::int)", "1", 1, time.Now(), 7); stats.BucketsRead != 1 {
		t.Errorf("parameters read %+v", stats)
	}
	path := filepath.Join(t.TempDir(), "recent.csv")
	f.exec("copy (select id from t where day > " + recent + ") to '" + path + "'")
	f.gives("from '"+path+"'", "0")
	f.exec("update t set n = 2 where day > " + recent + "; delete from t where day < current_date - 1500")
	f.gives("select id, n from t", "-1000,1 0,2")
}

func TestFunctionsOfATimeSkipPages(t *testing.T) {
	f := newFixture(t, `create table t (ts timestamp, tz timestamptz);
		insert into t select at_, at_ from (select timestamp '2000-01-01' + to_hours(i) as at_ from range(200000) r(i))`)
	for _, c := range []string{"ts", "tz"} {
		whole := f.gives("select count("+c+") from t", "200000")
		for where, rows := range map[string]string{
			"@::date = '2004-02-29'":                                      "24",
			"date(@) in (date '2004-02-29', date '2004-02-29' + 1)":       "48",
			"date_trunc('month', @) = '2004-02-01'":                       "696",
			"date_trunc('quarter', @) <= '2000-01-01'":                    "2184",
			"date_trunc('hour', @) between '2004-02-29' and '2004-03-01'": "25",
			"year(@) = 2004": "8784",
		} {
			query := "select count(*) from (from t) where " + strings.ReplaceAll(where, "@", c)
			if stats := f.gives(query, rows); fmt.Sprint(stats.Rows) != rows || stats.Splits*3 > whole.Splits {
				t.Errorf("%s reads %+v of %+v", query, stats, whole)
			}
		}
	}
}

// With a clock of its own, the filter would keep another row than the query wants.
func TestAFilterAndItsQueryHaveTheSameNow(t *testing.T) {
	f := newFixture(t, "create table t as select range::int as n from range(1000)")
	for range 5 {
		f.gives("select count(*) from t where n = epoch_us(now()) % 1000", "1")
	}
}

func TestAColumnMayBeNamedAsTheClockIs(t *testing.T) {
	f := newFixture(t, `create table t as select date '2000-01-01' as day; create table u as select day as "current_date" from t`)
	path := filepath.Join(t.TempDir(), "u.csv")
	f.exec("copy u to '" + path + "'")
	for _, query := range []string{
		"from t, u where day = current_date",
		"from t, '" + path + "' where day = current_date",
		"from t, (from t) a(current_date) where t.day = current_date",
		"select date '2000-01-01' as current_date from t where day = current_date",
	} {
		f.gives("select count(*) from ("+query+")", "1")
	}
}

func TestCTEsThatEachUseTheLastTwiceAreAnalysedInTime(t *testing.T) {
	query := "with c0 as (from t)"
	for i := range 40 {
		query += fmt.Sprintf(", c%d as materialized (from c%d union from c%[2]d)", i+1, i)
	}
	newFixture(t, three).gives(query+" select n from c40 where id = 2", "20")
}

// dated are the columns, beside id, of every relation that nestedGenerator writes.
var dated = []sample{
	{name: "n", sqlType: "int", values: list("0|1|2|3"), near: list("1.5|'2'|1 + 1|abs(-1)|2.0::double|'1' || ''")},
	{name: "s", sqlType: "varchar", values: list("'a'|'A'|'b'|'1'"), near: list("lower('A')|'a' collate nocase|'b'::varchar|1")},
	{name: "day", sqlType: "date", values: list("'2024-01-01'|'2024-02-29'|'2024-03-04'|'2023-12-31'|'1969-12-31'|'0044-03-15 (BC)'|'infinity'"), near: nearTimes},
	{name: "ts", sqlType: "timestamp", values: instants, near: nearTimes},
	{name: "tz", sqlType: "timestamptz", values: instants, near: nearTimes},
}

var (
	instants = list("'2024-01-01'|'2023-12-31 23:59:59.999999'|'2024-02-29 10:30:00'|'2024-03-03 23:00:00'|'2024-03-04 00:00:00.000001'|" +
		"'1969-12-31 23:59:59.5'|'1500-03-01'|'0044-03-15 (BC) 10:00:00'|'9999-12-31 23:59:59'|'infinity'|'-infinity'")
	nearTimes = list("'2024-03-01'|'2024-02-26'|date '2024-03-07' - 7|date '2024-01-02' - interval 1 day|date_trunc('month', date '2024-02-29')|" +
		"timestamp '2024-02-29 10:00'|timestamptz '2024-02-29 12:00:00+02'|timestamp '2024-02-29 10:30' at time zone 'Asia/Tokyo'|" +
		"make_date(2024, 3, 4)|current_date|now() - interval 1 day|date '9999-12-31'|strftime(date '2024-01-01', '%Y-%m-%d')|timestamp '1969-12-31 23:59:59'")
)

// nestedGenerator writes relations within relations, over the tables t and u.
type nestedGenerator struct{ generator }

func (g nestedGenerator) rounded(time string) string {
	unit := pick(g.generator, "year", "quarter", "month", "week", "day", "hours", "minute", "second", "decade")
	return fmt.Sprintf(g.one("%s::date", "%s::timestamp", "try_cast(%s as timestamptz)", "date_trunc('"+unit+"', %s)", "date_trunc('"+unit+"', %s)"), time)
}

func (g nestedGenerator) one(choices ...string) string { return pick(g.generator, choices...) }

func (g nestedGenerator) condition(depth int, prefixes ...string) string {
	if depth > 0 && g.IntN(3) == 0 {
		return g.one("", "", "not ") + "(" + g.condition(depth-1, prefixes...) + g.one(" and ", " or ") + g.condition(depth-1, prefixes...) + ")"
	}
	c := pick(g.generator, dated...)
	operand, values := g.one(prefixes...)+c.name, slices.Concat(c.values, c.near)
	if c.name != "n" && c.name != "s" {
		for g.IntN(3) == 0 {
			operand = g.rounded(operand)
		}
		if g.IntN(6) == 0 {
			operand, values = fmt.Sprintf(g.one("year(%s)", "extract(year from %s)"), operand), list("2024|2023|44|-43|1969|9999|2023.5|2000 + 24")
		}
	}
	not, a, b := g.one("", "", "not "), "("+g.one(values...)+")", "("+g.one(values...)+")"
	switch g.IntN(12) {
	case 0:
		return operand + " is " + not + "null"
	case 1:
		return fmt.Sprintf("%s %sin (%s, %s)", operand, not, a, b)
	case 2:
		return fmt.Sprintf("%s %sbetween %s and %s", operand, not, a, b)
	case 3:
		return g.one("1 = 0", "1 = 1", "null = 1", operand+" = "+g.one(prefixes...)+c.name)
	}
	return fmt.Sprintf("%s(%s %s %s)", not, operand, g.one("=", "<>", "<", "<=", ">", ">="), a)
}

// columns lists all columns, each from one of the prefixes, and now and then changed.
func (g nestedGenerator) columns(prefixes ...string) string {
	items := []string{g.one(prefixes...) + "id"}
	for _, c := range dated {
		item := g.one(prefixes...) + c.name
		switch changed := g.IntN(6) == 0; {
		case changed && c.name == "n":
			item = g.one("coalesce("+item+", 1)", item+" + 1", item+"::double", "1", g.one(prefixes...)+"id")
		case changed && c.name == "s":
			item = g.one("upper("+item+")", "coalesce("+item+", 'a')")
		case changed:
			item = g.rounded(g.one(prefixes...) + g.one("day", "ts", "tz"))
		}
		items = append(items, item+" as "+c.name)
	}
	return strings.Join(items, ", ")
}

// relation returns a FROM item, without an alias.
func (g nestedGenerator) relation(depth int) string {
	if depth == 0 {
		return g.one("t", "t", "u", "main.t")
	}
	a, b, key := g.relation(depth-1), g.relation(g.IntN(depth)), pick(g.generator, dated...).name
	join := g.one("join", "join", "left join", "left join", "right join", "full join")
	var query string
	switch g.IntN(20) {
	case 0, 1:
		query = fmt.Sprintf("select %s from %s a where %s", g.columns("", "a."), a, g.condition(1, "", "a."))
	case 2, 3, 4:
		query = fmt.Sprintf("select %s from %s a %s %s b on a.%s = b.%[5]s and a.id %% 4 = b.id %% 4 and %s where %s", g.columns("a.", "b."), a, join, b, key,
			g.one("true", g.condition(0, "a.", "b.")), g.one("true", g.condition(1, "a.", "b.")))
	case 5:
		query = fmt.Sprintf("select * from (select id, n, s, day from %s) a %s (select ts, id, tz, n from %s) b using (id, n)", a, join, b)
	case 6:
		query = fmt.Sprintf("from (select id, n, s, day from %s) natural %s (select n, ts, tz, id from %s)", a, join, b)
	case 7:
		query = fmt.Sprintf("select a.* from %s a %s join %s b on a.%s = b.%[4]s and %s", a, g.one("semi", "anti"), b, key, g.condition(0, "a.", "b."))
	case 8, 9:
		query = fmt.Sprintf("select %s from %s %s select %s from %s", g.columns(""), a, g.one("union all", "union all", "union", "except all", "intersect"), g.columns(""), b)
	case 10:
		query = fmt.Sprintf("from %s union all %s select n as id, id as n, s, day, tz as ts, ts as tz from %s", a, g.one("", "by name"), b)
	case 11:
		query = fmt.Sprintf("select count(*)::int as id, n, min(s) as s, %s as day, max(ts) as ts, min(tz) as tz from %s group by %s",
			g.one("day", "ts::date", "date_trunc('month', tz)"), a, g.one("all", "2, 4", "rollup (2, 4)", "cube (2, 4)"))
	case 12:
		query = fmt.Sprintf("select * replace (count(*) over (%s)::int as id) from %s", g.one("", "partition by "+key, "partition by n, "+key, "order by "+key), a)
	case 13:
		query = fmt.Sprintf("from %s qualify rank() over (partition by %s order by id) = 1", a, key)
	case 14:
		query = fmt.Sprintf("select %s * from %s order by id, n, s, day, ts, tz %s", g.one("", "distinct", "distinct on ("+key+")"), a, g.one("", "limit 20", "offset 5"))
	case 15:
		query = fmt.Sprintf("with %s as %s (from %s) from %[1]s where %[4]s union all from %[1]s where %[5]s", g.one("c", "t", "u"),
			g.one("", "materialized", "not materialized"), a, g.condition(1, ""), g.one("true", g.condition(1, "")))
	case 16:
		query = fmt.Sprintf("with %s(n, id, s, day, tz, ts) as (from %s) select %s from %s", g.one("t", "u"), a, g.columns(""), b)
	case 17:
		query = fmt.Sprintf("with recursive t as (from %s union select * replace (n - 1 as n) from t where n between 1 and 3) from t", a)
	case 18:
		query = fmt.Sprintf("select %s from %s a, lateral (from %s c where c.id = a.id and %s) b", g.columns("a.", "b."), a, b, g.condition(0, "", "a."))
	case 19:
		query = fmt.Sprintf("from %s a where n %s (select n from %s where %s)", a, g.one("in", "not in"), b, g.condition(0, "", "a."))
	}
	return "(" + query + ")"
}

// No filter reaches a scan from within query(), so that gives the rows to compare with.
func TestRandomNestedQueriesGiveWhatTheyGiveWithoutFilters(t *testing.T) {
	g := nestedGenerator{generator{Rand: rand.New(rand.NewPCG(*seed, 3))}}
	const columns = "n int, s varchar, day date, ts timestamp, tz timestamptz"
	f := newFixture(t, "create table t (id int primary key, "+columns+"); create table u (id int, "+columns+") partition by (day)")
	f.exec(g.insert("t", 70, dated))
	f.exec(g.insert("u", 60, dated))
	var compared, filtered int
	for range *queries {
		query := fmt.Sprintf("select q::varchar from %s q where %s", g.relation(1+g.IntN(2)), g.condition(2, "", "q."))
		want, whole, err := f.ownRows("from query($$"+query+"$$)", nil)
		if err != nil {
			continue // the generator mixes types freely
		}
		got, read, err := f.ownRows(query, nil)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s\ngives %d rows (%v), and not %d:\n%.300s\n%.300s", query, len(got), err, len(want), fmt.Sprint(got), fmt.Sprint(want))
		}
		compared++
		if len(got) > 0 && read < whole {
			filtered++
		}
	}
	t.Logf("compared %d queries; %d had rows and a filter", compared, filtered)
	if compared < *queries/2 || filtered < *queries/8 {
		t.Error("too few of the queries test anything")
	}
}

func TestAListRoundsAWideDecimalForTheScanToo(t *testing.T) {
	f := newFixture(t, "create table t as select '1.500000000000000000000000000001'::decimal(38,30) as d")
	f.gives("select count(*) from t where d in [1.5, 2]", "1")
}

func TestALongListReachesTheScan(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, s text); insert into t select i, 'it''s ' || i from range(-500, 500) r(i)`)
	var numbers, texts []string
	for i := -100; i < 100; i++ {
		numbers, texts = append(numbers, fmt.Sprint(i)), append(texts, fmt.Sprintf("'it''s %d'", i))
	}
	ids, names := strings.Join(numbers, ", "), strings.Join(texts, ",")
	f.exec("create view v as from t where id in (" + ids + ")")
	for from, want := range map[string]string{
		"v": "200 reading 200",
		"v where s not in (" + names + ", 'more')":         "0 reading 0",
		"t where s in (" + names + ") and id >= 0":         "100 reading 100",
		"t where id in (" + ids + ", 200.5, 300)":          "201 reading 201",
		"t where id in (" + ids + ", 100 + 100)":           "201 reading 201",
		"t where id in (" + ids + ", '200.4')":             "201 reading 1000",
		"t where id not in (" + ids + ", null)":            "0 reading 1000",
		"t where (7 in (" + ids + ")) = (id in (1, 2, 3))": "3 reading 1000",
	} {
		lines, stats, err := f.read("select count(*) from " + from)
		if got := fmt.Sprintf("%s reading %d", strings.Join(lines, " "), stats.Rows); err != nil || got != want {
			t.Errorf("%.30s…%s gives %s (%v), and not %s", from, from[max(0, len(from)-30):], got, err, want)
		}
	}
}
