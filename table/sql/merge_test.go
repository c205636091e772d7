//go:build cgo

package sql_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

func TestMergeTakesAnySource(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.csv")
	if err := os.WriteFile(path, []byte("id,name,n\n2,B,21\n4,d,40\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const clauses = " when matched then update set name = s.name, n = s.n when not matched then insert values (id, name, n)"
	for _, head := range []string{
		"merge into t using s on t.id = s.id",
		"merge into T as x using main.s on s.id = x.id",
		"merge into t using '" + path + "' using (id)",
		"merge into t using read_csv('" + path + "') as s on (t.id = s.id)",
		"merge into t using (from s where n > 0) s on t.id = s.id and case when s.n > 0 then true end",
		"merge into t using (values (2, 'B', 21), ('4', 'd', 40)) s(id, name, n) on t.id = s.id",
		"with s as (select id * 2 as id, ['B', 'd'][id] as name, [21, 40][id] as n from t where id < 3) merge into t using s using (id)",
		"merge into t using s join range(9) r(i) on i = s.id on t.id = i",
		"merge into t using (s cross join range(1)) on t.id between s.id and s.id",
	} {
		f := newFixture(t, three+"create table s as from '"+path+"'")
		if c := f.exec(head + clauses); c.Number != 2 || c.Rows != 2 {
			t.Errorf("%s made %+v", head, c)
		}
		f.gives("from t", "1,a,10 2,B,21 3,c,30 4,d,40")
		f.exec(head + " when not matched by source and n > 10 then delete")
		if !strings.HasPrefix(head, "with") {
			f.gives("select id from t", "1 2 4")
		}
	}
}

func TestMergeAppliesTheFirstClauseThatFits(t *testing.T) {
	f := newFixture(t, three+"insert into t values (5, 'e', 50), (6, 'f', 60)")
	f.exec(`merge into t using (values (1, 'x'), (2, '7'), (3, null), (4, '4'), (7, 'x'), (8, '8')) s(id, v) on t.id = s.id
		when matched and v = ? then delete
		when not matched by target and v = 'x' then do nothing
		when matched and v is null then do nothing
		when not matched by source and id = 5 then update set name = upper(name)
		when matched then update set n = case when v::int > 5 then n + v::int else 0 end
		when not matched and id = 4 then insert (n, id) values (v::int * ?, id)
		when not matched then insert values (id, v, default)`, "x", 10)
	f.gives("from t", "2,b,27 3,c,30 4,,40 5,E,50 6,f,60 8,8,")
	if !f.exec("merge into t using t s using (id) when matched then do nothing").Skipped {
		t.Error("no change made a commit")
	}
	f.refuses("merge into t using t s using (id) when matched and s.id = 3 then error 'not ' || s.name when matched then delete", "not c")
	f.atCommit("t", 3)
}

func TestMergeTakesWholeRows(t *testing.T) {
	f := newFixture(t, three)
	f.exec("merge into t using (values (1, 'A', 11), (4, 'd', 40)) s(a, b, c) on id = a when matched then update set * when not matched then insert *")
	f.exec("merge into t using (values (22, 'B', 2, 0), (50, 'e', 5, 0)) s(n, NAME, id, op) using (id) when matched then update set * when not matched then insert *")
	f.exec("merge into t using (values (33, 3), (60, 6)) s(n, id) using (id) when matched then update by name when not matched then insert by name")
	f.exec("merge into t using (select 7, 'g', 70) on false when matched then update when not matched then insert")
	f.gives("from t", "1,A,11 2,B,22 3,c,33 4,d,40 5,e,50 6,,60 7,g,70")
	f.refuses("merge into t using (select 9 id, 'a' as name, 0 n) s on t.name = 'A' when matched then update set *", `cannot set the key column "id"`)
	f.refuses("merge into t using (select 9 id) s using (id) when not matched then insert", "1 values, for the 3 columns")
	f.refuses("merge into t using (select 9 id, 1 m) s using (id) when not matched then insert by name", `unknown column "m"`)
}

func TestMergeMayDeleteARowAndInsertItsKey(t *testing.T) {
	f := newFixture(t, `create table t (day int, id bigint, a int, ts int, total bigint aggregate sum group sums, primary key (day, id)) with (order_by = ts);
		insert into t select i % 2, i, 1, 9, 5 from range(10000) r(i)`)
	f.exec(`merge into t using (select i % 2 as day, i from range(5000, 20000) r(i)) s on false
		when not matched and s.day = 1 then insert (day, id, ts, total) values (s.day, i, 3, 2)
		when not matched by source and day = 1 then delete`)
	f.gives("select day, a, ts, total, count(*), min(id) from t group by all", "0,1,9,5,5000,0 1,,3,2,7500,5001")
	f.gives("select _op, count(*) from table_changes('t', 1, mode := 'upsert') group by 1", "+I,5000 +U,2500 -D,2500")

	f.exec(`create table u (id uuid primary key, a int, b int); insert into u select uuid(), 1, 1 from range(3);
		merge into u using u s on false when not matched then insert (id, a) values (s.id, 2) when not matched by source then delete`)
	f.gives("select a, b, count(*) from u group by all", "2,,3")
}

func TestABadMergeWritesNothing(t *testing.T) {
	f := newFixture(t, three+"create table log (id int); create table sums (id int primary key, total bigint aggregate sum)")
	const twice = "merge into t using (values (1, 1), (2, 2), (2, 3), (9, 1), (9, 2)) s(id, m) using (id) "
	f.refuses(twice+"when matched then update set n = m", `the key id = 2 in table "t" twice`)
	f.refuses(twice+"when matched and m = 2 then update set n = m when matched then delete", "id = 2")
	f.refuses(twice+"when not matched then insert (id) values (id)", "id = 9")
	f.refuses("merge into t using (select 3 id) s on t.id = s.id and n < 0 when not matched then insert (id) values (id)", `insert the key "id" = '3'`)
	const replace = " s on false when not matched then insert * when not matched by source "
	f.refuses("merge into t using (from t union all from t where id = 2)"+replace+"then delete", "id = 2 in")
	f.refuses("merge into t using t"+replace+"and id < 3 then delete", `insert the key "id" = '3'`)
	f.refuses("merge into t using t"+replace+"and id < 3 then delete when not matched by source then update set n = 0", "id = 3 in")
	f.refuses("create table named (s text primary key); merge into named using (values (''), ('')) v(s) using (s) when not matched then insert *", "s = '' in")
	f.refuses("merge into t using (select 1.5 id) s using (id) when not matched then insert (id) values (id)", "1.5")
	f.refuses("merge into t using (select null id) s using (id) when not matched then insert (id) values (id)", `column "id"`)
	f.refuses(twice+"when not matched then insert (n) values (1)", `lacks the key column "id"`)
	f.refuses(twice+"when matched then update set nme = 1", `did you mean "name"`)
	f.refuses("merge into sums using t using (id) when matched then update set total = n", `aggregate column "total"`)
	f.refuses("merge into log using t using (id) when matched then delete", "has no key")
	f.refuses("merge into log using t using (id) when matched then update set id = 1", "has no key")
	f.fails("merge into t using nope using (id) when matched then delete", table.ErrNotFound, "nope")
	f.atCommit("t", 1)
	f.exec(twice + "when matched and m = 3 then update set n = m; insert into log values (1)")
	f.exec("merge into log using (from t union all from t) using (id) when not matched then insert values (id)")
	f.gives("select n, count(*) from t join log using (id) group by 1", "10,1 3,2 30,2")
}

func TestMergeAndOnConflictKeepTheRulesOfOrdering(t *testing.T) {
	// The larger table's tombstones are found by their keys, and the smaller one's in a fold of it all.
	for _, rows := range []int{10, 60_000} {
		f := newFixture(t, fmt.Sprintf(`create table t (id int primary key, a int, ts int, b int, b_ts int) with (order_by = ts, group = 'second=b@b_ts');
			insert into t (id, a, ts) select i, 0, 5 from range(%d) r(i); insert into t (id, ts, _op) values (7, 9, '-D'), (8, 6, '-D')`, rows))
		const merge = "merge into t using (select ? id, ? ts) s using (id) when matched then update set a = 1, ts = s.ts " +
			"when not matched then insert (id, a, ts) values (id, 2, ts)"
		for range 2 {
			f.refuses(merge, `MERGE would lower the ordering column "ts" from 5 to 4`, 1, 4)
			f.refuses(merge, `"ts" to 8 in a row whose group "default" was deleted at 9`, 7, 8)
			f.refuses("insert into t (id, ts) values (8, 5) on conflict do nothing", "deleted at 6")
			f.must(f.table("t").Compact(t.Context(), table.CompactOptions{}))
		}
		f.refuses("insert into t (id, ts) values (1, 4) on conflict do update set ts = excluded.ts", "INSERT would lower")
		f.refuses("insert into t (id, ts) values (1, 5.5) on conflict do update set ts = excluded.ts", "5.5")
		f.refuses("insert into t (id, ts) values (1, 4) on conflict do update set b = 1", `"b_ts"`)
		f.atCommit("t", 2)
		f.exec(merge, 7, 9)
		f.exec(merge, 1, 6)
		f.exec("insert into t (id, ts) values (2, 1), (8, 6) on conflict do update set a = 3")
		f.exec("merge into t using (values (3), (4)) s(id) using (id) when matched and s.id = 3 then delete when matched then update set b = 4, b_ts = 4")
		f.exec("insert into t (id, a, ts) values (3, 9, 0)") // that delete left no tombstone
		f.gives("from t where id in (1, 2, 3, 4, 7, 8)", "1,1,6,, 2,3,5,, 3,9,0,, 4,0,5,4,4 7,2,9,, 8,,6,,")
	}
}

func TestOnConflict(t *testing.T) {
	f := newFixture(t, three+"create table log (id int)")
	if c := f.exec("insert into t values (1, 'x', 0), (4, 'd', 40), (4, 'x', 0) on conflict do nothing"); c.Rows != 1 {
		t.Errorf("the commit is %+v", c)
	}
	f.exec("insert or ignore into t (id, n) select 5, i from range(5000) r(i)")
	f.exec("insert into t as old (id, n) values (1, ?), (2, 2), (6, 6) on conflict (ID) do update set n = old.n + excluded.n, id = excluded.id where n < ?", 1, 20)
	f.exec("insert into t by name select 3 id on conflict do update set (name, n) = (excluded.name, (select max(n) from t) + n)")
	f.gives("from t", "1,a,11 2,b,20 3,,70 4,d,40 5,,0 6,,6")
	const update = " on conflict do update set n = excluded.n where excluded.n > 0"
	f.exec("insert into t (id, n) values (1, 0), (1, 12)" + update)
	f.refuses("insert into t (id, n) values (1, 13), (1, 0)"+update, "id = 1")
	f.refuses("insert into t (id, n) values (9, 0), (9, 0)"+update, "id = 9")
	f.refuses("insert into t (id) values (2), (2) on conflict do update set n = 1", "id = 2")
	f.refuses("insert into t (id) values (1.5) on conflict do nothing", "1.5")
	f.refuses("insert into t (id) values (1), (null) on conflict do nothing", `row 2, column "id"`)
	f.refuses("insert into t (id) values (1) on conflict (name) do nothing", "which is (id)")
	f.refuses("insert into t (id) values (1) on conflict do update set id = 9", "key column")
	f.refuses("insert into t (id, _op) values (1, '-D') on conflict do nothing", "use MERGE")
	f.refuses("insert into log values (1) on conflict do nothing", "has no key")
	f.gives("select n from t where id = 1", "12")
}

func TestAColumnMayBeNamedExcluded(t *testing.T) {
	f := newFixture(t, "create table t (id int primary key, Excluded int, rowid int); insert into t values (1, 1, 0)")
	f.exec("insert into t values (1, 9, 0), (2, 2, 1), (2, 9, 0) on conflict do nothing")
	f.exec("insert into t values (1, 10, 0), (3, 3, 0) on conflict do update set excluded = t.excluded + excluded.excluded where excluded.id = 1")
	f.gives("from t", "1,11,0 2,2,1 3,3,0")
}

func TestConcurrentUpsertsLoseNothing(t *testing.T) {
	f := newFixture(t, "create table t (id int primary key, n int)")
	var writers sync.WaitGroup
	for _, statement := range slices.Repeat([]string{
		"insert into t values (?, 1) on conflict do update set n = t.n + excluded.n",
		"merge into t using (select ? id) s using (id) when matched then update set n = n + 1 when not matched then insert values (id, 1)",
	}, 2) {
		writers.Go(func() {
			for i := range 10 {
				if _, err := f.db.Exec(t.Context(), statement, i/5); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	f.gives("from t", "0,20 1,20")
}

func TestASmallSourceCostsLookups(t *testing.T) {
	f := newFixture(t, `create table t (name text, id int, raw blob, n int, primary key (name, id, raw));
		insert into t select 'it''s ' || i % 7, i, '\x00\xff', 0 from range(20000) r(i);
		create table s as from t where id in (5, 6)`)
	const set = " when matched then update set n = t.n + 1"
	for statement, most := range map[string]int64{
		"insert into t from s on conflict do update set n = n + 1":                                              10,
		"merge into t using s using (name, id, raw)" + set:                                                      10,
		"merge into t using (from s) u on u.id * 1.0 = t.id and t.name = lower(u.name) and t.raw = u.raw" + set: 10,
		"merge into t using s on t.id = s.id::double" + set:                                                     1e6,
		"merge into t using s on t.id = s.id or t.id = -1" + set:                                                1e6,
		"merge into t using (select id, upper(name) collate nocase as name from s) u using (id, name)" + set:    1e6,
	} {
		for result, err := range f.db.Run(t.Context(), statement) {
			f.must(err)
			if result.Commit.Rows != 2 || result.Stats().Rows > most {
				t.Errorf("%s made %+v, and read %+v", statement, result.Commit, result.Stats())
			}
		}
	}
	f.gives("select id, n from t where n > 0", "5,6 6,6")
}

func TestAMergeMayBeLargerThanMemory(t *testing.T) {
	f := newFixtureWith(t, sql.Options{Memory: 128 << 20}, `create table t (id bigint primary key, s text);
		insert into t select i, '' from range(500000) r(i)`)
	f.exec(`merge into t using (select i + 250000 as id, repeat(md5(i::text), 10) as s from range(500000) r(i)) u using (id)
		when matched then update set * when not matched then insert * when not matched by source then delete`)
	f.gives("select min(id), count(*), min(length(s)) from t", "250000,500000,320")
}

func TestRandomMergesDoWhatDuckDBDoes(t *testing.T) {
	const create = "create table t (a int, b text, x int, y text, primary key (a, b))"
	g := rand.New(rand.NewPCG(*seed, 3))
	f := newFixture(t, create+" partition by (b)")
	peer := f.export()
	_, err := peer.Exec(create)
	f.must(err)
	one := func(choices ...string) string { return choices[g.IntN(len(choices))] }
	for range *queries / 2 {
		var rows []string
		for _, key := range g.Perm(16)[:1+g.IntN(10)] {
			rows = append(rows, fmt.Sprintf("(%d, '%c', %s, %s)", key/2, 'p'+key%2, one("1", "2", "3", "null"), one("'u'", "'v'", "null")))
		}
		values := "values " + strings.Join(rows, ", ")
		statement := "insert into t " + values + " on conflict (a, b) do " + one("nothing", "update set x = t.x + excluded.x",
			"update set y = excluded.y, x = 1 where t.y is distinct from excluded.y", "update set x = x + 1 where excluded.x > 1")
		if g.IntN(4) > 0 {
			statement = "merge into t using (select a, b, x::int x, y::text y from (" + values + ") v(a, b, x, y)) s " + one("using (a, b)", "on t.a = s.a and s.b = t.b")
			clause := func(kind, condition, action string) string { return " when " + kind + condition + " then " + action }
			matched := func(condition string) string {
				return clause("matched", condition, one("delete", "do nothing", "update set x = s.x + t.x", "update set y = s.y", "update set x = s.x, y = t.y || s.y"))
			}
			added := func(condition string) string {
				return clause("not matched", condition, one("do nothing", "insert *", "insert by name", "insert (b, a, y) values (s.b, s.a, s.x)"))
			}
			left := func(condition string) string {
				return clause("not matched by source", condition, one("delete", "do nothing", "update set x = t.x - 1", "update set y = null"))
			}
			statement += one("", matched(" and s.x > t.x")) + one("", added(" and s.y = 'u'")) + one("", "", left(" and t.x < 2")) +
				matched(" and t.y is null") + one("", matched("")) + one("", added(""), added("")) + one("", "", "", left(""))
		}
		if _, err := peer.Exec(statement); err != nil {
			t.Fatal(statement, err)
		}
		f.exec(statement)
		want, err := peerRows(peer, "select t::varchar from t", nil)
		f.must(err)
		if got, _, err := f.ownRows("select t::varchar from t", nil); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s\nleaves %v (%v)\nand not %v", statement, got, err, want)
		}
	}
}

func TestOverwriteReplacesTheChosenPartitions(t *testing.T) {
	f := newFixture(t, `create table t (day date, host int, n int) partition by (day, host);
		insert into t select date '2024-03-01' + d::int, h, 0 from range(3) a(d), range(2) b(h)`)
	const rows = "select day(day), host, n from t"
	f.exec("insert overwrite table t partition (day = ?, host = 0) values (1), (2)", "2024-03-01")
	f.gives(rows, "1,0,1 1,0,2 1,1,0 2,0,0 2,1,0 3,0,0 3,1,0")
	f.exec("insert overwrite t partition (day = '2024-03-01', host) select null, 3 union all select 0, 3")
	f.gives(rows, "1,,3 1,0,3 1,1,0 2,0,0 2,1,0 3,0,0 3,1,0")
	f.exec("insert overwrite t partition (DAY = date '2024-03-02' - 1) (n, host) select count(*), 5 from t")
	f.exec("insert overwrite t partition (day) by name select day, 4 as n from t where day = '2024-03-02' and host = 1")
	f.gives(rows, "1,5,7 2,,4 3,0,0 3,1,0")
	f.exec("insert overwrite t where day > date '2024-03-01' + ?::int and host = 1 values ('2024-03-09', 1, 5)", 1)
	f.exec("insert overwrite t partition (day) from t where false")
	f.exec("insert overwrite t partition (host = 5) select day, n from t where false")
	f.gives(rows, "2,,4 3,0,0 9,1,5")
	f.refuses("insert overwrite t where host = 1 values ('2024-03-09', 2, 5)", "row 1")
	f.refuses("insert overwrite t where n = 1 from t", `"n" is not a partition column`)
	f.refuses("insert overwrite t partition (n = 1) select day, host from t", `"n" is not a partition column`)
	f.refuses("insert overwrite t partition (host = 1) from t", "3 values, for the 2 columns")
	f.refuses("insert overwrite t partition (host = 1) by name from t", "twice")
	f.refuses("insert overwrite t partition (host) (n) values (1)", `lack the partition column "host"`)
}
