//go:build cgo

package sql_test

import (
	"fmt"
	"testing"

	"github.com/tarnlake/tarn/table/view"
)

func TestEverySpellingOfAPeriodPartitionsATable(t *testing.T) {
	f := newFixture(t, "")
	for i, clause := range []string{
		`PARTITION BY (day(TS), "a,b")`, `PARTITIONED BY (date_trunc('DAY', "ts"), "A,B")`, `PARTITION BY (days(ts), "a,b")`,
		`WITH (partition_by = 'day(Ts), "a,b"')`, `WITH (partition_by = (date_trunc('day', ts), "a,b"))`,
	} {
		f.exec(fmt.Sprintf(`CREATE TABLE t%d (ts timestamptz, "a,b" text) %s; CREATE TABLE like%[1]d LIKE t%[1]d`, i, clause))
		spec, err := f.table(fmt.Sprint("like", i)).Spec(t.Context())
		if f.must(err); fmt.Sprint(spec.PartitionBy) != "[day(ts) a,b]" {
			t.Errorf("%s gives %q", clause, spec.PartitionBy)
		}
	}
	f.refuses("CREATE TABLE bad (ts timestamp) PARTITION BY date_trunc('week', ts)", `"week" is not a period`)
	f.refuses("CREATE TABLE bad (d date) PARTITION BY hour(d)", "has no hour")
	f.refuses("CREATE TABLE bad (d date) PARTITION BY day(e)", `unknown column "e"`)
}

func TestStatementsTakeWholePeriods(t *testing.T) {
	f := newFixture(t, `CREATE TABLE e (ts timestamptz, region text, n int) PARTITION BY (day(ts), region);
		INSERT INTO e VALUES ('2024-03-01 01:00', 'eu', 1), ('2024-03-01 23:00', 'us', 2), ('2024-03-02 00:00', 'eu', 3), (NULL, 'eu', 4), ('infinity', 'eu', 5)`)
	const all = "SELECT string_agg(n, '' ORDER BY n) FROM e"
	if stats := f.gives(all+" WHERE date_trunc('day', ts) = '2024-03-02'", "3"); stats.BucketsRead != 1 {
		t.Errorf("one day takes %+v", stats)
	}
	f.exec("INSERT OVERWRITE e PARTITION (ts) VALUES ('2024-03-01 12:00', 'us', 6), (NULL, 'us', 7), ('infinity', 'eu', 8)")
	f.gives(all, "3678")
	f.exec("INSERT OVERWRITE e WHERE ts >= '2024-03-02' AND ts < '2024-03-03' VALUES ('2024-03-02 09:00', 'eu', 9)")
	f.refuses("INSERT OVERWRITE e WHERE ts > '2024-03-02' VALUES ('2024-03-02 09:00', 'eu', 0)", "part of a partition of day(ts)")
	f.exec("DELETE FROM e WHERE upper(region) = 'US'")
	f.gives(all, "89")
}

func TestStatementsMoveRows(t *testing.T) {
	f := newFixture(t, `CREATE TABLE o (id int PRIMARY KEY, state text) PARTITION BY state; INSERT INTO o VALUES (1, 'open'), (2, 'open'), (3, 'open')`)
	f.exec("MERGE INTO o USING (VALUES (1, 'open')) s(id, state) ON o.id = s.id AND o.state = s.state WHEN MATCHED THEN UPDATE SET state = 'paid'")
	f.exec("UPDATE o SET state = 'lost' WHERE id = 2")
	f.refuses("INSERT OVERWRITE o PARTITION (state = 'open') VALUES (4)", "outside its key")
	if commit := f.exec("DELETE FROM o WHERE state = 'open'"); commit.Rows != 1 {
		t.Errorf("the delete is %+v", commit)
	}
	f.gives("SELECT string_agg(id || state, '' ORDER BY id) FROM o", "1paid2lost")
}

func TestAViewByPeriodsEqualsItsQuery(t *testing.T) {
	f := newFixture(t, `CREATE TABLE e (id int PRIMARY KEY, ts timestamptz, d date);
		INSERT INTO e SELECT i, to_timestamp(i * 40001), DATE '1970-01-01' + (7 * i)::int FROM range(-200, 200) r(i);
		INSERT INTO e VALUES (1000, NULL, NULL), (1001, 'infinity', '-infinity')`)
	for i, query := range []string{
		"SELECT date_trunc('month', ts) AS m, min(ts) AS least, count(*) AS n FROM e WHERE ts <> '1970-01-01' GROUP BY m",
		"SELECT date_trunc('year', d) y, date_trunc('day', ts), max(id) FROM e GROUP BY date_trunc('day', ts), 1",
	} {
		name := fmt.Sprint("v", i)
		f.exec("CREATE MATERIALIZED VIEW " + name + " AS " + query)
		f.exec(fmt.Sprintf("DELETE FROM e WHERE id BETWEEN %d AND %d", 100*i-45, 100*i+40)) // more than a min has in reserve
		_, err := view.Refresh(t.Context(), f.table(name))
		f.must(err)
		f.gives(fmt.Sprintf("SELECT count(*) FROM ((FROM %s EXCEPT ALL %s) UNION ALL (%[2]s EXCEPT ALL FROM %[1]s))", name, query), "0")
	}
	f.refuses("CREATE MATERIALIZED VIEW bad AS SELECT hour(ts), count(*) FROM e GROUP BY 1", "group by date_trunc('hour', column)")
	f.refuses("CREATE MATERIALIZED VIEW bad AS SELECT date_trunc('day', ts) AS ts, count(*) FROM e GROUP BY ts", "just the columns that it selects")
}
