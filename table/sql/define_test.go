//go:build cgo

package sql_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/view"
)

func TestCreateTableTakesEveryOption(t *testing.T) {
	f := newFixture(t, `create table t (day date not null, id int, title varchar(9), ts timestamp with time zone, views bigint, seen timestamp,
			total double precision aggregate sum group sums, primary key (ID, day))
		partitioned by (day)
		with (order_by = TS, group = 'stats=views@seen', index = bucket, buckets = 3, retain = '2h', bloom = (Title), auto-compact = false);
		create table u (like t)`)
	spec, err := f.table("t").Spec(t.Context())
	f.must(err)
	if spec.Index != table.IndexBucket || spec.Buckets != 3 || spec.Settings["retain"] != "2h" || spec.Settings["bloom"] != "title" ||
		spec.Settings["auto-compact"] != "false" || !reflect.DeepEqual(spec.Key, []string{"id", "day"}) {
		t.Errorf("the table is %+v", spec)
	}
	if like, err := f.table("u").Spec(t.Context()); err != nil || !reflect.DeepEqual(like, spec) {
		t.Errorf("its like is %+v, %v", like, err)
	}
	f.gives("describe t", `day,DATE,NO,PRI,,partition id,INTEGER,NO,PRI,, seen,TIMESTAMP,YES,,,"group stats, ordering" title,VARCHAR,YES,,, `+
		`total,DOUBLE,YES,,,"group sums, aggregate sum" ts,TIMESTAMP WITH TIME ZONE,YES,,,ordering views,BIGINT,YES,,,group stats`)
	f.gives("show tables", "t u")
	f.fails("create table T (a int)", table.ErrExists, `"t"`)
	if !f.exec("create table if not exists t as select error('never run')").Skipped {
		t.Error("a table was made twice")
	}
}

func TestABadCreateTableLeavesNoTable(t *testing.T) {
	f := newFixture(t, "")
	f.refuses("create table t (a int primary key, b int primary key)", "given twice")
	f.refuses("create table t (a int, b int not null)", "NOT NULL")
	f.refuses("create table t (a int, A int)", "two columns")
	f.refuses("create table t (a double primary key)", "float")
	f.refuses("create table t (a int) with (retian = '1h')", `did you mean "retain"`)
	f.refuses("create table t (a int primary key) with (buckets = 0)", "buckets")
	f.refuses("create table t primary key (b) as select 1 as a", `unknown column "b"`)
	f.refuses("create table t as select 1 as a, 2 as a", "two columns")
	f.refuses("create table t as select error('early')", "early")
	f.refuses("create table t primary key (a) as select nullif(i, 90000) as a from range(100000) r(i)", "row 90001")
	f.gives("show tables", "")
}

func TestCreateTableAsSelect(t *testing.T) {
	f := newFixture(t, three+`create table sums primary key (odd) as select id % 2 = 1 as odd, sum(n) as total, list(id order by id) as ids from t group by 1;
		create table typed (id int primary key, n varchar) as select id, n from t;
		create table none with (key = id) as from t limit 0`)
	f.gives("from sums where odd", `true,40,"[1,3]"`)
	f.gives("select column_type from (describe from sums)", `"DECIMAL(38,0)" BOOLEAN JSON`)
	f.gives("select n || '!' from typed where id = 1", "10!")
	f.gives("from none", "")
	f.atCommit("sums", 1)
}

func TestAlterTableIsOneCommit(t *testing.T) {
	f := newFixture(t, three)
	f.exec("alter table t add column x int, alter X type bigint, rename name to title, drop column N, drop if exists n, add if not exists id int")
	f.exec("alter table t set (retain = '5m', bloom = 'TITLE'); alter table if exists nope drop a")
	f.gives("select column_name, column_type from (describe from t)", "id,BIGINT title,VARCHAR x,BIGINT")
	f.refuses("alter table t add y int, drop id", `"id"`)
	f.refuses("alter table t add TITLE int", "already")
	f.refuses("alter table t rename x to TITLE", "already")
	f.refuses("alter table t alter title type int", "int32")
	f.refuses("alter table t set (buckets = 4)", "cannot be altered")
	f.atCommit("t", 2)
	f.exec("drop table T; drop table if exists t")
	f.fails("drop table t", table.ErrNotFound, `"t"`)
}

func TestViewsAreMadeReadAndGuarded(t *testing.T) {
	f := newFixture(t, three+`insert into t values (4, null, 5), (5, 'a', 1), (6, 'a', 100);
		create materialized view totals as select NAME, count(*) as c, sum(n) as total from t where n < 100 group by 1;
		delete from t where id = 2`)
	_, err := view.Refresh(t.Context(), f.table("totals"))
	f.must(err)
	f.gives("from totals", ",1,5 a,2,11 c,1,30")
	f.gives("select total from totals where name is null or name = 'c'", "30 5")
	for _, write := range []string{"insert into totals values ('x', 1, 1)", "update totals set c = 1", "delete from totals", "delete from totals where c = 1"} {
		f.refuses(write, "is a view")
	}
	f.refuses("alter table t drop n", "totals")
	f.refuses("drop table t", "totals")
	f.refuses("drop view t", "not a view")
	f.refuses("create materialized view v as select name, count(*) from t where n > ? group by all", "no parameters", 1)
	f.exec("drop view totals; drop table t")
}

func TestDefaultsAreDeclaredGivenAndDescribed(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, n int default 1 + 2, s varchar default 'it''s', b blob default '\xff'::blob);
		insert into t (id) values (1);
		insert into t values (2, default, null, default), (3, 5, default, null);
		alter table t add day date default date '2024-03-01', add d decimal(5,2) default -1.5;
		update t set day = null, n = default where id = 3`)
	f.gives("select id, n, s, hex(b), day, d from t", "1,3,it's,FF,2024-03-01,-1.50 2,3,,FF,2024-03-01,-1.50 3,3,it's,,,-1.50")
	f.gives("select count(*) from t where day = '2024-03-01' and s = 'it''s'", "1")
	f.gives("describe t", "b,BLOB,YES,,'/w==', d,\"DECIMAL(5,2)\",YES,,-1.50, day,DATE,YES,,'2024-03-01', id,INTEGER,NO,PRI,, n,INTEGER,YES,,3, s,VARCHAR,YES,,'it''s',")
	f.exec("merge into t using (values (5)) v(id) on t.id = v.id when not matched then insert (id, n) values (v.id, default)")
	f.gives("select n, s from t where id = 5", "3,it's")
	f.exec("insert into t (id) values (1) on conflict do update set n = excluded.n + 1")
	f.gives("select n from t where id = 1", "4")
	f.refuses("alter table t add x int default 1.5", "1.5")
	f.refuses("alter table t add x timestamp default current_timestamp", "constant")
	f.refuses("create table u (id int primary key default 1)", "key")
}

func TestAlterTypeConvertsAndViewsFollow(t *testing.T) {
	f := newFixture(t, `create table t (id int primary key, code varchar, n int);
		insert into t values (1, '10', 1), (2, '9', 2), (3, 'many', 3)`)
	v, err := view.Create(t.Context(), f.lake, "v", view.Spec{From: "t", GroupBy: []string{"code"}, Select: "sum(n) as total"})
	f.must(err)
	f.refuses("alter table t alter code type int", "many")
	f.refuses("alter table t alter n type varchar", `view "v"`)
	f.exec("update t set code = '9' where id = 3")
	f.must(errorOf(view.Refresh(t.Context(), v)))
	f.exec("begin; alter table t alter code type int, alter n type double; insert into t values (4, 10, 0.5); commit")
	f.atCommit("t", 3)
	f.must(errorOf(view.Refresh(t.Context(), v)))
	f.gives("select code, total, typeof(code) from v order by code", "9,5,INTEGER 10,1.5,INTEGER")
	f.gives("select code from table_at('v', 1) where code = 'many'", "many")
	f.gives("select _op, code, total from table_changes('v', 2)", "+I,10,1.5 +I,9,5 -D,10,1 -D,9,5")
	f.refuses("select count(code) from table_changes('v')", "many")
	f.must(errorOf(f.lake.Verify(t.Context())))
}

func errorOf[T any](_ T, err error) error { return err }

func TestADroppedTablesFilesGoAtOnce(t *testing.T) {
	f := newFixture(t, "create table kept (id int)")
	for _, script := range []string{
		"drop table t",
		"begin; insert into kept from t; drop table t; commit",
		"create or replace table t as from t; create materialized view v as select id, count(*) as n from t group by id; drop view v; drop table t",
	} {
		f.exec("create table t as select 1 as id; " + script)
		if folders, err := os.ReadDir(filepath.Join(f.dir, "data")); len(folders) != 1 {
			t.Errorf("after %s: the lake has the folders %v (%v)", script, folders, err)
		}
	}
}
