//go:build cgo

package sql_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/column/columntest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

const events = `create table t (id bigint primary key, tags varchar[], who struct<name string, geo struct(lat double, lon double)>,
		items list<struct<sku text, qty int>>, n map(varchar, decimal(9,2)));
	insert into t values (1, ['a', 'b'], {name: 'x', geo: {lat: 1.5, lon: 2}}, [{sku: 's', qty: 2}, {qty: 3}], map {'k': 1.25}),
		(2, [], {name: 'y'}, [null], map {}), (3, null, null, null, null);`

func TestNestedColumnsAreDuckDBs(t *testing.T) {
	f := newFixture(t, events)
	f.gives("select id, len(tags), tags[2], who.geo.lat, items[2].qty, n['k'] from t", "1,2,b,1.5,3,1.25 2,0,,,, 3,,,,,")
	f.gives("select sum(i.qty) from t, unnest(items) u(i)", "5")
	f.gives("select column_type from (describe select n from t)", `"MAP(VARCHAR, DECIMAL(9,2))"`)
	f.gives("describe t", `id,BIGINT,NO,PRI,, items,"STRUCT(sku VARCHAR, qty INTEGER)[]",YES,,, n,"MAP(VARCHAR, DECIMAL(9,2))",YES,,, `+
		`tags,VARCHAR[],YES,,, who,"STRUCT(""name"" VARCHAR, geo STRUCT(lat DOUBLE, lon DOUBLE))",YES,,,`)
	f.exec("update t set tags = list_append(tags, who.name), who = struct_update(who, name := 'z') where id = 2")
	f.gives("select _op, len(tags), who.name from table_changes('t', since := 1)", "+U,1,z -U,0,y")
	f.exec(`merge into t using (values (1, ['m']), (4, ['n'])) s(id, tags) on t.id = s.id
		when matched then update set tags = t.tags || s.tags when not matched then insert (id, who) values (s.id, row('new', null))`)
	f.exec(`insert into t (id, tags) values (2, '["o"]') on conflict do update set tags = t.tags || excluded.tags`)
	f.gives("select id, array_to_string(tags, ''), who.name from t", "1,abm,x 2,yo,z 3,, 4,,new")
}

func TestNothingIsDroppedFromANestedValue(t *testing.T) {
	f := newFixture(t, events)
	for _, statement := range []string{
		"insert into t (id, items) values (5, [{qty: 1, colour: 'red'}])",
		"insert into t (id, items) select 5, [{qty: 1, colour: 'red'}]",
		"update t set items = [{qty: id, colour: 'red'}]",
		"merge into t using (select 1 as id) s on t.id = s.id when matched then update set items = [{qty: 1, colour: 'red'}]",
	} {
		f.refuses(statement, "no field items.colour")
	}
	f.refuses(`insert into t (id, items) values (5, '[{}, {"qty": "many"}]')`, `row 1, column "items[1].qty"`)
	f.atCommit("t", 1)
	f.exec(`insert into t (id, tags, who) values (5, '["\u00e9"]', '{"geo": {"lat": 1}}'); insert into t (id, who) select 6, '{"name": "j"}';
		update t set tags = '["\u00e8"]' where id = 6`)
	f.gives("select tags[1], who.geo.lat, who.name from t where id > 4", "è,,j é,1,")
	f.exec(`update t set who = '{"name": "k"}' where id = 6; update t set who = null, tags = default where id = 5`)
	f.gives("select len(tags), who.name from t where id > 4", ", 1,k")
}

func TestAStringIsReadAsInputIsInEveryStatement(t *testing.T) {
	f := newFixture(t, events)
	f.exec(`insert into t (id, who) values (1, '{"name": "a"}'), (4, '{"geo": {"lat": 4}}'), (5, null) on conflict do update set who = excluded.who;
		merge into t using (values (2, '{"name": "b"}'), (6, null)) s(id, who) using (id)
			when matched then update set who = s.who, items = '[{"qty": 7}]' when not matched then insert by name;
		update t set who = json_object('name', 'c' || id) where id = 3`)
	f.gives("select id, who is null, who.name, who.geo.lat, items[1].qty from t", "1,false,a,,2 2,false,b,,7 3,false,c3,, 4,false,,4, 5,true,,, 6,true,,,")
	f.refuses(`insert into t (id, items) values (1, '[{}, {"qty": "many"}]') on conflict do nothing`, `column "items[1].qty"`)
	f.refuses(`merge into t using (select 1 id) using (id) when matched then update set who = '{"age": 1}'`, "age")

	f.exec(`create table odd (id int primary key, s struct("a 'b" decimal(38,20), f double, "at" timestamptz, j json, u uuid, m map(date, time)));
		insert into odd values (1, $1); insert into odd values (2, $1) on conflict do nothing`,
		`{"a 'b": 1.00000000000000000001, "f": "-Inf", "at": "2024-03-01 12:00:00+01", "j": {"k":[1]}, "m": {"2024-03-01": "12:00:00.5"}}`)
	f.gives("select count(*), count(distinct s) from odd", "2,1")
}

func TestBytesMayLieAtAnyDepth(t *testing.T) {
	f := newFixture(t, "create table t (l blob"+strings.Repeat("[]", 30)+")")
	f.exec("insert into t values (?)", strings.Repeat("[", 30)+`"XAD/"`+strings.Repeat("]", 30))
	f.gives("select hex(l"+strings.Repeat("[1]", 30)+") from t", "5C00FF")
}

func TestAListOfJSONIsJSON(t *testing.T) {
	f := newFixture(t, `create table t (l json[]); insert into t values ('[{"a": 1}, null]'), (null)`)
	f.exec("create table u as select l from t; insert into u select l from t")
	f.gives("select distinct l is null, l->>'$[0].a', json_array_length(l) from u", "false,1,2 true,,")
}

func TestBytesWithinJSONAreBase64(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, l blob[] default ['\xFF'::blob], s struct(n int, m map(blob, struct(b blob)[])))`)
	f.exec("insert into t values (1, default, ?), (2, ?, null)", `{"n": 1, "m": {"AQ==": [null, {"b": "Ag=="}]}}`, `["Aw=="]`)
	f.gives(`select hex(l[1]), s.n, s.m['\x01'::blob][1] is null, hex(s.m['\x01'::blob][2].b) from t`, "03,,true, FF,1,true,02")
}

func TestNestedParameters(t *testing.T) {
	type geo struct{ Lat, Lon float64 }
	type who struct {
		Called string `json:"name"`
		Geo    *geo
	}
	f := newFixture(t, events)
	f.exec("insert into t values (7, ?, ?, ?, ?), (8, ?, ?, ?, ?)",
		[]string{"p"}, &who{"w", &geo{Lat: 3}}, []map[string]any{{"sku": nil, "qty": 1}, {"sku": "s", "qty": 9}}, map[string]float64{"k": 0.5},
		[]string{}, who{}, nil, map[string]int{})
	f.gives("select len(tags), who.name, who.geo.lat, items[2].qty, n['k'] from t where id > 6", `0,"",,, 1,w,3,9,0.50`)
	f.exec("update t set who = ? where id = ?", who{Called: "u"}, 8)
	f.gives("select who.name from t where id = 8", "u")
	f.gives("select len(?[2]), typeof(?)", "1,BIGINT[][]", [][]int{{}, {1}}, [][]int{nil, {1}})
	f.refuses("update t set who = ?", "no field who.age", map[string]any{"name": "a", "age": 1})
	f.refuses("select ?", "another of", []map[string]any{{"a": 1}, {"b": 1}})
}

func TestNestedResultsAreExactOnlyIfAskedFor(t *testing.T) {
	const made = `create table c as select [1, 2]::int[2] as a, {d: [interval 1 day], u: union_value(x := 1), z: null} as s, map {[1]: 2} as m,
		[map {1: 'a'::blob}] as l`
	const types = "select column_type from (describe from c)"
	newFixture(t, made).gives(types, "JSON JSON JSON JSON")
	f := newFixtureWith(t, sql.Options{ExactTypes: true}, made)
	f.gives("select a[2], s.d[1], l[1][1] from c", "2,1 day,YQ==")
	f.gives("select typeof(a), typeof(m), typeof(s.u) from c", "INTEGER[],JSON,JSON")
	f.gives("select l[2:] from (select [[i], null, [i, 0]] as l from range(4) r(i)) where l[1][1] % 2 = 1", `"[null,[1,0]]" "[null,[3,0]]"`)
}

func TestFieldsAreAltered(t *testing.T) {
	f := newFixture(t, events)
	f.exec(`alter table t add column WHO.Geo."sea level" int, add if not exists who.name text, drop if exists who.none, drop who.geo.lon,
		rename items.qty to amount, alter items.amount type bigint, add labels map<text, int[]>`)
	f.gives(`select who.geo."sea level", items[1].amount, typeof(items[1].amount), typeof(labels) from t where id = 1`, `,2,BIGINT,"MAP(VARCHAR, INTEGER[])"`)
	f.exec("alter table t alter who.geo.lat type varchar")
	f.gives("select who.geo.lat || '!' from t where id = 1", "1.5!")
	f.refuses("select who.geo.lon from t", "lon")
	f.refuses("alter table t add who.NAME int", "already")
	f.refuses("alter table t rename who.geo to NAME", "already")
	f.refuses("alter table t add id.x int", "no fields")
}

func TestAQueryReadsOnlyTheFieldsAndRowsThatItUses(t *testing.T) {
	f := newFixture(t, `create table t (id bigint primary key, who struct(age int, note text), l struct(age int, note text)[]);
		insert into t select i, w, [w] from (select i, {age: i % 100, note: md5(i::text) || md5((-i)::text)} as w from range(20000) r(i))`)
	whole := f.gives("select count(who) from t", "20000")
	for _, sum := range []string{"who.age", "t.who.age", "(who).age", "who['age']", "l[1].age"} {
		if got := f.gives("select sum("+sum+") from t order by all", "990000"); got.BytesRead*4 > whole.BytesRead {
			t.Errorf("%s reads %d bytes of %d", sum, got.BytesRead, whole.BytesRead)
		}
	}
	if got := f.gives("select sum(i.age) from t, unnest(l) u(i)", "990000"); got.BytesRead*4 > whole.BytesRead {
		t.Errorf("unnest reads %d bytes of %d", got.BytesRead, whole.BytesRead)
	}
	for _, from := range []string{"t where who.age = 7", "t x where x.who['age'] between 7 and 7", "(select who as w from t) where w.AGE in (7)"} {
		if got := f.gives("select count(*) from "+from, "200"); got.Rows != 200 {
			t.Errorf("%s scans %d rows", from, got.Rows)
		}
	}
}

// TestPruningChangesNoAnswer asks the same of a table and of a Parquet file of its rows.
func TestPruningChangesNoAnswer(t *testing.T) {
	f := newFixture(t, events+"create view v as select who as w, id from t; create view everything as from t")
	path := filepath.Join(t.TempDir(), "t.parquet")
	f.exec("copy (from t) to '" + path + "'")
	for _, query := range []string{
		"select who.name, * from t", "select who.name, t from t", "select who.name, x::text from t x", "select who.name, t.* from t",
		"select who.name, who.* from t", "select who.name, #3 from t", "select who.name, columns('^who') from t", "select who.name, who.geo.to_json() from t",
		"select c.geo.lat, x.who.name from t a(a, b, c), t x", "select who.name, (select who.geo.lon) from t", "select who.name, who.geo is null from t",
		"select a.who.name from t a join (select {name: 'x', geo: {lat: 1.5::double, lon: 2::double}} as who) using (who)",
		"select a.who.name from t a natural join (select {name: 'x', geo: {lat: 1.5::double, lon: 2::double}} as who)",
		"select who.lat, name from (select who.geo as who, who.name from t)", "select items[id].qty, items[len(who.name)].sku from t",
		"select who.name from t union all select who.geo.lat::text from t", "select id from t where who.geo.lat is null", "select id from t where who.geo is null",
		"select id from t where not (who.name = 'x')", "select id from t where tags is not null", "select who.id from t who where who.who.name = 'y'",
		"select id from t, (select 'q' as name) who where who.name = 'q'", "select id from t, (select 1 as z) who where who.name = 'x'",
		"select a.id from t a left join t b on a.id = b.id + 1 where b.who.name is null", "select id, who.name from t order by who desc limit 1",
		"select who.name from t unpivot (x for k in (id)) where who.geo.lat > 1", "select list_transform(items, lambda i: i.qty || who.geo.lat), who.name from t",
		"select i.qty, u.i.sku from t, unnest(items) u(i)", "select i.qty, i from t, unnest(items) u(i)", "select i.qty, u from t, unnest(t.items) u(i)",
		"select i.qty, u.* from t, unnest(items) u(i)", "select i.qty, I.* from t, unnest(items) U(i)", "select count(*) from t, unnest(items) u(i)",
		"select x.sku, items[1].qty from t, (from unnest(items) u(i) where i.qty > 0) y(x)", "select u.items.qty, t.items[1].sku from t, unnest(t.items) u(items)",
		"select i.qty, o from t join unnest(items) with ordinality u(i, o) on i.sku = 's'", "select a, who.geo.lat from t, unnest([who]) u(a)",
		"select i.qty from t, unnest(items) u(i) join (select {sku: 's', qty: 2} as i) using (i)",
	} {
		want, _, err := f.read("with t as materialized (from '" + path + "') from (" + query + ")")
		f.must(err)
		got, _, err := f.read(query)
		if slices.Sort(want); err != nil || !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("%s\n gives %q (%v)\nand not %q", query, got, err, want)
		}
	}
	f.gives("select w.geo.lat, (select max(who.name) from t) from v where id = 1", "1.5,y")
	f.gives("select who.name, who.geo.lat from everything where who.geo.lon = 2", "x,1.5")
}

func TestRandomNestedValuesPassThroughSQL(t *testing.T) {
	f := newFixtureWith(t, sql.Options{ExactTypes: true}, "select 1")
	for seed := range uint64(24) {
		r := rand.New(rand.NewPCG(seed, 2))
		typ := columntest.Nested(r, 3)
		v, ids := columntest.Vector(r, typ, []int{1, 100, 5000}[seed%3]), column.New(schema.Of(schema.Int64))
		for row := range v.Len {
			ids.AppendInt(int64(row))
		}
		fields := arrow.NewSchema([]arrow.Field{ids.Type.Field("id"), typ.Field("v")}, nil)
		from, err := f.lake.Create(t.Context(), "a", table.Spec{Schema: fields, Key: []string{"id"}})
		f.must(err)
		_, err = from.Write(t.Context(), array.NewRecordBatch(fields, []arrow.Array{ids.View(ids.Type.Arrow()), v.View(typ.Arrow())}, int64(v.Len)))
		f.must(err)
		f.exec("create table b like a; insert into b from a where id % 3 = 0; insert into b from a where id % 3 > 0 order by -id")
		rows := 0
		for batch, err := range f.db.Query(t.Context(), "from b") {
			f.must(err)
			got, err := cast.Array(batch.Column(1), typ, false)
			f.must(err)
			for row, id := range batch.Column(0).(*array.Int64).Int64Values() {
				if rows++; !column.Same(got, row, v, int(id)) {
					t.Fatalf("seed %d, %s: got %s, want %s", seed, typ, text.AppendJSON(nil, got, row), text.AppendJSON(nil, v, int(id)))
				}
			}
		}
		if rows != v.Len {
			t.Errorf("seed %d: %d rows of %d", seed, rows, v.Len)
		}
		f.exec("drop table a; drop table b")
	}
}
