package syntax_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

var refused = map[string]string{
	"savepoint s":                                        "line 1, column 1: SAVEPOINT is not supported",
	"rollback work to s":                                 "TO is not",
	"begin isolation level serializable":                 "SERIALIZABLE is not",
	"begin read":                                         "expected the end",
	"commit and chain":                                   "AND CHAIN is not",
	"select 1;\n  Set threads = 1":                       "line 2, column 3: SET is not",
	"create temp table t (a int)":                        "CREATE TEMP is not",
	"create or replace temp view v as from t":            "CREATE OR REPLACE TEMP is not",
	"create or replace view if not exists v":             "either OR REPLACE or",
	"create view v (a) as select ?":                      "takes no parameters",
	"create view v as delete from t":                     "expected a query",
	"create index i on t (a)":                            "CREATE INDEX is not",
	"create trigger x":                                   "CREATE TRIGGER is not a statement",
	"install httpfs":                                     "INSTALL is not",
	"from dbgen(sf = 0)":                                 "dbgen is not",
	"attach 'x.db'":                                      "ATTACH is not",
	"with c as (select 1) merge into t using c on true":  "expected WHEN, not the end",
	"with c as (delete from t returning *) from c":       "DELETE inside WITH is not",
	"explain analyze create table t (a int)":             "EXPLAIN CREATE is not",
	"explain with c as (select 1) delete from t":         "EXPLAIN DELETE is not",
	"copy t from 'x.csv'":                                "COPY FROM is not",
	"copy (delete from t returning *) to 'x.csv'":        "expected a query",
	"select 1 into t":                                    "SELECT INTO is not",
	"from t at (version => 1)":                           "AT is not",
	"from information_schema.tables":                     "INFORMATION_SCHEMA is not",
	"insert into t values (1) on conflict do replace":    "expected NOTHING or UPDATE SET",
	"insert into t partition (a = 1) values (1)":         "only INSERT OVERWRITE",
	"insert into t select 1 returning *":                 "RETURNING is not",
	"insert into t default values":                       "DEFAULT VALUES is not",
	"insert into t values (1, 2), (3)":                   "column 30: this row has 1 values",
	"insert into s.t values (1)":                         "no schemas",
	"update t set a = 1 limit 1":                         "LIMIT is not",
	"update t set t.a = 1":                               "name alone",
	"update t set (a, b) = (1)":                          "differ in number",
	"update t set a = where b":                           "expected a value, not where",
	"delete from t where":                                "expected a condition, not the end",
	"delete from t wher id = 1":                          "expected the end of the statement, not id",
	"delete from t where a) or (true":                    "this ) closes nothing",
	"delete from t where (a; drop table t)":              "this ( is never closed",
	"delete from t\x00 where a":                          "0x00 is not text",
	"select 'a":                                          "column 8: this quote is never closed",
	"select 1 /* /* */":                                  "this comment is never closed",
	"select ?, $a":                                       "not both",
	"select $0":                                          "numbered from 1",
	"create table t":                                     "expected columns",
	"create table t (a date default now())":              "DEFAULT of now is not",
	"create table t (a int unique)":                      "UNIQUE is not",
	"create table t (a int, check (a > 0))":              "CHECK is not",
	"create table t (a int, foreign key (a) references)": "FOREIGN KEY is not",
	"create table t (a interval)":                        `unknown type "interval"`,
	"create table t (a map(int[], int))":                 "key cannot be a list",
	"create table t (a list<int, int>)":                  "expected >",
	"create table t (a struct(b int, B int))":            "two fields",
	"create table t (a decimal(39,0))":                   "out of range",
	"create table t (a timestamp(9))":                    "no such size",
	"alter table t drop a, rename to u":                  "RENAME TO is not",
	"alter view v add a int":                             "expected RENAME",
	"alter table t alter a set not null":                 "SET NOT NULL is not",
	"alter table t alter a type int using 1":             "USING is not",
	"drop table t cascade":                               "CASCADE is not",
	"drop table t, u":                                    "several tables",

	"create materialized view v as select a, count(*) from t group by b":                     "just the columns",
	"create materialized view v as select a, count(*) from t group by a having count(*) > 1": "having in a view",
	"create materialized view v as select a + 1, count(*) from t group by 1":                 "this item of a view",

	"insert or ignore into t values (1) on conflict do nothing":                        "goes with a plain INSERT",
	"insert into t values (1) on conflict on constraint c do nothing":                  "a constraint's name",
	"merge into t using s when matched then delete":                                    "expected ON or USING",
	"merge into t using s on a when matched then insert":                               "expected UPDATE, DELETE, DO NOTHING or ERROR",
	"merge into t using s on a when not matched then delete":                           "expected INSERT, DO NOTHING or ERROR",
	"merge into t using s on a when not matched by source then update set *":           "no source row",
	"merge into t using s on a when not matched then insert (a, b) values (1)":         "differ in number",
	"merge into t using s on a when matched then delete when matched and b then error": "can never apply",
	"merge into t using s using (a) when matched then delete returning *":              "RETURNING is not",
}

func TestBracketsNestUpToTheLimit(t *testing.T) {
	for _, pair := range []string{"()", "[]", "{}"} {
		nested := func(n int) string { return "select " + strings.Repeat(pair[:1], n) + "1" + strings.Repeat(pair[1:], n) }
		if _, err := syntax.Parse(nested(limit.SQLDepth)); err != nil {
			t.Error(err)
		}
		const want = "line 1, column 1008: brackets nest more than 1000 deep"
		if _, err := syntax.Parse(nested(limit.SQLDepth + 1)); !errors.Is(err, fault.ErrInvalid) || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for script, want := range refused {
		if _, err := syntax.Parse(script); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, and not %q", script, err, want)
		}
	}
}

const varied = `-- a comment; with a semicolon
	select ';', "a;""b", e'\';', $x$;$$;$x$, a$b; ;
	with c(x) as (select ?) update t set a = b is distinct from c.from, (d, e) = (f(1, 2), default) from c where?;
	insert into t (a, "values") values (?1, [1, 2]), (3, {'a': 4}),;
	insert into t values (1) union select 2;
	create table t (a numeric(5), "check" character varying(3), primary key (a)) with (bucket_size = '1MiB', bloom = (a, "check"));
	alter table t add b double precision group g, set (auto-compact = FALSE)`

func TestAScriptIsCutIntoOutlines(t *testing.T) {
	script, err := syntax.Parse(varied)
	if err != nil || len(script.Statements) != 6 {
		t.Fatal(script, err)
	}
	s := script.Statements
	update, values, query := s[1].Body.(*syntax.Update), s[2].Body.(*syntax.Insert), s[3].Body.(*syntax.Insert)
	create, alter := s[4].Body.(*syntax.Create), s[5].Body.(*syntax.Alter)
	for _, pair := range [][2]any{
		{s[0].Text.String(), `select ';', "a;""b", e'\';', $x$;$$;$x$, a$b`},
		{[]int{s[0].Line, s[5].Line, script.Positional}, []int{2, 7, 2}},
		{update.With.String(), "with c(x) as (select $p1)"},
		{update.Columns, []string{"a", "d", "e"}},
		{update.Values[0].String() + "|" + update.Values[1].String() + "|" + update.Values[2].String(), "b is distinct from c.from|f(1, 2)|"},
		{update.From.String() + "|" + update.Where.String(), "c|$p2"},
		{values.Columns, []string{"a", "values"}},
		{values.Values[1][1].String(), "{'a': 4}"},
		{query.Query.String(), "values (1) union select 2"},
		{create.Columns[0].Type.String() + create.Columns[1].Type.String(), "decimal(5,0)string"},
		{create.Options, []syntax.Option{{"key", `"a"`}, {"bucket-size", "1MiB"}, {"bloom", `"a","check"`}}},
		{alter.Steps[0].Column.Group, "g"},
		{alter.Steps[1].Options, []syntax.Option{{"auto-compact", "false"}}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("got %v, and not %v", pair[0], pair[1])
		}
	}
}

func TestOneLineKeepsTheLineBreaksOfStrings(t *testing.T) {
	if got := syntax.OneLine("select 'a\\\nb', -- c\n 1;\n"); got != `select E'a\\\nb', 1;` {
		t.Error(got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(varied)
	f.Add(`begin isolation level read committed, read only; create or replace view v (a) as from t; alter view v rename to w; end`)
	f.Add(`merge into t x using (values (1)) s(a) on case when s.a then 1 end when matched and b then update set (a, b) = row(1, 2)
		when not matched then insert * when not matched by source then error 'no'`)
	f.Add(`insert into t as x values (1) on conflict (a) do update set b = excluded.b where c; insert overwrite t partition (a = 1, b) from u`)
	for script := range refused {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, text string) {
		syntax.Complete(text)
		if strings.ContainsAny(syntax.OneLine(text), "\r\n") {
			t.Errorf("%q is not one line", syntax.OneLine(text))
		}
		script, err := syntax.Parse(text)
		if err != nil {
			if !errors.Is(err, fault.ErrInvalid) || !strings.HasPrefix(err.Error(), "line ") {
				t.Errorf("the error %q has no class or no place", err)
			}
			return
		}
		for _, s := range script.Statements {
			// What DuckDB is given must be one statement, and the same one.
			again, err := syntax.Parse(s.Text.String() + ";")
			if err != nil || len(again.Statements) != 1 || again.Statements[0].Verb != s.Verb || len(again.Statements[0].Text) != len(s.Text) {
				t.Errorf("%q is read again as %v, %v", s.Text, again, err)
			}
		}
	})
}
