//go:build cgo

package sql_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

// connect returns the fixture with a connection of its own, and that connection.
func (f fixture) connect() (fixture, *sql.Conn) {
	conn := f.db.Conn()
	f.Cleanup(func() { f.must(conn.Close()) })
	f.sql = conn
	return f, conn
}

func (f fixture) isIn(conn *sql.Conn, want sql.State) {
	f.Helper()
	if got := conn.State(); got != want {
		f.Errorf("the connection's state is %d, not %d", got, want)
	}
}

func TestATransactionReadsItsMomentAndItsOwnWrites(t *testing.T) {
	f := newFixture(t, three+"create table u (id int primary key, n int); create table gone (a int)")
	c, conn := f.connect()
	c.exec("start transaction isolation level repeatable read")
	f.exec("insert into t values (9, 'later', 0)")
	if commit := c.exec("update t set n = n + 1 where id < 3"); commit.Number != 0 || commit.Rows != 2 {
		t.Errorf("the staged commit is %+v", commit)
	}
	c.exec(`delete from t where id = 3; insert into u select id, n from t;
		insert into u values (1, 100), (5, 5) on conflict do update set n = n + excluded.n;
		merge into t using u using (id) when not matched then insert (id) values (id);
		alter table t add m int; update t set m = 7 where id = 1;
		create table w primary key (id) as from u; create view v as select sum(n) from w;
		drop table gone; alter table U rename to gone`)
	c.isIn(conn, sql.InTransaction)
	c.gives("from t", "1,a,11,7 2,b,21, 5,,,")
	c.gives("from v", "137")
	c.gives("show tables", "gone t v w")
	c.gives("select count(*), (select max(commit) from table_log('t')) from table_changes('t')", "3,1")
	c.gives("select count(*) from table_at('t', 1)", "3")
	f.gives("select count(*), sum(n) from t", "4,60")
	f.gives("show tables", "gone t u")
	for result, err := range conn.Run(t.Context(), "end") {
		f.must(err)
		if got := result.Commits; got["t"].Number != 3 || got["gone"].Number != 1 || got["w"].Number != 1 || got["w"].Rows != 3 {
			t.Errorf("the commits are %+v", got)
		}
	}
	c.isIn(conn, sql.Idle)
	f.gives("from t", "1,a,11,7 2,b,21, 5,,, 9,later,0,")
	f.gives("from gone", "1,111 2,21 5,5")
	f.gives("from v", "137")
}

func TestOverwritesWithinATransaction(t *testing.T) {
	f := newFixture(t, "create table t (day int, n int) partition by (day); insert into t values (1, 1), (2, 2), (3, 3)")
	commit := f.exec(`begin; insert into t values (1, 5), (4, 4); insert overwrite t partition (day = 1) select sum(n) from t;
		delete from t where day = 2; commit`)
	f.gives("from t", "1,15 3,3 4,4")
	if commit.Number != 2 {
		t.Errorf("the commit is %+v", commit)
	}
	c, _ := f.connect()
	c.exec("begin; truncate t")
	f.exec("insert into t values (5, 5)")
	c.fails("commit", table.ErrConflict, `"t"`)
}

func TestAFailedTransactionLeavesNothing(t *testing.T) {
	f := newFixture(t, three)
	const begun = "begin; delete from t where id = 1; create table u as from t; "
	f.exec(begun + "rollback")
	f.refuses(begun+"insert into t (id) values (null); commit", "statement 4, on line 1 (the transaction is rolled back)")
	f.refuses(begun+"select error('no') from t; commit", "rolled back")
	f.refuses(begun, "ended before COMMIT")
	f.refuses(begun+"begin", "do not nest")
	f.refuses(begun+"create materialized view v as select name, count(*) from t group by 1", "COMMIT first")
	f.refuses("begin read only; from t; delete from t; commit", "READ ONLY")
	f.fails(begun+"from table_log('u')", table.ErrNotFound, "not yet committed")
	for range f.db.Run(t.Context(), begun+"commit") {
		break
	}
	for _, failure := range []string{"selct", "from nope", "select error('no') from t", "begin"} {
		c, conn := f.connect()
		c.exec(begun)
		if _, err := conn.Exec(t.Context(), failure); err == nil || !strings.Contains(err.Error(), "the transaction is rolled back") {
			t.Errorf("%s gives %v", failure, err)
		}
		c.isIn(conn, sql.Failed)
		c.refuses("delete from t", "end it with ROLLBACK")
		if failure == "begin" {
			c.refuses("commit", "nothing was committed")
		} else {
			c.exec("abort")
		}
		c.isIn(conn, sql.Idle)
		c.refuses("commit", "no transaction")
		c.exec(begun)
		f.must(conn.Close())
		c.fails("select 1", table.ErrClosed, "connection")
	}
	f.gives("show tables", "t")
	f.atCommit("t", 1)
	f.refuses("begin; delete from t where id = 1; commit; begin; from t(1)", "what came before it is committed")
	f.atCommit("t", 2)
}

func TestAConflictNamesItsTableAndEndsTheTransaction(t *testing.T) {
	f := newFixture(t, three+"create table u (id int)")
	c, conn := f.connect()
	ctx, cancel := context.WithCancel(t.Context())
	_, err := conn.Exec(ctx, "begin; insert into u values (1); update t set n = n + 1")
	cancel() // which ends no transaction
	f.must(err)
	f.exec("update t set n = 0 where id = 2")
	c.fails("commit", table.ErrConflict, `table "t"`)
	c.isIn(conn, sql.Idle)
	f.gives("select count(*) from u", "0")

	c.exec("begin; insert into t values (2, 'mine', 5)") // it reads nothing
	f.exec("update t set n = 1 where id = 2")
	c.exec("commit")
	f.gives("from t where id = 2", "2,mine,5")
}

func TestAConnectionRunsStatementsWhileRowsAreRead(t *testing.T) {
	f := newFixture(t, three)
	c, conn := f.connect()
	c.exec("begin; insert into t (id) from range(10, 100000)")
	var rows int64
	for batch, err := range conn.Query(t.Context(), "from t") {
		f.must(err)
		if rows == 0 {
			c.exec("delete from t where id > 1; commit")
		}
		rows += batch.NumRows()
	}
	if f.gives("from t", "1,a,10"); rows != 99993 {
		t.Errorf("the query gave %d rows", rows)
	}
}

func TestNoStatementSeesHalfATransaction(t *testing.T) {
	f := newFixture(t, `create table a (id int primary key, n int); create table b like a;
		insert into a values (1, 100); insert into b values (1, 0); create table totals (n int); create view of_b as from b`)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range 2 {
		writers.Go(func() {
			for ctx.Err() == nil {
				_, err := f.db.Exec(ctx, "begin; update a set n = n - 1; update b set n = n + 1; commit")
				if err != nil && !errors.Is(err, table.ErrConflict) && ctx.Err() == nil {
					t.Error(err)
				}
			}
		})
	}
	for moved := false; !moved && !t.Failed(); {
		f.gives("select a.n + b.n from a join b using (id)", "100")
		f.gives("select (select count(*) from table_log('a')) - (select max(_commit) from table_changes('b'))", "1")
		f.exec("insert into totals select n + (select n from of_b) from a")
		lines, _, err := f.read("select n >= 40 from b")
		moved = err == nil && lines[0] == "true"
	}
	stop()
	writers.Wait()
	f.gives("select distinct n from totals", "100")
}

func TestCreateAsIsOneStep(t *testing.T) {
	f := newFixture(t, three)
	const failing = " as select case when i < 150000 then i else error('late') end as i from range(200000) r(i)"
	f.refuses("create table u"+failing, "late")
	f.refuses("create or replace table t"+failing, "late")
	f.gives("show tables", "t")
	_, err := f.table("t").AddTag(t.Context(), "kept", table.At{})
	f.must(err)
	for result, err := range f.db.Run(t.Context(), "create or replace table t primary key (name) as select name, n + 1 as n from t") {
		f.must(err)
		if result.Commit.Number != 1 || result.Commit.Rows != 3 || len(result.DroppedTags) != 1 {
			t.Errorf("the result is %+v", result)
		}
	}
	var replacer sync.WaitGroup
	replacer.Go(func() {
		for range 10 {
			if _, err := f.db.Exec(t.Context(), "create or replace table t as from t"); err != nil {
				t.Error(err)
			}
		}
	})
	for range 20 {
		f.gives("from t", "a,11 b,21 c,31")
	}
	replacer.Wait()
	f.exec("create or replace table T (a int); create or replace table u like t")
	f.gives("show tables", "T u")
}

func TestRename(t *testing.T) {
	f := newFixture(t, three+"create table u (a int); create materialized view m as select name, count(*) as c from t group by 1")
	f.exec(`alter table t rename to "T"; alter table if exists nope rename to x; alter table t rename to s; alter materialized view m rename to counts`)
	f.gives("show tables", "counts s u")
	f.gives("select count(*) from table_changes('s')", "3")
	f.fails("alter table s rename to U", table.ErrExists, `"u"`)
	f.fails("alter table t rename to x", table.ErrNotFound, `"t"`)
	f.refuses("alter view s rename to x", "use ALTER TABLE")
	f.refuses("create or replace table s (a int)", `view "counts"`)
	f.fails("create or replace table counts (a int)", table.ErrExists, "materialized view")
}
