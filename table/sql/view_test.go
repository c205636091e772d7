//go:build cgo

package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
)

func TestPlainViews(t *testing.T) {
	f := newFixture(t, three+`create view big (k) as select id, n, name from t where n > 10; -- a comment
		create view "pg_x.csv" as with t as (from BIG) select k, n * 2 as n from t;
		create view top as from "pg_x.csv"; create view if not exists top as select 1;
		create view history as from table_changes('t')`)
	f.gives("from top", "2,40 3,60")
	f.gives(`with t as (select 1), big as (select 2) select count(*) from main.top, "pg_x.csv", query('from main.big')`, "8")
	f.gives("select _op, count(*) from history group by 1", "+I,3")
	f.gives("select column_name, column_type from (describe big)", "k,BIGINT n,BIGINT name,VARCHAR")
	f.gives("describe top", "k,BIGINT,YES,,, n,BIGINT,YES,,,")
	f.exec(`update t set n = top.n from top where k = id; delete from t where id not in (select k from big);
		merge into t using top on k = id when matched then update set n = t.n + top.n; create table copied as from top`)
	f.gives("from copied", "2,240 3,360")

	f.refuses("create or replace view big as from top", "big reads top reads pg_x.csv reads big")
	f.refuses("create or replace view big as from big", "cannot read itself")
	f.fails("create view v as from v", table.ErrNotFound, `"v"`)
	f.refuses("create view v as pivot t on name using sum(n)", "PIVOT")
	f.refuses("create view v as select nope from t", "nope")
	f.fails("create view T as select 1", table.ErrExists, `"t"`)
	f.fails("create table top (a int)", table.ErrExists, `"top"`)
	f.fails("create or replace view t as select 1", table.ErrExists, "is a table")
	f.fails("create or replace table top (a int)", table.ErrExists, "is a view")
	f.fails("from other.top", table.ErrNotFound, "no schemas")
	for _, statement := range []string{
		"insert into top values (1, 1)", "insert overwrite top values (1, 1)", "update top set n = 1", "delete from top where k = 1", "truncate top",
		"alter table top add a int", "alter table top set (retain = '1h')", "merge into top using t on true when matched then delete",
		"from table_at('top', 0)", "from table_log('top')", "create materialized view m as select k, count(*) from top group by 1",
		"begin; create view v as select 1 as a; alter table v add b int; commit",
	} {
		f.refuses(statement, "plain view")
	}

	f.exec("alter table t rename to u")
	f.fails("from top", table.ErrNotFound, `in view "big": there is no table "t"`)
	f.exec("alter view top rename to t")
	f.refuses("from big", "cannot read itself")
	f.exec("drop view t; create or replace view big as select 7 as k, 1 as n; drop view if exists nope")
	f.gives(`from "pg_x.csv"`, "7,2")
}

func TestFiltersReachThroughViews(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, n int); insert into t select i, i % 10 from range(1000) r(i);
		create view v (k) as from t where n < 1 + 4; create view w as select k, n + 1 as m from v; create view everything as from t`)
	for query, want := range map[string]string{
		"from w where k = 13":                                                   "13,4 reading 1",
		"select count(*) from w":                                                "500 reading 500",
		"select count(*) from t, w where id = 1":                                "500 reading 1000",
		"select count(*) from t, everything where t.id = 1":                     "1000 reading 2000",
		"select count(*) from t, main.everything e where t.id = 1":              "1000 reading 2000",
		"with v as (from t where id = 7) select count(*) from v, w where k = 3": "1 reading 4",
	} {
		lines, stats, err := f.read(query)
		if got := fmt.Sprintf("%s reading %d", strings.Join(lines, " "), stats.Rows); err != nil || got != want {
			t.Errorf("%s gives %s (%v), and not %s", query, got, err, want)
		}
	}
}
