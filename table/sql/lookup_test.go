//go:build cgo

package sql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

const keyedTables = `
	CREATE TABLE t (Id BIGINT PRIMARY KEY, s VARCHAR, n INT DEFAULT 7, tags VARCHAR[], j JSON, "order" UUID);
	INSERT INTO t (id, s, tags, j) VALUES (1, 'one', ['a', NULL], '{"a": 1}'), (-2, NULL, [], NULL), (3, 'gone', NULL, NULL), (70000, '', NULL, NULL);
	DELETE FROM t WHERE id = 3;
	CREATE TABLE pair (day DATE, name VARCHAR, v INT, PRIMARY KEY (day, name)) PARTITION BY (day);
	INSERT INTO pair VALUES ('2024-03-01', 'it''s', 1), ('2024-03-01', '1', 2), ('2024-03-01', '01', 3);
	CREATE TABLE kinds (i INT, d DECIMAL(9,3), b BOOLEAN, u UUID, ts TIMESTAMP, tz TIMESTAMPTZ, clock TIME, PRIMARY KEY (i, d, b, u, ts, tz, clock));
	INSERT INTO kinds VALUES (1, 1.000, true, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-03-01 10:00:00.5', '2024-03-01 10:00:00Z', '14:05:00');
	CREATE VIEW v AS FROM t`

func show(batch arrow.RecordBatch) string {
	var shown strings.Builder
	for i, f := range batch.Schema().Fields() {
		fmt.Fprintln(&shown, f.Name, table.TypeName(f), batch.Column(i))
	}
	return shown.String()
}

// wantAsDuckDB reports whether a query was answered by a lookup, and fails if DuckDB then answers otherwise.
func wantAsDuckDB(t *testing.T, conn *sql.Conn, query string, params ...any) bool {
	t.Helper()
	row := conn.TryLookup(t.Context(), query, params...)
	if row == nil {
		return false
	}
	for batch, err := range conn.Query(t.Context(), query, params...) {
		if err != nil {
			t.Errorf("%s: the lookup gives\n%sand DuckDB %v", query, show(row), err)
		} else if show(batch) != show(row) {
			t.Errorf("%s: the lookup gives\n%sand DuckDB\n%s", query, show(row), show(batch))
		}
	}
	return true
}

var lookupCases = []struct {
	lookedUp bool
	query    string
	params   []any
}{
	{true, "SELECT * FROM t WHERE id = 1", nil},
	{true, `select ID, X.s AS "S", x."order" from T as x where -2 = x.id limit 1;`, nil},
	{true, "SELECT t.* FROM t /* deleted */ WHERE id = '3'", nil},
	{true, "SELECT n FROM t WHERE id = CAST($2 AS INTEGER) LIMIT $1", []any{1, int64(70000)}},
	{true, "SELECT v FROM pair WHERE name = 'it''s' AND day = DATE '2024-03-01'", nil},
	{true, "SELECT v FROM pair WHERE name = $1::VARCHAR AND day = $2", []any{"01", "2024-03-01"}},
	{true, `SELECT * FROM kinds WHERE i = 1 AND d = 1.000 AND b = TRUE AND u = 'A0EEBC99-9c0b-4ef8-bb6d-6bb9bd380a11'
		AND ts = '2024-03-01T10:00:00.500' AND tz = '2024-03-01 12:00:00+02' AND clock = '14:05:00'::TIME`, nil},
	{false, "SELECT v FROM pair WHERE name = 1 AND day = '2024-03-01'", nil},
	{false, "SELECT v FROM pair WHERE name = '1' AND day = '2024-02-30'", nil},
	{false, "SELECT v FROM pair WHERE name = '1' AND name = '1'", nil},
	{false, "SELECT n FROM t WHERE id = 70000::SMALLINT", nil},
	{false, "SELECT n FROM t WHERE id = '0.6'", nil},
	{false, "SELECT n FROM t WHERE id = 1e0", nil},
	{false, "SELECT n FROM t WHERE id = 1 AND n = 8", nil},
	{false, "SELECT n FROM t WHERE id = 1 OR true", nil},
	{false, "SELECT n FROM t WHERE id = 1 LIMIT 0", nil},
	{false, "SELECT n FROM t WHERE id = 1; DELETE FROM t", nil},
	{false, "SELECT n FROM t WHERE id = $1", []any{nil}},
	{false, "SELECT n FROM t WHERE id = $1", []any{1, 2}},
	{false, "SELECT order FROM t WHERE id = 1", nil},
	{false, "SELECT t.n FROM t x WHERE id = 1", nil},
	{false, "SELECT n, n FROM t WHERE id = 1", nil},
	{false, "SELECT n FROM v WHERE id = 1", nil},
}

func TestALookupGivesWhatDuckDBWouldOrNothing(t *testing.T) {
	f := newFixtureWith(t, sql.Options{ExactTypes: true}, keyedTables)
	conn := f.db.Conn()
	defer conn.Close()
	for _, c := range lookupCases {
		if wantAsDuckDB(t, conn, c.query, c.params...) != c.lookedUp {
			t.Errorf("%s: looked up is not %t", c.query, c.lookedUp)
		}
	}
	for _, change := range []string{
		"ALTER TABLE t RENAME s TO title", "BEGIN; UPDATE t SET n = 8", "ALTER TABLE t ADD z INT DEFAULT 1", "ROLLBACK",
		"ALTER TABLE t RENAME TO old; CREATE TABLE t (id INT PRIMARY KEY)", "DROP TABLE t; ALTER TABLE old RENAME TO t",
	} {
		_, err := conn.Exec(t.Context(), change)
		f.must(err)
		if !wantAsDuckDB(t, conn, "SELECT * FROM t WHERE id = 1") {
			t.Errorf("after %s there is no lookup", change)
		}
	}
}

func FuzzLookup(f *testing.F) {
	for _, c := range lookupCases {
		f.Add(c.query)
	}
	lake, err := table.Open(f.TempDir(), table.Options{NoMaintenance: true})
	if err != nil {
		f.Fatal(err)
	}
	defer lake.Close()
	db, err := sql.Open(lake, sql.Options{NoFiles: true})
	if err != nil {
		f.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(f.Context(), keyedTables); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, query string) { wantAsDuckDB(t, db.Conn(), query) })
}

func TestDescribeTellsTypesAndRunsNothing(t *testing.T) {
	f := newFixtureWith(t, sql.Options{ExactTypes: true}, keyedTables)
	types := func(fields []arrow.Field) string {
		var names []string
		for _, field := range fields {
			if field.Type.ID() == arrow.INTERVAL_MONTH_DAY_NANO {
				names = append(names, "interval")
			} else {
				names = append(names, table.TypeName(field))
			}
		}
		return strings.Join(names, " ")
	}
	for statement, want := range map[string]string{
		"SELECT $1, s FROM v WHERE id = $2 LIMIT $3":                                        "string int64 int64 -> string string",
		"SELECT d * $1, $2 + k.i, $3 || 'x' FROM kinds k":                                   "decimal(9,3) int32 string -> decimal(18,6) int32 string",
		"SELECT v FROM pair WHERE day = ANY($1) AND v IN $2 AND ($3 IS NULL OR v = $3)":     "list<date> list<int32> int32 -> int32",
		"SELECT day + $1, now() - $2, $3::INTERVAL FROM pair":                               "int32 interval interval -> date timestamptz string",
		"SELECT * FROM range($1)":                                                           "int64 -> int64",
		"INSERT INTO t (id, tags, n) VALUES ($1, $2, 1 + $3)":                               "int64 list<string> int32",
		"INSERT INTO pair VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET v = v + excluded.v*?":  "date string int32 int32",
		"UPDATE t SET s = $1, n = n + $2 WHERE id = $3":                                     "string int32 int64",
		"DELETE FROM t USING pair WHERE v = n AND day < $1":                                 "date",
		"MERGE INTO t USING pair ON id = v WHEN MATCHED AND day = $1 THEN UPDATE SET j = ?": "date json",
		"SHOW TABLES":  " -> string",
		"DROP TABLE t": "",
	} {
		s, err := f.db.Conn().Describe(t.Context(), statement)
		got := types(s.Params)
		if s.Schema != nil {
			got += " -> " + types(s.Schema.Fields())
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", statement, got, err, want)
		}
	}
	if _, err := f.db.Conn().Describe(t.Context(), "SELECT * FROM nothing WHERE id = $1"); !errors.Is(err, table.ErrNotFound) {
		t.Errorf("of a missing table: %v", err)
	}
	if row := f.db.Conn().TryLookup(t.Context(), "SELECT n FROM t WHERE id = 1"); row == nil || row.NumRows() != 1 {
		t.Error("describing has changed the table")
	}
}

func TestAJoinedTransactionIsItsOwnersToEnd(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id INT PRIMARY KEY)")
	tx, err := f.lake.Begin(t.Context(), table.TxOptions{})
	f.must(err)
	defer tx.Close()
	conn := f.db.Conn()
	conn.Join(tx)
	for _, statement := range []string{"INSERT INTO t VALUES (1)", "SELECT nothing", "COMMIT", "ROLLBACK", "BEGIN", "INSERT INTO t VALUES (2)"} {
		if _, err := conn.Exec(t.Context(), statement); (err == nil) != strings.HasPrefix(statement, "INSERT") {
			t.Errorf("%s: %v", statement, err)
		}
	}
	f.must(conn.Close())
	if commits, err := tx.Commit(t.Context()); err != nil || commits["t"].Rows != 2 {
		t.Errorf("the commit is %v, %v", commits, err)
	}
}
