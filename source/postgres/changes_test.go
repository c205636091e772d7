package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func TestAnUnchangedLongValueSurvivesUpdatesAndChangesOfKey(t *testing.T) {
	keys := map[string][2]string{
		"int": {"1", "2"}, "text": {"a", "b"}, "uuid": {strings.Repeat("a", 32), strings.Repeat("b", 32)}, "numeric(30,2)": {"1234567890123456789012345.67", "2"},
		"timestamptz": {"2024-01-01 10:00:00.000001", "infinity"}, "timestamp": {"-infinity", "0044-03-15 BC"}, "date": {"infinity", "2024-01-01"},
		"bytea": {`\x00ff`, `\x01`}, "time": {"24:00", "10:00:00.5"}, "float8": {"0.1", "NaN"}, "bool": {"t", "f"}, "int[]": {"{1}", "{2}"},
	}
	f := newFixture(t)
	for typ, key := range keys {
		f.Exec(fmt.Sprintf(`CREATE TABLE "%s" (n int, id %[1]s PRIMARY KEY, body text); INSERT INTO "%[1]s" VALUES (0, '%s', %s)`, typ, key[0], long))
	}
	f.CatchUp()
	for typ, key := range keys {
		f.Exec(fmt.Sprintf(`UPDATE "%s" SET n = 1; UPDATE "%[1]s" SET id = '%s'; UPDATE "%[1]s" SET id = '%[3]s', n = 2`, typ, key[1], key[0]))
	}
	f.CatchUp()
	for typ := range keys {
		got, err := f.Rows(typ, "n", "body")
		if want := f.Query(`SELECT n, body FROM "` + typ + `"`); err != nil || !slices.Equal(got, want) || f.Copies(typ) != 1 {
			t.Errorf("with a key of %s, the rows are %.20q (%v) after %d copies, want %.20q", typ, got, err, f.Copies(typ), want)
		}
	}
	f.ExpectNoDifference()
}

func TestAKeyThatIsStoredOutOfLineIsTakenFromTheOldRow(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id text PRIMARY KEY, n int)", "ALTER TABLE t ALTER id SET STORAGE EXTERNAL", "INSERT INTO t VALUES (left("+long+", 2500), 1)")
	f.CatchUp()
	f.Exec("UPDATE t SET n = 2")
	f.CatchUp()
	f.ExpectEqual("t")
}

func TestATableWithoutAnIdentityTakesInsertsAndStaysWritable(t *testing.T) {
	f := newFixture(t, "CREATE TABLE bare (n int)", "CREATE TABLE deferred (n int PRIMARY KEY DEFERRABLE)",
		"CREATE TABLE nothing_ (n int PRIMARY KEY); ALTER TABLE nothing_ REPLICA IDENTITY NOTHING",
		"CREATE TABLE parted (n int PRIMARY KEY) PARTITION BY LIST (n); CREATE TABLE leaf PARTITION OF parted DEFAULT; ALTER TABLE leaf REPLICA IDENTITY NOTHING",
		"CREATE TABLE indexed (n int NOT NULL); CREATE UNIQUE INDEX i ON indexed (n); ALTER TABLE indexed REPLICA IDENTITY USING INDEX i",
		"CREATE TABLE loses (n int PRIMARY KEY); INSERT INTO loses VALUES (1)")
	f.Start(source.Options{})
	for _, name := range []string{"bare", "deferred", "nothing_", "parted"} {
		f.ExpectSaid(name + " takes only inserts")
		f.Exec(fmt.Sprintf("INSERT INTO %s VALUES (1); UPDATE %[1]s SET n = 2; DELETE FROM %[1]s; INSERT INTO %[1]s VALUES (3)", name))
		f.Expect(name, "1", "3")
	}
	f.ExpectSaid("copied indexed")
	f.Exec("INSERT INTO indexed VALUES (1); UPDATE indexed SET n = 2")
	f.Expect("indexed", "2")

	f.ExpectSaid("copied loses")
	f.Exec("ALTER TABLE loses DROP CONSTRAINT loses_pkey")
	f.ExpectSaid("loses takes only inserts")
	f.Exec("UPDATE loses SET n = 2", "ALTER TABLE loses ADD PRIMARY KEY (n)")
	f.Expect("loses", "2")
}

func TestDDLIsFollowedWithACopyOnlyWhereTheLogLeavesADoubt(t *testing.T) {
	cases := []struct {
		ddl, columns string
		copied       bool
	}{
		{"ALTER TABLE t ADD c int DEFAULT 7", "id int32, a int32, b string, c int32", false},
		{"ALTER TABLE t ADD c int; UPDATE t SET c = 1 WHERE id = 1; ALTER TABLE t ADD d text DEFAULT 'x'", "id int32, a int32, b string, c int32, d string", false},
		{"ALTER TABLE t ADD c int DEFAULT 7; ALTER TABLE t ALTER c SET DEFAULT 8", "id int32, a int32, b string, c int32", false},
		{"ALTER TABLE t DROP b", "id int32, a int32", false},
		{"ALTER TABLE t RENAME b TO c", "id int32, a int32, c string", false},
		{"ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b", "id int32, b int32, a string", false},
		{"ALTER TABLE t ALTER b TYPE text", "id int32, a int32, b string", false},
		{"INSERT INTO t VALUES (5); TRUNCATE t; INSERT INTO t VALUES (6)", "id int32, a int32, b string", false},
		{"CLUSTER t USING t_pkey", "id int32, a int32, b string", false},
		{"ALTER TABLE t ADD c int DEFAULT (random() * 1000)::int", "id int32, a int32, b string, c int32", true},
		{"ALTER TABLE t ALTER a TYPE int USING a + 1", "id int32, a int32, b string", true},
		{"ALTER TABLE t ALTER a TYPE bigint, ALTER id TYPE bigint", "id int64, a int64, b string", true},
		{"ALTER TABLE t ALTER a TYPE text", "id int32, a string, b string", true},
		{"ALTER TABLE t DROP b, ADD b varchar(9)", "id int32, a int32, b string", true},
		{"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, b); ALTER TABLE t ALTER b SET DEFAULT ''", "id int32, a int32, b string", true},
		{"DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, z int)", "id int32, z int32", true},
	}
	f := newFixture(t)
	in := func(i int, statements string) { f.Exec(fmt.Sprintf("SET LOCAL search_path = s%d; %s", i, statements)) }
	for i := range cases {
		in(i, fmt.Sprintf("CREATE SCHEMA s%d; CREATE TABLE t (id int PRIMARY KEY, a int, b varchar(9)); INSERT INTO t VALUES (1, 10, 'one'), (2, 20, 'two')", i))
	}
	f.Must(f.Once(source.Options{Tables: []string{"*.t"}}))
	for i, c := range cases {
		in(i, "INSERT INTO t VALUES (3, 30, 'three'); "+c.ddl+"; INSERT INTO t (id) VALUES (4)")
	}
	f.CatchUp()
	for i, c := range cases {
		name := fmt.Sprintf("s%d_t", i)
		got, err := f.Rows(name)
		if want := f.Query(fmt.Sprintf("SELECT * FROM s%d.t", i)); err != nil || !slices.Equal(got, want) || f.Columns(name) != c.columns || f.Copies(name) > 1 != c.copied {
			t.Errorf("after %s, the table is (%s) %q (%v) in %d copies, want (%s) %q", c.ddl, f.Columns(name), got, err, f.Copies(name), c.columns, want)
		}
	}
}

func TestWhatTheLogDoesNotShowIsFoundWithNoFurtherChange(t *testing.T) {
	f := newFixture(t, "CREATE TYPE mood AS ENUM ('ok')", "CREATE TABLE t (id int PRIMARY KEY, m mood, p numeric(3,1))", "INSERT INTO t VALUES (1, 'ok', 1.5)")
	f.Start(source.Options{})
	f.Expect("t", "1|ok|1.5")
	f.Exec("ALTER TYPE mood ADD VALUE 'bad'; ALTER TABLE t ADD n int DEFAULT 3, ALTER p TYPE numeric(9,1)")
	f.Expect("t", "1|ok|1.5|3")
	if got := f.Columns("t"); got != "id int32, m string, p decimal(9,1), n int32" || f.Copies("t") != 1 {
		t.Errorf("the columns are %s after %d copies", got, f.Copies("t"))
	}
	f.Exec("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "CREATE TABLE fresh AS SELECT 5 AS n")
	f.Expect("t", "1|fine|1.5|3")
	f.Expect("fresh", "5")

	publication := f.Query("SELECT pubname FROM pg_publication_tables WHERE tablename = 't'")[0]
	f.Exec("ALTER PUBLICATION "+publication+" DROP TABLE t", "UPDATE t SET n = 4", "ALTER PUBLICATION "+publication+" ADD TABLE t")
	f.Expect("t", "1|fine|1.5|4")

	f.Must(f.Lake.Drop(t.Context(), "fresh"))
	f.Expect("fresh", "5")
}

func TestTablesAreRenamedAndLeft(t *testing.T) {
	f := newFixture(t, "CREATE TABLE a AS SELECT 1 AS n", "CREATE TABLE b AS SELECT 2 AS n", "CREATE TABLE c AS SELECT 3 AS n", "CREATE TABLE d AS SELECT 4 AS n")
	f.CatchUp()
	f.Exec("ALTER TABLE a RENAME TO x; ALTER TABLE b RENAME TO a; ALTER TABLE x RENAME TO b; INSERT INTO a VALUES (20); DROP TABLE c; ALTER TABLE d RENAME TO c")
	f.CatchUp()
	f.Expect("a", "2", "20")
	f.Expect("b", "1")
	f.Expect("c", "4")
	if f.Copies("a")+f.Copies("b") != 2 {
		t.Error("a rename took a copy")
	}

	f.Must(f.Once(source.Options{Tables: []string{"a"}}))
	f.Exec("INSERT INTO a VALUES (21); INSERT INTO b VALUES (10)")
	f.CatchUp()
	f.Expect("a", "2", "20", "21")
	f.Expect("b", "1")
	if got := f.Query("SELECT tablename FROM pg_publication_tables"); !slices.Equal(got, []string{"a"}) {
		t.Errorf("%v are published", got)
	}
	f.Must(f.Once(source.Options{Tables: []string{"a", "public.b"}}))
	f.Expect("b", "1", "10")
}

func TestPartitionsGoByTheirRoot(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, s text) PARTITION BY LIST (id)", "CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1)",
		"CREATE TABLE t2 (s text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION t2 FOR VALUES IN (2)", "INSERT INTO t VALUES (1, "+long+")")
	f.CatchUp()
	for _, step := range []struct {
		statements string
		copies     int
	}{
		{"UPDATE t SET id = 2; INSERT INTO t VALUES (1, 'a')", 1},
		{"BEGIN; CREATE TABLE t3 PARTITION OF t FOR VALUES IN (3); COMMIT; INSERT INTO t VALUES (3, 'c')", 1},
		{"CREATE TABLE t4 (LIKE t); ALTER TABLE t ATTACH PARTITION t4 FOR VALUES IN (4)", 1},
		{"ALTER TABLE t ADD n int DEFAULT 5", 1},
		{"CREATE TABLE t5 (LIKE t); INSERT INTO t5 VALUES (5); ALTER TABLE t ATTACH PARTITION t5 FOR VALUES IN (5)", 2},
		{"TRUNCATE t1", 3},
		{"DROP TABLE t2", 4},
		{"CREATE TABLE t6 PARTITION OF t FOR VALUES IN (6); INSERT INTO t VALUES (6); DROP TABLE t6", 5},
		{"ALTER TABLE t DETACH PARTITION t3; UPDATE t3 SET s = 'unseen'; ALTER TABLE t ATTACH PARTITION t3 FOR VALUES IN (3)", 6},
		{"CREATE TABLE t7 PARTITION OF t FOR VALUES IN (7); INSERT INTO t VALUES (7); TRUNCATE t7", 7},
	} {
		f.Exec(step.statements)
		f.CatchUp()
		if f.ExpectEqual("t"); f.Copies("t") != step.copies {
			t.Fatalf("after %s there were %d copies, want %d", step.statements, f.Copies("t"), step.copies)
		}
	}
	if names, err := f.Lake.Tables(t.Context()); err != nil || !slices.Equal(names, []string{source.StateTable, "t"}) {
		t.Errorf("the tables are %v (%v)", names, err)
	}
}

// write loads CSV into one of the lake's tables.
func (f fixture) write(name, csv string, groups ...string) {
	f.Helper()
	t, err := f.Lake.Table(f.Context(), name)
	f.Must(err)
	path := filepath.Join(f.TempDir(), "rows.csv")
	f.Must(os.WriteFile(path, []byte(csv), 0o600))
	in, err := format.Open([]string{path}, format.Options{})
	f.Must(err)
	defer in.Close()
	f.Must(in.Load(f.Context(), t, table.LoaderOptions{WriterOptions: table.WriterOptions{Groups: groups}}))
}

// addGroup gives one of the lake's tables a group with a column of integers.
func (f fixture) addGroup(name, group, column string) {
	f.Helper()
	f.alter(name, table.AddGroup(group, nil), table.AddColumn(arrow.Field{Name: column, Type: arrow.PrimitiveTypes.Int32}, group))
}

func (f fixture) alter(name string, alterations ...table.Alteration) {
	f.Helper()
	t, err := f.Lake.Table(f.Context(), name)
	f.Must(err)
	_, err = t.Alter(f.Context(), alterations...)
	f.Must(err)
}

func TestASourceColumnNeverTakesThePlaceOfAnotherGroups(t *testing.T) {
	f := newFixture(t, oneTable)
	f.CatchUp()
	f.addGroup("t", "ml", "score")
	f.write("t", "id,score\n1,10\n", "ml")
	f.Exec("ALTER TABLE t ADD score int DEFAULT 7")
	for _, o := range []source.Options{{}, {Recopy: []string{"t"}}} {
		f.refuses(f.Once(o), `group "ml"`, "tarn alter t --rename score=NEW")
	}
	f.alter("t", table.RenameColumn("score", "own_score"))
	f.CatchUp()
	f.Expect("t", "1|10|7")
}

func TestACopyNamesTheColumnsOfTheUsersThatItDrops(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, gone int)", "INSERT INTO t VALUES (1, 1)")
	f.CatchUp()
	f.addGroup("t", "ml", "score")
	f.alter("t", table.AddColumn(arrow.Field{Name: "stray", Type: arrow.PrimitiveTypes.Int32}, ""))
	f.Exec("ALTER TABLE t DROP gone")
	f.Must(f.Once(source.Options{Recopy: []string{"t"}}))
	f.ExpectSaid("has dropped t.stray")
	if strings.Count(f.Said(), "has dropped") > 1 {
		t.Error("it warned of other columns too")
	}
}

func TestColumnsOfOtherGroupsOutlastAllThatTheMirrorDoes(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, 2)")
	f.CatchUp()
	f.addGroup("t", "ml", "score")
	f.write("t", "id,score\n1,10\n9,90\n", "ml")

	f.Exec("DELETE FROM t WHERE id = 1")
	f.CatchUp()
	f.Expect("t", "1|(null)|10", "2|2|(null)", "9|(null)|90")
	f.Exec("TRUNCATE t", "INSERT INTO t VALUES (1, 5), (3, 3)")
	f.CatchUp()
	f.Expect("t", "1|5|10", "3|3|(null)", "9|(null)|90")
	f.write("t", "id,n\n4,4\n")
	f.Must(f.Once(source.Options{Recopy: []string{"t"}}))
	f.Expect("t", "1|5|10", "3|3|(null)", "9|(null)|90")
	f.ExpectNoDifference()

	f.Exec("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n)")
	f.refuses(f.Once(source.Options{}), `group "ml"`)
}

func TestAnEmptyTableIsTakenWithItsTypesAndGroups(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, n int, s text)", "INSERT INTO t VALUES (1, 2, 'x')")
	schema, err := table.ParseSchema("id int64, score int32, n float64")
	f.Must(err)
	_, err = f.Lake.Create(t.Context(), "t", table.Spec{Schema: schema, Key: []string{"id"}, Groups: []table.Group{{Name: "ml", Columns: []string{"score"}}}})
	f.Must(err)
	f.CatchUp()
	f.Exec("INSERT INTO t VALUES (3, 4, 'y')")
	f.CatchUp()
	f.Expect("t", "1|(null)|2|x", "3|(null)|4|y")
	f.Must(expect([]string{f.Columns("t")}, "id int64, score int32, n float64, s string"))
	f.ExpectNoDifference()
}

func TestATableThatWasDroppedOrReplacedInTheLakeIsNotTakenForTheMirrors(t *testing.T) {
	f := newFixture(t, oneTable)
	replace := func() {
		f.Must(f.Lake.Drop(t.Context(), "t"))
		schema, err := table.ParseSchema("id int32")
		f.Must(err)
		_, err = f.Lake.Create(t.Context(), "t", table.Spec{Schema: schema, Key: []string{"id"}})
		f.Must(err)
	}
	f.CatchUp()
	f.Must(f.Lake.Drop(t.Context(), "t"))
	f.Exec("INSERT INTO t VALUES (2)")
	f.CatchUp()
	replace()
	f.Exec("INSERT INTO t VALUES (3)")
	f.CatchUp()
	f.Expect("t", "1", "2", "3")
	replace()
	f.write("t", "id\n9\n")
	f.refuses(f.Once(source.Options{}), "did not make", "--recopy t")
	f.Must(f.Once(source.Options{Recopy: []string{"t"}}))
	f.Expect("t", "1", "2", "3")
}

func TestARecopyEndsThoughKeysWithLongValuesKeepChanging(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, body text)", "INSERT INTO t SELECT generate_series(-20000, 0)", "INSERT INTO t VALUES (1, "+long+")")
	f.CatchUp()
	f.write("t", "id,body\n0,wrong\n")
	f.Start(source.Options{Recopy: []string{"t"}})
	f.Eventually(func() error {
		f.Exec(slices.Repeat([]string{"UPDATE t SET id = id + 1 WHERE id > 0"}, 20)...)
		return expect([]string{fmt.Sprint(f.Copies("t"))}, "2")
	})
	f.CatchUp()
	f.ExpectEqual("t")
}

func TestATableThatTheLakeCannotHaveIsNamedBeforeAnythingIsMade(t *testing.T) {
	f := newFixture(t, `CREATE TABLE blank (" " int)`, "CREATE TABLE twice (_op int, _op_ int)", "CREATE TABLE "+source.StateTable+" (n int)", "CREATE TABLE \"two\nlines\" (n int)")
	for _, pattern := range []string{"blank", "twice", source.StateTable, "two*"} {
		f.refuses(f.Once(source.Options{Tables: []string{pattern}, Recopy: []string{"*"}}), "leave it out of --tables")
	}
	f.Must(expect(f.Query("SELECT pubname FROM pg_publication")))
}

func TestTheCheckNamesRowsThatDifferAndNotThoseThatAreLate(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i", "CREATE TABLE bare AS SELECT 1 AS n")
	f.CatchUp()
	f.Exec("UPDATE t SET n = 0 WHERE id > 500", "ALTER TABLE t ADD late int DEFAULT 1", "INSERT INTO bare VALUES (1)")
	f.ExpectNoDifference()

	f.write("t", "_op,id,n\n+U,1,\n-D,2,\n+I,-3,3\n")
	f.write("bare", "n\n1\n")
	got, err := f.Check(t.Context(), f.Lake, f.URL, "")
	f.Must(err)
	if len(got) != 2 || !slices.Equal(got[0].Samples, []string{"n=1 differs"}) || got[0].LakeRows != 3 || got[0].SourceRows != 2 ||
		!slices.Equal(got[1].Samples, []string{"id=-3 is only in the lake", "id=1 differs", "id=2 is missing from the lake"}) {
		t.Fatalf("the check found %+v", got)
	}
	f.Must(f.Once(source.Options{Recopy: []string{"t", "bare"}}))
	f.ExpectNoDifference()
}

func TestATransactionLargerThanMemoryLandsInOneCommit(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (0)")
	f.CatchUp()
	f.Exec("INSERT INTO t SELECT i, repeat(md5(i::text), 8) FROM generate_series(1, 100000) i; DELETE FROM t WHERE id % 2 = 0")
	small, err := table.Open(f.Dir, table.Options{Memory: 8 << 20})
	f.Must(err)
	defer small.Close()
	f.Must(f.Mirror(t.Context(), small, f.URL, source.Options{Once: true}))
	f.ExpectEqual("t")
	mirrored, err := f.Lake.Table(t.Context(), "t")
	f.Must(err)
	if d, err := mirrored.Describe(t.Context()); err != nil || d.Commit != 2 {
		t.Errorf("the table is at commit %d (%v), want one for the copy and one for the transaction", d.Commit, err)
	}
}

func TestALargeTableIsReadInRangesWhileItChanges(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int, n int) PARTITION BY HASH (id)",
		"CREATE TABLE a PARTITION OF t FOR VALUES WITH (MODULUS 4, REMAINDER 0) WITH (fillfactor = 10)",
		"CREATE TABLE b PARTITION OF t FOR VALUES WITH (MODULUS 4, REMAINDER 2)",
		"CREATE TABLE c PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1) WITH (fillfactor = 10)",
		"INSERT INTO t SELECT i, i FROM generate_series(1, 150000) i")
	f.Must(expect(f.Query("SELECT pg_relation_size('c') > 3 * 1024 * 8192"), "true"))
	f.Start(source.Options{})
	for id := 0; f.Copies("t") == 0; id-- {
		f.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", id))
	}
	f.CatchUp()
	f.ExpectEqual("t")
}

func TestACopyWaitsForItsTablesWritersWhileTheOthersGoOn(t *testing.T) {
	f := newFixture(t, "CREATE TABLE quick (id int PRIMARY KEY)", "CREATE TABLE slow (id int PRIMARY KEY)")
	f.Must(f.Once(source.Options{Tables: []string{"quick"}}))
	early, err := f.DB.Begin()
	f.Must(err)
	defer func() { _ = early.Rollback() }()
	_, err = early.Exec("INSERT INTO slow VALUES (1)") // before the table is published
	f.Must(err)

	f.Start(source.Options{Tables: []string{"*"}})
	f.Eventually(func() error { return expect(f.Query("SELECT tablename FROM pg_publication_tables"), "quick", "slow") })
	f.Exec("INSERT INTO slow VALUES (2)", "INSERT INTO quick VALUES (3)")
	f.Expect("quick", "3")
	if rows, err := f.Rows("slow"); err == nil {
		t.Fatalf("a table shows %v before it is copied", rows)
	}
	f.Must(early.Commit())
	f.Expect("slow", "1", "2")
}

func expect(got []string, want ...string) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return nil
}
