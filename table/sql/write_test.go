//go:build cgo

package sql_test

import (
	"sync"
	"testing"

	"github.com/tarnlake/tarn/table"
)

func TestInsertIsAnUpsertOfTheNamedColumns(t *testing.T) {
	f := newFixture(t, three)
	if c := f.exec("insert into t (N, id) values (21, 2), (40, 4), (41, '4'), (default, 3)"); c.Number != 2 || c.Rows != 4 {
		t.Errorf("the commit is %+v", c)
	}
	f.gives("from t", "1,a,10 2,b,21 3,c, 4,,41")
	f.exec("insert or replace into t by name select 'z' as NAME, 1 as id")
	f.exec("with more as (select id + 10, name, n from t where id = 1) insert into t (from more)")
	f.exec("insert into t (id, _op) values (2, '-D'), (3, '-D'), (4, '-D')")
	f.gives("from t", "1,z,10 11,z,10")
	f.exec("insert overwrite t select id, name, n + 1 from t where id = 11")
	f.gives("from t", "11,z,11")
	f.exec("insert into t (id, n) select 1, i from range(200000) r(i)")
	f.gives("select n from t where id = 1", "199999")
	if c := f.exec("insert into t from t where false"); !c.Skipped {
		t.Errorf("no rows made %+v", c)
	}
}

func TestValuesAreCastEachOnItsOwn(t *testing.T) {
	f := newFixture(t, "create table t (id bigint primary key, n bigint, s varchar, price decimal(5,2), b blob, j json)")
	f.exec(`insert into t values (9007199254740993, 9007199254740993, 'a', 1.005, 'hi', '{"a": 1}'), (2e0, 2e0, 2, '3', '\x00', [1])`)
	f.exec(`insert into t values (-1, 2.5, '007', -1.005, null, '1'), ('-2', '3', null, 1, default, null)`)
	f.gives("from t where id < 0 order by id", "-2,3,,1.00,, -1,3,007,-1.01,,1")
	f.gives("from t where id > 0 order by id", `2,2,2,3.00,AA==,[1] 9007199254740993,9007199254740993,a,1.01,aGk=,"{""a"":1}"`)
}

func TestABadInsertWritesNothing(t *testing.T) {
	f := newFixture(t, three+"create table timed (at timestamp primary key)")
	f.refuses("insert into t values (4, 'd', 1), (null, 'e', 2)", `row 2, column "id"`)
	f.refuses("insert into t (id) select nullif(i, 70000) from range(80000) r(i)", `row 70001, column "id"`)
	f.refuses("insert into t (id, n) select i, case when i < 150000 then '1' else 'x' end from range(200000) r(i)", "'x'")
	f.refuses("insert into t values (1.5, 'x', 0)", "1.5")
	f.refuses("insert into t select 1.5, 'x', 0", "1.5")
	f.refuses("insert into timed values ('2024-03-01 10:00:00.0000001')", "microsecond")
	f.refuses("insert into timed select timestamp_ns '2024-03-01 10:00:00.0000001'", "microsecond")
	f.refuses("insert into t values (4, 'd')", "2 values, for the 3 columns")
	f.refuses("insert into t select 4, 'd', 1, 2", "4 values, for the 3 columns")
	f.refuses("insert into t (n) select 1 where false", `key column "id"`)
	f.refuses("insert into t (id, nme) values (1, 'x')", `did you mean "name"`)
	f.refuses("insert into t (id, n, N) values (1, 2, 3)", "twice")
	f.fails("insert into nope values (1)", table.ErrNotFound, "nope")
	f.atCommit("t", 1)
}

func TestUpdateAndDeleteTakeAnyCondition(t *testing.T) {
	f := newFixture(t, three+"create table u as from (values (1, 100), (2, 200), (2, 200)) v(id, more)")
	f.exec("update t x set (name, n) = (x.n, length(name)) where upper(name) = 'C'")
	f.exec("update t set n = n + more, name = (name is distinct from 'a')::varchar from u where u.id = t.id")
	f.exec("with t as (select 7 as seven) update t set n = (select seven from t) where n > (select min(more) * 2 from u)")
	f.gives("from t", "1,false,110 2,true,7 3,30,1")
	if c := f.exec("delete from t using u where t.id = u.id and more = 200"); c.Rows != 1 {
		t.Errorf("the delete made %+v", c)
	}
	f.exec("delete from t where n = (select min(n) from t)")
	f.gives("select id from t", "1")
	if !f.exec("update t set n = 0 where id = 9").Skipped || !f.exec("delete from t where null").Skipped {
		t.Error("a change of no rows made a commit")
	}
	f.exec("truncate t")
	f.gives("from t", "")
	f.atCommit("t", 7)
}

func TestUpdateKeepsOrRaisesTheOrderingValue(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, a int, ts int, b int, b_ts int, free int group free)
			with (order_by = ts, group = 'second=b@b_ts');
		insert into t values (1, 1, 5, 1, 7, 1); insert into t (id, a, ts) values (2, 2, 9)`)
	f.exec("update t set a = 10, b = 10, free = 10 where id = 1")
	f.exec("update t set a = null, ts = ts where id = 2")
	f.gives("from t", "1,10,5,10,7,10 2,,9,,,")
	f.refuses("update t set ts = 6", `lower the ordering column "ts" from 9 to 6`)
	f.refuses("update t set b_ts = null", "from 7 to NULL")
	f.refuses("update t set ts = ts + 0.5", `column "ts"`)
	f.refuses("update t set b = 1 where id = 2", `"b_ts"`)
	f.refuses("update t set id = 3", `key column "id"`)
	f.refuses("update t set a = 1, A = 2", "twice")
	f.atCommit("t", 4)
	f.exec("update t set b = 3, b_ts = 8; insert into t (id, a, ts, b, b_ts) values (1, 0, 4, 0, 7)")
	f.gives("from t", "1,10,5,3,8,10 2,,9,3,8,")
}

func TestUpdateRefusesToGoBelowATombstone(t *testing.T) {
	f := newFixture(t, `create table t (id int, day text, a int, b int, b_ts int, c int, c_ts text, primary key (id, day))
			partition by (day) with (group = 'second=b@b_ts', group = 'third=c@c_ts', buckets = 4);
		insert into t (id, day, b_ts, _op) values (1, 'x', 9, '-D'), (2, 'x', 4, '-D'), (1, 'y', 2, '-D');
		insert into t (id, day, c_ts, _op) values (3, 'x', 'm', '-D');
		insert into t (id, day, a) select i, day, 0 from range(1, 5) r(i), (values ('x'), ('y')) d(day)`)
	for range 2 {
		f.refuses("update t set b = 1, b_ts = 8", `"b_ts" to 8 in a row whose group "second" was deleted at 9`)
		f.refuses("update t set b_ts = 9, c_ts = 'l'", `"c_ts" to l in a row whose group "third" was deleted at m`)
		f.refuses("update t set b_ts = v from (values (9), (3), (10)) s(v) where id = 2", "to 3 in a row")
		f.must(f.table("t").Compact(t.Context(), table.CompactOptions{}))
	}
	f.atCommit("t", 3)
	f.exec("update t set b = 1, b_ts = 4 where id > 1 or day = 'y'; update t set b = 2, b_ts = 9, c_ts = 'a' where id = 1 and day = 'x'")
	f.gives("select b, b_ts, count(*) from t group by all", "1,4,7 2,9,1")
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	f := newFixture(t, three)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 10 {
				if _, err := f.db.Exec(t.Context(), "update t set n = n + 1 where id = 1"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	f.gives("select n from t where id = 1", "50")
}

func TestDeleteDropsWholePartitions(t *testing.T) {
	f := newFixture(t, `create table log (day date, host varchar, n int) partition by (day, host);
		insert into log select date '2024-03-01' + i::int % 4, ['a''', '', null][i % 3 + 1], i from range(120) r(i)`)
	for result, err := range f.db.Run(t.Context(), "delete from log where day = ? and host is not null", "2024-03-01") {
		f.must(err)
		if result.Stats().BytesRead != 0 {
			t.Errorf("dropping partitions read %+v", result.Stats())
		}
	}
	f.exec("with unused as (from log where day = '2024-03-04') delete from log where day = '1999-01-01'")
	f.gives("select count(*) from log", "100")
	f.exec("delete from log l where l.day < date '2024-03-05' - 2 or length(host) = 2")
	f.gives("select day, host, count(*) from log group by all", `2024-03-03,"",10 2024-03-03,,10 2024-03-04,"",10 2024-03-04,,10`)
	if !f.exec("delete from log where year(day) = 1999").Skipped {
		t.Error("a delete of no partition made a commit")
	}
	f.exec("delete from log where host <> '' and host::int > 0") // the cast meets no row
	f.refuses("delete from log where day in ['2024-03-03']", "Binder Error")
	f.exec("delete from log where n = -1")
	f.exec("delete from log where day > '2024-01-01' and random() < 0")
	f.gives("select count(*) from log", "40")
	f.refuses("update log set n = 1", "has no key")
	f.exec("delete from log")
	f.gives("from log", "")
}

func TestAConstantOutOfRangeDeletesNoPartition(t *testing.T) {
	f := newFixture(t, "create table t (chosen int, k int) partition by (chosen); insert into t values (1, 1), (2, 2)")
	f.exec("delete from t where chosen < try_cast(3000000000 as integer); delete from t where chosen < try_cast(? as int)", 3000000000)
	f.refuses("delete from t where chosen < 3000000000::integer", "Conversion Error")
	f.refuses("delete from t where chosen < '3000000000'", "Conversion Error")
	f.exec("delete from t where chosen + 1 = 3")
	f.gives("from t", "1,1")
}

func TestNaNAndInfinityWithinJSONAreStrings(t *testing.T) {
	f := newFixture(t, `create table t (id int, doc json);
		insert into t values (1, [1.5]), (2, {a: ['nan'::double, 'inf', '-inf', null], s: 'NaN" inf'}), (3, null), (4, '[-nan, INF]')`)
	f.gives("select doc::varchar = ['[1.5]', ?, null, ?][id] from t order by id", "true true  true", `{"a":["NaN","Inf","-Inf",null],"s":"NaN\" inf"}`, `["NaN","Inf"]`)
	f.gives("select map {1: '-inf'::float}, to_json('nan'::double)", `"{""1"":""-Inf""}","""NaN"""`)
}

func TestAggregateColumnsFoldInserts(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, total bigint aggregate sum, peak int, note text) with (aggregate = 'PEAK=max');
		insert into t values (1, 5, 5, 'a'), (1, 2, 2, 'b'); insert into t (id, total) values (1, 3); update t set note = 'c'`)
	f.gives("from t", "1,10,5,c")
	f.refuses("update t set total = 0", `aggregate column "total"`)
}

func TestAScriptStopsAtItsFirstError(t *testing.T) {
	f := newFixture(t, three)
	f.refuses("delete from t; rollback", "ROLLBACK has no transaction")
	f.atCommit("t", 1)
	f.refuses("delete from t where id = 1;\nselect error('no') from t;\ndelete from t", "statement 2, on line 2 (those before it are committed)")
	f.atCommit("t", 2)
}

func TestInfiniteTimesStayInfinite(t *testing.T) {
	f := newFixture(t, `create table t (day date primary key, at timestamp, tz timestamptz) partition by (day) with (order_by = at);
		insert into t values ('infinity', '-infinity', 'infinity'), ('2024-03-01', '2024-03-01', date '-infinity');
		insert into t select date '-infinity', timestamp_ns 'infinity', null`)
	f.gives("select 'infinity'::timestamp_s, '-infinity'::timestamp_ns, 'infinity'::timestamptz", "infinity,-infinity,infinity")
	f.gives("from t order by day", "-infinity,infinity, 2024-03-01,2024-03-01T00:00:00,-infinity infinity,-infinity,infinity")
	f.gives("select day from t where isinf(day) and day > '2024-03-01'", "infinity")
	f.refuses("update t set at = '2024-03-01'", "from infinity to 2024-03-01")
	f.exec("delete from t where isinf(day)")
	f.gives("select day from t", "2024-03-01")
}
