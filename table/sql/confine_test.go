//go:build cgo

package sql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

const confinedTables = "create table t (id bigint primary key, s varchar); insert into t values (1, 'a'), (2, 'b')"

func TestAReaderChangesNothing(t *testing.T) {
	f := newFixture(t, confinedTables+"; create view v as from t")
	conn := f.db.ReadOnlyConn()
	defer conn.Close()
	f.sql = conn
	for _, script := range []string{
		"insert into t values (3, 'c')", "update t set s = 'x'", "delete from t", "truncate t", "with c as (select 1) delete from t",
		"merge into t using (select 1 id) u on t.id = u.id when matched then delete",
		"create table u (id int)", "create or replace table t as select 1", "create view w as select 1", "drop view v", "drop table t",
		"create materialized view m as select s, count(*) n from t group by s", "alter table t add column n int", "alter table t rename to u",
		"select 1; begin; delete from t; commit",
	} {
		f.fails(script, table.ErrDenied, "may only read")
	}
	f.gives("begin; select count(*) from v; commit", "2")
	f.atCommit("t", 1)
}

func TestConfinedSQLReachesOnlyTheLake(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("HTTP_PROXY", "secret.invalid")
	f := newFixtureWith(t, sql.Options{Confined: true}, confinedTables)
	spills, err := filepath.Glob(filepath.Join(temp, "tarn-sql-*"))
	f.must(err)

	// DuckDB lets every statement at the folder that it spills to, even with no access to files.
	for _, dir := range []string{t.TempDir(), spills[0]} {
		names := []string{"a.csv", "a.tsv", "a.csv.gz", "a.json", "a.jsonl", "a.parquet", "a.db", "a.duckdb"}
		for _, name := range names {
			f.must(os.WriteFile(filepath.Join(dir, name), []byte("1\n"), 0o666))
			f.fails(fmt.Sprintf("from '%s/%s'", dir, name), table.ErrDenied, "no file")
		}
		for _, query := range []string{
			"from read_text('%s/a.csv')", "from read_blob('%s/*')", "from glob('%s/*')", "from sniff_csv('%s/a.csv')", "describe '%s/a.csv'",
			`from system.main."READ_CSV" /* */ ('%s/a.csv')`, "from system.read_text--\n('%s/a.csv')", "from pg_catalog.read_text('%s/a.csv')",
			"from query('from system.read' || '_text(''%s/a.csv'')')",
			"insert into t select 3, content from read_text('%s/a.csv')", "create view v as from read_text('%s/a.csv')",
			"update t set s = (select content from read_text('%s/a.csv'))", "delete from t where s in (from '%s/a.csv')",
			"copy t to '%s/out.csv'", "copy (select 1) to '%s/out.csv'", "with c as (copy (select 1) to '%s/out.csv') select 1",
			`select 1e1e'\'' from system.read_text('%s/a.csv') --'`,
		} {
			f.fails(fmt.Sprintf(query, dir), table.ErrDenied, "")
		}
		f.refuses(fmt.Sprintf("from system.read_text\u00a0('%s/a.csv')", dir), "")
		f.refuses(fmt.Sprintf("from histogram('%s/a.csv', column0)", dir), "")
		f.refuses(fmt.Sprintf("attach '%s/a.db'", dir), "not supported")
		for _, name := range names {
			f.must(os.Remove(filepath.Join(dir, name)))
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("a statement made %s", left[0].Name())
		}
	}

	for _, query := range []string{
		"select current_setting('temp_directory')", "select 'temp_directory'.current_setting()", "from duckdb_settings()", "from pg_settings",
		"from system.pg_catalog.pg_settings", "from duckdb_temporary_files()", "from duckdb_logs()", "from enable_logging()", "from duckdb_secrets()",
		"from duckdb_connection_count()", "from checkpoint()", "from arrow_scan(null, null, null)", "select json_serialize_plan('select 1')",
		"from json_execute_serialized_sql(json_serialize_sql('select 1'))", "select tarn_complete_json('1', 'int64', 'c')",
		`select 1e1e'\''; create macro abs(x) as 0; select '--'`,
	} {
		f.fails(query, table.ErrDenied, "")
	}

	// The names of denied functions are still good as text, and as other names.
	f.exec("insert into t values (3, 'a slow query (read_text(x)); as (copy')")
	f.gives("select s as query, count(copy) from (select s, 1 as copy from t) where s like '%query (%' group by s", "a slow query (read_text(x)); as (copy,1")
	f.gives("pivot (from t where id < 3 and s <> ';') on s using sum(id)", "1,2")
	f.gives("select abs(-count(*)) from range(3), unnest([1, 2]), table_log('t')", "18")
}

func TestConfinedSQLCannotOverflowTheStack(t *testing.T) {
	f := newFixtureWith(t, sql.Options{Confined: true}, confinedTables)
	const deep = `(repeat('{"a":', 300000) || 1 || repeat('}', 300000))`
	for _, call := range []string{"json_contains(J, '1')", "json_contains(J || s[:0], J)", "from_json('1', J)", "JSON_TRANSFORM_STRICT(J, J)"} {
		f.refuses("select "+strings.NewReplacer("(J", "("+deep, " J", " "+deep).Replace(call)+" from t", "nests more than")
	}
	for _, expression := range []string{
		"%s::json::variant", `[%s::json]::"VARIANT"[]`, "cast(%s::json as variant)", "{a: %s::json}::struct(a variant)", "%s::json::system.main.variant",
		"cast_to_type(%s::json, variant 'a')", "variant_typeof(%s::json)", "system.main.json_contains(%s, '1')", "json_deserialize_sql(%s)",
	} {
		f.fails("select "+fmt.Sprintf(expression, deep), table.ErrDenied, "")
	}
	for _, structure := range []string{`"VARIANT"`, `"\u0076ariant"`, `{"a": ["\"variant\"[]"], "b": "int"}`, `{"a": "struct(b variant)",}`} {
		f.fails(fmt.Sprintf("select cast_to_type(%s::json, from_json('1', '%s'))", deep, structure), table.ErrDenied, "VARIANT")
	}
	f.refuses(fmt.Sprintf("select cast_to_type(%s::json, stats(1))", deep), "")
	f.refuses(fmt.Sprintf("select cast_to_type(%s::json, system.main.stats(1))", deep), "no dot")
	f.gives("with stats(n) as (select 1) from stats", "1")
	// A later DuckDB may have other ways to a VARIANT.
	f.gives(`select distinct function_name from duckdb_functions()
		where concat(return_type, parameter_types::text, varargs, macro_definition) ilike '%variant%'
		and function_type <> 'table' and not starts_with(function_name, 'variant_')`, "stats")
	f.gives(`select from_json('{"variant": 4}', '{"variant" : "int"}').variant, json_contains('["variant"]', '"variant"')`, "4,true")
	f.gives(`select json_contains('[1]', '1'), json_contains(null, '1') is null, from_json('{"a": 2}', '{"a": "int"}').a`, "true,true,2")
	f.gives(`select json_contains('["' || repeat('[', 9000) || '\"", 1]', '1')`, "true")
	f.gives("select variant::int variant, cast(variant as int), ({variant: 3}::struct(variant int)).variant from (select 1 as variant)", "1,1,3")
}

func TestConfinedSQLCannotExhaustMemory(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("there is no ceiling on this platform")
	}
	f := newFixtureWith(t, sql.Options{Confined: true, Memory: 64 << 20, Threads: 2, ExactTypes: true}, confinedTables)
	var bystander sync.WaitGroup
	done := make(chan struct{})
	bystander.Go(func() {
		for {
			select {
			case <-done:
				return
			default: // it may find no memory either, but must get no wrong answer
				if rows, _, err := f.read("select sum(id) from t where s < 'c'"); err == nil && rows[0] != "3" {
					t.Errorf("a query beside the large ones gives %v", rows)
				}
			}
		}
	})
	for _, query := range []string{
		"select length(repeat('x', 2000000000))",
		"select len(range(1000000000))",
		"select max(length(repeat('x', 1000000 + i::int))) from range(2048) r(i)",
		"select max(length(repeat('x', 1000000 + i::int))) from (from range(2048) union all from range(2048)) r(i)",
		"select length(printf('%2000000000d', 1))",
		"with recursive r(s) as (select 'x' union all select s || s from r) select max(length(s)) from r",
		"select repeat('x', 500000) from range(2048)", // which DuckDB holds once
		"select [repeat('x', 500000)] from range(2048)",
		"select " + strings.Repeat("1, ", 100_000) + "1",
	} {
		f.refuses(query, "out of memory")
	}
	// These vectors fit, and the constants that DuckDB first tries to make of them do not.
	f.gives("select len(range(5000000)), len(list_resize([[[1]]], 400000, [[1]]))", "5000000,400000")
	close(done)
	bystander.Wait()
	f.gives("select count(*), max(length(s)) from (select repeat('x', 50) || i as s from range(1000000) r(i) group by s)", "1000000,56") // which spills
}
