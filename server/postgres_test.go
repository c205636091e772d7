//go:build cgo

package server_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tarnlake/tarn/server"
)

func TestPostgresTagsAndCodes(t *testing.T) {
	t.Parallel()
	newPGLake(t, server.Options{}).connect("ann").want(`
		CREATE TABLE public.t (id int PRIMARY KEY, n int, d date) => CREATE TABLE
		INSERT INTO "public"."t" (id, n) VALUES (1, 1), (2, 2), (3, 3), (4, 4) => INSERT 0 4
		INSERT INTO t (id) VALUES (1), (5) ON CONFLICT DO NOTHING => INSERT 0 1
		UPDATE lake.public.t SET n = 0 WHERE public.t.id < 3 => UPDATE 2
		MERGE INTO t USING (VALUES (1), (9)) s(id) ON t.id = s.id WHEN MATCHED THEN DELETE => MERGE 1
		DELETE FROM t WHERE id = 2 => DELETE 1
		SELECT n FROM t WHERE id = 2; SELECT n FROM t WHERE id = 3; ; -- => SELECT 0; 3
		CREATE VIEW v AS SELECT id FROM public.t; ALTER TABLE t ADD x text; DROP VIEW v => CREATE VIEW; ALTER TABLE; DROP VIEW
		SELECT ';' AS "a;", $x$;$x$, E'\';' /* ; /* ; */ */ => ;|;|';
		SELECT '\x00ff'::bytea, '{1,NULL}'::int[], '{a,"b c"}', '{}'::jsonb, 4 = ANY('{3,4}') => \x00ff|{1,NULL}|{a,"b c"}|{}|t
		SELECT '1.23456'::numeric, round(1.0046::float8::numeric, 2), CAST(7 AS decimal) => 1.23456|1.00|7
		SELECT 16777217::float, CAST(16777217 AS FLOAT(53)), 16777217::float(24), 1 AS float => 16777217|16777217|1.6777216e+07|1
		CREATE TABLE f (float float, b float(53)); ALTER TABLE f ADD c float; INSERT INTO f SELECT 16777217, 16777217, 16777217; FROM f; DROP TABLE f => CREATE TABLE; ALTER TABLE; INSERT 0 1; 16777217|16777217|16777217; DROP TABLE
		SELECT 'a_b' LIKE 'a\_b', 'axb' LIKE 'a\_b', 'A%' NOT ILIKE '%' || lower('\%')::text AND true, 'a\b' LIKE 'a\_' ESCAPE '!', 'a\b' LIKE 'a\\b' => t|f|f|t|t
		SELECT s LIKE v.p, s LIKE (v.p), s LIKE CASE WHEN true THEN p END FROM (VALUES ('a_', 'a\_')) v(s, p) => t|t|t
		SELECT date_bin('15 minutes', timestamp '2024-01-02 03:24:05', '2001-01-01 00:05:00') => 2024-01-02 03:20:00
		CREATE VIEW w AS FROM t; INSERT INTO w (id) VALUES (1) => CREATE VIEW; 42809
		CREATE TABLE u AS FROM t; DROP TABLE u => SELECT 3; DROP TABLE
		SELEC 1 => 42601
		SELECT 1 + => 42601
		SELECT 'a => 42601
		SELECT $1 => 42P02
		SELECT * FROM nothing => 42P01
		SELECT * FROM other.t => 42P01
		SELECT * FROM information_schema.nothing => 42P01
		SELECT 'nothing'::regclass => 42P01
		SELECT nothing FROM t => 42703
		INSERT INTO t (id, nothing) VALUES (1, 1) => 42703
		ALTER TABLE t DROP nothing => 42703
		ALTER TABLE t ADD n int => 42701
		SELECT id FROM t a, t b => 42702
		SELECT id, count(*) FROM t => 42803
		SELECT nothing(1) => 42883
		SELECT 1::nothing => 42704
		CREATE TABLE t (id int) => 42P07
		SELECT 'a'::int => 22P02
		INSERT INTO t (id) VALUES ('a') => 22P02
		INSERT INTO t (id) VALUES (3000000000) => 22003
		INSERT INTO t (id, d) VALUES (1, 'soon') => 22007
		SELECT 2147483647 + 1 => 22003
		SELECT 1 // 0 => 22012
		SELECT (SELECT id FROM t) => 21000
		INSERT INTO t (id) VALUES (NULL) => 23502
		INSERT INTO t (id) VALUES (3), (3) ON CONFLICT DO UPDATE SET n = 1 => 21000
		MERGE INTO t USING (VALUES (3)) s(id) ON false WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id) => 23505
		CREATE INDEX i ON t (n) => 0A000
		UPDATE t SET id = 1 => 0A000
		COPY t TO 'file' => 42501
		DELETE FROM t => DELETE 3
		TRUNCATE t => TRUNCATE TABLE
		DROP TABLE t => DROP TABLE`)
}

func TestPostgresTransactions(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{})
	a, b := f.connect("ann"), f.connect("ann")
	a.want(`
		CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0) => CREATE TABLE; INSERT 0 1
		INSERT INTO t VALUES (2, 0); SELECT nothing => INSERT 0 1; 42703
		INSERT INTO t VALUES (3, 0); COMMIT; INSERT INTO t VALUES (4, 0); SELECT 1 // 0 => INSERT 0 1; COMMIT; INSERT 0 1; 22012
		SELECT id FROM t ORDER BY 1 => 1 3
		COMMIT; ROLLBACK => COMMIT; ROLLBACK
		BEGIN; BEGIN; INSERT INTO t VALUES (5, 0) => BEGIN; BEGIN; INSERT 0 1 *
		SELECT n FROM t WHERE id = 5 => 0 *
		SELEC => 42601 !
		SELECT n FROM t WHERE id = 1 => 25P02 !
		COMMIT => ROLLBACK
		SELECT n FROM t WHERE id = 5 => SELECT 0
		START TRANSACTION READ ONLY; DELETE FROM t => START TRANSACTION; 25006 !
		ROLLBACK AND CHAIN; SHOW transaction_read_only; END => ROLLBACK; on; COMMIT
		BEGIN ISOLATION LEVEL SERIALIZABLE => 0A000
		SAVEPOINT a => 25P01
		BEGIN; CREATE TABLE u (id int); SAVEPOINT a; SELECT nothing => BEGIN; CREATE TABLE; SAVEPOINT; 42703 !
		ROLLBACK TO a; SELECT tablename FROM pg_tables ORDER BY 1 => ROLLBACK; t u *
		INSERT INTO u VALUES (1); ROLLBACK TO SAVEPOINT a => INSERT 0 1; 0A000 !
		ROLLBACK TO b => 3B001 !
		COMMIT; SELECT tablename FROM pg_tables => ROLLBACK; t
		BEGIN; SAVEPOINT a; UPDATE t SET n = n + 1; RELEASE a => BEGIN; SAVEPOINT; UPDATE 2; RELEASE *`)
	b.want(`UPDATE t SET n = 7 WHERE id = 1 => UPDATE 1`)
	a.want(`
		SELECT n FROM t WHERE id = 1 => 1 *
		COMMIT => 40001
		SELECT n FROM t ORDER BY id => 7 0
		BEGIN; SELECT n FROM t WHERE id = 1 => BEGIN; 7 *`)
	b.want(`UPDATE t SET n = 8 WHERE id = 1 => UPDATE 1`)
	a.want(`INSERT INTO t VALUES (1, 8); COMMIT => INSERT 0 1; 40001`) // a lookup counts as a read

	batch := new(pgx.Batch)
	batch.Queue("INSERT INTO t VALUES ($1, $2)", 10, 0)
	batch.Queue("INSERT INTO t VALUES ($1, $2)", nil, 0)
	if err := a.SendBatch(t.Context(), batch).Close(); pgCode(err) != "23502" {
		t.Errorf("the batch gave %v", err)
	}
	a.want(`SELECT count(*) FROM t => 2`)
}

func TestPostgresSettings(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{})
	c := pgConnect(t, f.url("ann")+"?timezone=Asia/Tokyo&options=-c%20statement_timeout%3D90000")
	c.want(`
		SHOW statement_timeout; SHOW TIME ZONE; SHOW TRANSACTION ISOLATION LEVEL => 90s; UTC; repeatable read
		SET application_name = 'a b'; SET extra_float_digits TO 3; SET NAMES 'utf-8'; SET DateStyle = ISO, MDY => SET; SET; SET; SET
		BEGIN; SET application_name = x; ROLLBACK; SHOW application_name => BEGIN; SET; ROLLBACK; a b
		BEGIN; SET LOCAL my.own = 1; SET application_name = y; SELECT current_setting('my.own'); COMMIT => BEGIN; SET; SET; 1; COMMIT
		SHOW my.own => 42704
		SELECT pg_catalog.set_config('search_path', 'public, x', false); SHOW search_path => public, x; public, x
		SET TIME ZONE 'Europe/Oslo' => 0A000
		SET client_encoding = LATIN1 => 0A000
		SET server_version = 1 => 55P02
		SET memory_limit = '1TB' => 42704
		SET statement_timeout = soon => 22023
		SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY => SET
		CREATE TABLE t (id int) => 25006`)
	if got := c.PgConn().ParameterStatus("application_name"); got != "y" {
		t.Errorf("the client was told of the name %q", got)
	}
	c.want(`
		DISCARD ALL => DISCARD ALL
		SHOW statement_timeout; SHOW default_transaction_read_only => 90s; off
		SELECT pg_advisory_unlock_all() IS NULL; CLOSE ALL; UNLISTEN *; RESET ALL => f; CLOSE CURSOR ALL; UNLISTEN; RESET`)
}

func TestPostgresPortalsAndCursors(t *testing.T) {
	t.Parallel()
	c := newPGLake(t, server.Options{}).connect("ann")
	c.want(`
		DECLARE c CURSOR FOR SELECT 1 => 25P01
		BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT * FROM range(100000) => BEGIN; DECLARE CURSOR *
		FETCH c; FETCH FORWARD 2 FROM c; MOVE 99995 IN c; FETCH ALL FROM c; FETCH c => 0; 1 2; MOVE 99995; 99998 99999; FETCH 0 *
		CLOSE c; FETCH c => CLOSE CURSOR; 34000 !
		ROLLBACK; CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 5) => ROLLBACK; CREATE TABLE; INSERT 0 1`)
	for range 2 { // the spare ones come back
		c.run("BEGIN")
		for i := range 33 {
			c.run(fmt.Sprintf("DECLARE c%d CURSOR FOR SELECT 1", i))
		}
		c.want("DECLARE d CURSOR FOR SELECT 1 => 54000 !\nROLLBACK => ROLLBACK")
	}
	type messages = []pgproto3.FrontendMessage
	sync, run := &pgproto3.Sync{}, &pgproto3.Execute{}
	two := &pgproto3.Execute{Portal: "p", MaxRows: 2}
	byKey := &pgproto3.Bind{PreparedStatement: "key", Parameters: [][]byte{[]byte("1")}}
	for _, step := range []struct {
		send messages
		want string
	}{
		{messages{&pgproto3.Query{String: "BEGIN"}}, "BEGIN T"},
		{messages{&pgproto3.Parse{Query: "FROM range(3)"}, &pgproto3.Bind{DestinationPortal: "p"}, two, sync}, "ParseComplete BindComplete 0 1 PortalSuspended T"},
		{messages{&pgproto3.Query{String: "SELECT 7"}}, "RowDescription 7 SELECT 1 T"},
		{messages{two, two, sync}, "2 SELECT 1 SELECT 0 T"},
		{messages{&pgproto3.Bind{DestinationPortal: "p"}, run, sync}, "42P03 E"},
		{messages{&pgproto3.Parse{Query: "ROLLBACK"}, &pgproto3.Bind{}, run, two, sync}, "ParseComplete BindComplete ROLLBACK 34000 I"},
		{messages{&pgproto3.Parse{}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, run, sync}, "ParseComplete BindComplete NoData EmptyQueryResponse I"},
		{messages{&pgproto3.Parse{Query: "SELECT 1; SELECT 2"}, &pgproto3.Bind{}, sync}, "42601 I"},
		{messages{&pgproto3.Parse{Query: "DELETE FROM t"}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, sync}, "ParseComplete BindComplete NoData I"},
		{messages{&pgproto3.Parse{Name: "key", Query: "SELECT n FROM t WHERE id = $1"}, &pgproto3.Describe{ObjectType: 'S', Name: "key"}, byKey, run, sync},
			"ParseComplete ParameterDescription RowDescription BindComplete 5 SELECT 1 I"},
		{messages{&pgproto3.Parse{Name: "key"}, sync}, "42P05 I"},
		{messages{&pgproto3.Bind{PreparedStatement: "key"}, sync}, "08P01 I"},
		{messages{&pgproto3.Bind{PreparedStatement: "key", Parameters: [][]byte{[]byte("0.6")}}, sync}, "22P02 I"},
		{messages{&pgproto3.Query{String: "ALTER TABLE t ALTER n TYPE bigint"}}, "ALTER TABLE I"},
		{messages{byKey, run, sync}, "BindComplete 0A000 I"},
		{messages{&pgproto3.Close{ObjectType: 'S', Name: "key"}, byKey, sync}, "CloseComplete 26000 I"},
	} {
		if got := c.exchange(step.send...); got != step.want {
			t.Fatalf("got %s, want %s", got, step.want)
		}
	}
}

func TestPostgresLooksUpAQueryByKeyInEveryMode(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{})
	c := f.connect("ann")
	c.run("CREATE TABLE t (id bigint, day date, title text, PRIMARY KEY (id, day)); INSERT INTO t VALUES (7, '2024-03-01', 'a')")
	modes := []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol}
	for _, mode := range modes {
		var title string
		if err := c.QueryRow(t.Context(), "SELECT title FROM public.t WHERE id = $1 AND day = $2", mode, 7, "2024-03-01").Scan(&title); err != nil || title != "a" {
			t.Errorf("%v: %q, %v", mode, title, err)
		}
	}
	f.awaitMetric(fmt.Sprintf(`tarn_requests_total{protocol="postgres",request="lookup",outcome="00000"} %d`, len(modes)))
}

func TestPostgresDescribesWithPostgreSQLsTypes(t *testing.T) {
	t.Parallel()
	c := newPGLake(t, server.Options{}).connect("ann")
	d, err := c.Prepare(t.Context(), "", "SELECT array_agg(atttypid) AS attrtypoids, $2::int2 FROM pg_attribute WHERE attrelid = ANY($1::oid[]) AND attname = $3")
	if err != nil || !slices.Equal(d.ParamOIDs, []uint32{pgtype.OIDArrayOID, pgtype.Int2OID, pgtype.TextOID}) || d.Fields[0].DataTypeOID != pgtype.OIDArrayOID {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestPostgresCatalog(t *testing.T) {
	t.Parallel()
	f := newPGLake(t, server.Options{})
	f.connect("ann").run(`CREATE TABLE "Odd ""one" (a int, "B c" decimal(9,2), tags text[], state text DEFAULT 'it''s', PRIMARY KEY ("B c", a));
		CREATE TABLE columns (n int); INSERT INTO columns VALUES (4); CREATE VIEW v AS SELECT n FROM columns`)
	f.connect("bob").want(`
		SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = current_schema ORDER BY 1 => Odd "one|BASE TABLE columns|BASE TABLE v|VIEW
		SELECT column_name, data_type, udt_name, is_nullable, numeric_scale, column_default FROM information_schema.columns c WHERE c.table_name LIKE 'O%' AND ordinal_position > 1 ORDER BY ordinal_position => B c|numeric|numeric|NO|2|NULL tags|ARRAY|_text|YES|NULL|NULL state|text|text|YES|NULL|'it''s'::text
		SELECT k.column_name FROM information_schema.table_constraints JOIN information_schema.key_column_usage k USING (constraint_name) WHERE table_constraints.constraint_type = 'PRIMARY KEY' ORDER BY ordinal_position => B c a
		WITH RECURSIVE mine AS (FROM columns) SELECT n, count(*), 'v'::regclass::text FROM mine, information_schema.columns GROUP BY n => 4|6|v
		SELECT a.attname, format_type(a.atttypid, a.atttypmod) FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0] WHERE i.indrelid = 'public."Odd ""one"'::regclass => B c|numeric(9,2)
		SELECT conrelid::regclass, pg_get_constraintdef(oid) FROM pg_catalog.pg_constraint => "Odd ""one"|PRIMARY KEY ("B c", a)
		SELECT to_regclass('nothing') IS NULL, 'v'::regclass::text, 'int4'::regtype::oid, pg_get_viewdef('v') => t|v|23|SELECT n FROM columns
		SELECT user, 'v'::regclass, to_regclass('public.v') AS a, to_regclass('w'), 'int'::regtype => bob|v|v|NULL|integer
		SELECT s[i] FROM generate_series(1, 2) AS i, string_to_array(current_setting('search_path') || ',x', ',') s ORDER BY i => public x
		SELECT 1, set_config('jit', 'off', false); SELECT 1, set_config('jit', 'on', false) => 1|off; 22023
		SELECT typreceive FROM pg_type WHERE typreceive != 0 AND typname = 'date' => date_recv
		SELECT rolname, has_table_privilege('v', 'INSERT'), current_user, current_database() FROM pg_roles => bob|f|bob|lake`)
}
