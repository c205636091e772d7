//go:build cgo

package sql_test

import (
	"context"
	gosql "database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

func TestQueriesOfEveryShapeReadTheLake(t *testing.T) {
	f := newFixture(t, three)
	f.gives("select count(*), sum(N) from T", "3,60")
	f.gives("from main.t select name order by id desc", "c b a")
	f.gives("select a.id, b.id from t a join t b on a.n = b.n - 10", "1,2 2,3")
	f.gives("with t as (select id + 1 as id from t where id < 3) from t where id = 3", "3")
	f.gives("with recursive r(i) as (select 1 union select id from r join t on id = i + 1) from r", "1 2 3")
	f.gives("pivot (select name, n from t) on name using sum(n)", "10,20,30")
	f.gives("select column_name, max from (summarize t)", "id,3 n,30 name,c")
	f.gives("select id from t where id = 1 union all select id from query_table('t')", "1 1 2 3")
	f.gives("select count(*) from t where id = 1 and exists (from query('from t where id = 2'))", "1")
	f.gives("select ';', $$;$$, e'\\';' /* ; /* ; */ */ -- ;\n;;", ";,;,';")
	f.fails("from tt", table.ErrNotFound, `"tt"`)
	f.fails("from other.t", table.ErrNotFound, "no schemas")
	f.refuses("select nme from t", "nme")
}

func TestParametersAreValues(t *testing.T) {
	f := newFixture(t, three)
	const hostile = "'); drop table t; --"
	f.exec("insert into t values (?, ?, ?); update t set n = ? where name = $2", 4, hostile, nil, new(40))
	f.gives("select n from t where name = ?", "40", hostile)
	f.gives("select id from t where id in ? and'?'=?", "1 3", []int{1, 3, 9}, "?")
	f.gives("select id from t where id in ?", "", []int{})
	f.gives("select id from t where id between $Low and $low + $span", "2 3", gosql.Named("span", 1), gosql.Named("low", 2))
	f.gives("select ?, ?, ?, ?, ?, ?, ?, ?, ?, length(?)", "true,0.5,AP8=,2024-03-01T09:00:00Z,01:30:00,18446744073709551615,-18446744073709551616,::1,[1],3",
		true, 0.5, []byte{0, 255}, time.Date(2024, 3, 1, 10, 0, 0, 999, time.FixedZone("", 3600)), 90*time.Minute, uint64(math.MaxUint64),
		new(big.Int).Lsh(big.NewInt(-1), 64), netip.IPv6Loopback(), json.RawMessage("[1]"), "a\x00b")
	f.gives("select count(*) from table_at(?, ?)", "3", "t", 1)
	f.refuses("select ?, ?", "takes 2 parameters", 1)
	f.refuses("select $a", "by name", 1)
	f.refuses("select ?", "parameter 1", struct{}{})
	f.refuses("select ?", "UTF-8", "\xff")
	f.refuses("select ?", "both", []any{1, "a"})
}

func TestFiltersAndProjectionsReachTheScan(t *testing.T) {
	f := newFixture(t, `create table t (id bigint primary key, text varchar, n int) with (index = bucket, buckets = 8);
		insert into t select i, md5(i::varchar), i % 10 from range(20000) r(i);
		create table days (day date, n int) partition by (day);
		insert into days select date '2024-03-01' + i::int % 5, i from range(100) r(i)`)
	for query, buckets := range map[string]int64{
		"select n from t where id = 7":                              1,
		"select n from t x where 7 = x.ID and length(text) > 1":     1,
		"select n from t where id in (7) or id = '7'":               1,
		"select n from t where not (id <> 7)":                       1,
		"select (select n from table_at('t', 1) where id = 7)":      1,
		"select t.n from range(1) left join t on id = 7":            1,
		"select n from days where day = '2024-03-03' and n = 7":     1,
		"select min(n) + 5 from days where day > date '2024-03-02'": 3,
		"select n from t where id + 0 = 7":                          8,
		"select n from t where id = '7.4'":                          8,
		"select max(n) from t join days using (n) where id = 7":     6,
	} {
		if stats := f.gives(query, "7"); stats.BucketsRead != buckets {
			t.Errorf("%s reads %d buckets, not %d", query, stats.BucketsRead, buckets)
		}
	}
	if stats := f.gives("select n from t where id = ?", "7", 7); stats.BucketsRead != 1 {
		t.Errorf("a key in a parameter reads %+v", stats)
	}
	narrow, wide := f.gives("select max(n) from t", "9"), f.gives("select max(length(text)) from t", "32")
	if narrow.BytesRead*3 > wide.BytesRead {
		t.Errorf("a narrow column reads %d bytes, and a wide one %d", narrow.BytesRead, wide.BytesRead)
	}
}

func TestAStatementSeesOneCommitOfATable(t *testing.T) {
	f := newFixture(t, three)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for ctx.Err() == nil {
			if _, err := f.db.Exec(ctx, "update t set n = n + 1"); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	for range 30 {
		f.gives(`select count(*) from t a join T b using (id, n) join table_at('t') using (id, n)
			where n = id * 10 + (select max(commit) - 1 from table_log('t')) and n in (select n from table_changes('t'))`, "3")
	}
}

func TestThePastIsReadByTableFunctions(t *testing.T) {
	f := newFixture(t, three+"update t set n = 21 where id = 2; delete from t where id = 3; alter table t drop name")
	_, err := f.table("t").AddTag(t.Context(), "it's", table.AtCommit(2))
	f.must(err)
	f.gives("from table_at('t', 1) where name > 'a'", "2,b,20 3,c,30")
	f.gives("from table_at('t', 'it''s') where id = 2", "2,b,21")
	f.gives("from table_at('t', now()) where id = 2", "2,21")
	f.gives("select id, a.n, b.n from table_at('t', 1) a left join table_at('t', 3) b using (id) where a.n is distinct from b.n", "2,20,21 3,30,")
	f.gives("select string_agg(_commit || _op || n, '') from table_changes('t', 1)", "2-U202+U213-D30")
	f.gives("select _op, name from table_changes('t', 1, 'it''s', mode := 'upsert')", "+U,b")
	f.gives("select count(*) from table_changes('t', 4)", "0")
	f.gives("select commit, kind, stream, epoch from table_log('t') where commit > 2", "3,transaction,, 4,alter,,")
	f.exec("create table copy like t; insert into copy by name from table_changes('t')")
	f.gives("from copy", "1,10 2,21")
	f.fails("from table_at('t', 9)", table.ErrNotFound, "9")
	f.refuses("from table_at('t', null)", "NULL")
	f.refuses("from table_at('t', 1.5)", "1.5")
	f.refuses("from table_changes('t', mode := 'all')", "mode")
	_, err = f.table("t").Clean(t.Context(), table.CleanOptions{Retain: new(time.Duration(0))})
	f.must(err)
	f.fails("from table_at('t', 1)", table.ErrExpired, "")
	f.fails("from table_changes('t')", table.ErrExpired, "")
}

func TestOddNamesStayNames(t *testing.T) {
	f := newFixture(t, `create table "it's ""t""; --" ("a ""b""" varchar primary key, "select" int, "x,y" int) with (order_by = "x,y");
		insert into "it's ""t""; --" values ('it''s "so"', 1, 1), ('?', 2, 1);
		update "it's ""t""; --" set "select" = 5 where "a ""b""" = 'it''s "so"';
		delete from "it's ""t""; --" where "select" = 2;
		create table "sales.csv" as select 1; create table duckdb_tables as select 2`)
	f.gives(`select "select" from "it's ""t""; --" where "a ""b""" like 'it''s%'`, "5")
	f.gives(`from "sales.csv", duckdb_tables`, "1,2")

	fields, err := table.ParseSchema("id int64, a int64, A int64")
	f.must(err)
	_, err = f.lake.Create(t.Context(), "cases", table.Spec{Schema: fields, Key: []string{"id"}})
	f.must(err)
	f.exec("insert into cases values (1, 2, 3); update cases set a_1 = a_1 * 10 where a = 2")
	f.gives("from cases where a_1 = 30", "1,2,30")
}

func TestFilesAreReadAndWrittenUnlessForbidden(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.parquet")
	f := newFixture(t, three+"copy (from t where id < 3) to '"+path+"'")
	f.gives("select sum(n) from '"+path+"'", "30")
	f = newFixtureWith(t, sql.Options{NoFiles: true}, three)
	f.gives("select count(*) from t", "3")
	f.refuses("from '"+path+"'", "Permission")
	f.refuses("copy t to '"+path+"2'", "Permission")
}

func TestAQueryCanBeLeftCancelledOrClosed(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	f := newFixture(t, "create table t as from range(300000)")
	for batch, err := range f.db.Query(t.Context(), "from t a, t b") {
		f.must(err)
		if batch.NumRows() > 0 {
			break
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := f.db.Exec(ctx, "select max(a.range * b.range + c.range) from t a, t b, t c"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a cancelled query gives %v", err)
	}
	d, err := f.table("t").Describe(t.Context())
	f.must(err)
	if len(d.Holders) > 0 {
		t.Errorf("the queries left %v", d.Holders)
	}
	var last error
	for _, last = range f.db.Query(t.Context(), "from t a, t b") {
		f.must(f.db.Close())
	}
	if !errors.Is(last, table.ErrClosed) {
		t.Errorf("a query that was closed gives %v", last)
	}
	f.fails("select 1", table.ErrClosed, "")
	if left, _ := filepath.Glob(filepath.Join(os.TempDir(), "tarn-sql-*")); left != nil {
		t.Errorf("%v is left", left)
	}
}

func TestQueryRefusesToWrite(t *testing.T) {
	f := newFixture(t, three)
	for _, query := range []string{"delete from t", "select 1; select 2", ""} {
		var last error
		for _, last = range f.db.Query(t.Context(), query) {
		}
		if !errors.Is(last, table.ErrInvalid) {
			t.Errorf("%q gives %v", query, last)
		}
	}
	f.atCommit("t", 1)
}

func TestAQueryWithNoRowsYieldsOneEmptyBatch(t *testing.T) {
	f, batches := newFixture(t, ""), 0
	for batch, err := range f.db.Query(t.Context(), "select [1] as x limit 0") {
		f.must(err)
		batches++
		if table.TypeName(batch.Schema().Field(0)) != "json" || batch.ColumnName(0) != "x" || batch.NumRows() != 0 {
			t.Errorf("got %v", batch)
		}
	}
	if batches != 1 {
		t.Errorf("got %d batches", batches)
	}
}

// The dictionaries that DuckDB is given also have the strings of the rows that were replaced.
func TestAStringThatNoRowHasAnyMoreIsNeverEvaluated(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, s varchar);
		insert into t select i, if(i % 10 = 0, 'x', (i % 2)::varchar) from range(80000) r(i);
		insert into t select i * 10, if(i < 4000, '0', null) from range(8000) r(i)`)
	f.gives("select s::int + 1, count(*) from t group by 1", ",4000 1,36000 2,40000")
	f.gives("select count(*) from t where s::int = 1", "40000")
	f.gives("select count(*) from t where case when s = 'x' or s = '' then error(s) else true end", "80000")
	f.gives("select count(*), count(distinct s) from (from t where id % 2 = 1)", "40000,1")
}
