package mysql_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
)

const (
	simple = "CREATE TABLE t (id int PRIMARY KEY, n int, s varchar(20))"
	filled = "INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'b'), (3, NULL, NULL)"
)

func TestKeys(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (n int, b varchar(9), a int, PRIMARY KEY (a, b(3)))", "INSERT INTO t VALUES (1, 'abcd', 1), (2, 'b', 2)",
		"CREATE TABLE unique_only (a int NOT NULL, n int, UNIQUE (a))", "CREATE TABLE keyless (n int)", "INSERT INTO keyless VALUES (1), (1)")
	f.CatchUp()
	f.follows("t", 0, "UPDATE t SET b = UPPER(b)", "UPDATE t SET a = a + 1 ORDER BY a DESC", "REPLACE INTO t VALUES (9, 'abcX', 2)")
	f.follows("unique_only", 0, "INSERT INTO unique_only VALUES (1, 1), (2, 2)", "UPDATE unique_only SET n = 5", "DELETE FROM unique_only WHERE a = 1")
	f.follows("unique_only", 1, "DROP INDEX a ON unique_only", "INSERT INTO unique_only VALUES (2, 6)")
	f.follows("keyless", 0, "INSERT INTO keyless VALUES (1), (2)")
	f.follows("keyless", 1, "BEGIN", "INSERT INTO keyless VALUES (3)", "DELETE FROM keyless WHERE n = 1 LIMIT 1", "COMMIT")
	f.ExpectSaid("keyless has no primary key")
}

func TestAlterationsAreFollowedInTheirPlace(t *testing.T) {
	f := newFixture(t, simple, filled)
	f.CatchUp()
	f.follows("t", 0,
		"ALTER TABLE t ADD a int DEFAULT -5 FIRST, ADD COLUMN (b varchar(9) NOT NULL, c char(9) DEFAULT 'é,''\\\\)'), ADD INDEX (n, id), ALGORITHM = COPY",
		"ALTER TABLE t ALTER a SET DEFAULT 6", "INSERT INTO t (id, b) VALUES (4, 'x')",
		"/* by hand */ ALTER TABLE `"+f.Schema+"` . `t` /*!80000 RENAME COLUMN n TO s, */ /*!99999 DROP a, */ CHANGE S n text -- swapped\n",
		"UPDATE t SET s = 1 WHERE id = 1", "ALTER TABLE t DROP b, ADD b enum('x', 'y') DEFAULT 'y', MODIFY s bigint",
		"SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES'", `ALTER TABLE "t" MODIFY "b" enum('x', 'y', 'z'), ADD "odd, name" bool NOT NULL DEFAULT TRUE`,
		`ALTER TABLE t RENAME COLUMN "odd, name" TO d`, "UPDATE t SET b = 'z' WHERE id = 2", "CREATE INDEX i ON t (a)", "OPTIMIZE TABLE t")
	f.follows("t", 0, "TRUNCATE t", "INSERT INTO t (id) VALUES (7), (8)")
	for _, statement := range []string{
		"ALTER TABLE t ADD e int DEFAULT (id * 2)",
		"ALTER TABLE t ADD f int DEFAULT 1.5",
		"ALTER TABLE t ADD g int AS (id + 1)",
		"ALTER TABLE t MODIFY a varchar(9)",
		"SET sql_mode = ''; ALTER TABLE t MODIFY s bigint NOT NULL",
		"ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, d)",
		"SET sql_log_bin = 0; ALTER TABLE t ADD unlogged int DEFAULT 4",
	} {
		f.follows("t", 1, statement)
	}
}

func TestNewColumnsHaveTheServersValues(t *testing.T) {
	f := newFixture(t, simple, filled)
	f.CatchUp()
	for i, definition := range []string{
		"decimal(6,2) DEFAULT 1.5", "decimal(6,2) NOT NULL", "double DEFAULT '-0.1'", "float DEFAULT 3", "bigint unsigned DEFAULT 18446744073709551615",
		"date DEFAULT '2020-02-29'", "datetime(3) DEFAULT '2020-01-01 01:02:03'", "timestamp NULL", "json", "varchar(5) DEFAULT ''", "text NOT NULL", "time",
	} {
		f.Exec(fmt.Sprintf("ALTER TABLE t ADD c%d %s", i, definition))
	}
	f.Exec("UPDATE t SET n = 0 WHERE id = 1")
	f.CatchUp()
	f.ExpectNoDifference()
	if f.Copies("t") != 1 {
		t.Error("the table was copied again")
	}
}

func TestTablesComeGoAndAreRenamed(t *testing.T) {
	f := newFixture(t, simple, filled)
	f.CatchUp()
	f.follows("u", 1, "CREATE TABLE u (PRIMARY KEY (id)) SELECT * FROM t", "DELETE FROM u WHERE id = 1")
	f.follows("t", 0, "RENAME TABLE t TO x, u TO t, x TO u", "INSERT INTO t VALUES (5, 5, 'five')")
	f.follows("v", 0, "ALTER TABLE u ADD m int DEFAULT 1, RENAME TO v", "DELETE FROM v WHERE id = 2")
	f.follows("t", 1, "DROP TABLE t, v", simple, "INSERT INTO t VALUES (9, 9, 'new')")
	f.follows("p", 1, "CREATE TABLE p (id int PRIMARY KEY, n int, s varchar(20)) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN (10))")
	f.follows("p", 0, "INSERT INTO p VALUES (1, 1, ''), (6, 6, '')", "UPDATE p SET id = id + 1", "UPDATE p SET id = 8 WHERE id = 2", "INSERT INTO p VALUES (1, 1, '')")
	f.follows("t", 1, "ALTER TABLE p EXCHANGE PARTITION b WITH TABLE t")
	f.ExpectEqual("p")
	f.follows("p", 1, "ALTER TABLE p TRUNCATE PARTITION a")
}

func TestAnOnlineSchemaChangeReplacesTheTable(t *testing.T) {
	f := newFixture(t, simple, filled)
	f.Must(f.Once(source.Options{Tables: []string{"t"}}))
	f.follows("t", 1, "CREATE TABLE _t_gho LIKE t", "ALTER TABLE _t_gho ADD m int", "INSERT INTO _t_gho SELECT *, id FROM t",
		"RENAME TABLE t TO _t_del, _t_gho TO t", "UPDATE t SET m = 0 WHERE id = 1", "DROP TABLE _t_del")
}

func TestWhatASessionMayLog(t *testing.T) {
	f := aloneFixture(t, simple, filled, "CREATE TABLE j (id int PRIMARY KEY, doc json)", `INSERT INTO j VALUES (1, JSON_OBJECT('a', 1, 'b', REPEAT('x', 99)))`)
	f.Must(f.Once(source.Options{Types: map[string]string{"j.doc": "string"}}))
	f.follows("t", 0, "SET binlog_transaction_compression = ON, binlog_rows_query_log_events = ON", "BEGIN", "UPDATE t SET s = REPEAT('z', 20)", "SAVEPOINT p",
		"DELETE FROM t", "ROLLBACK TO p", "INSERT INTO t SELECT id + 10, n, s FROM t", "COMMIT")
	if !strings.HasPrefix(f.Query("SELECT VERSION()")[0], "8.0") {
		f.follows("t", 0, "SET gtid_next = 'AUTOMATIC:tagged'", "UPDATE t SET n = 1")
		f.follows("t", 0, "UPDATE t SET n = 2")
	}
	f.follows("t", 0, "XA START 'a'", "UPDATE t SET n = 3", "XA END 'a'", "XA PREPARE 'a'", "XA ROLLBACK 'a'",
		"XA START 'b'", "DELETE FROM t WHERE id = 1", "XA END 'b'", "XA PREPARE 'b'", "XA COMMIT 'b'",
		"XA START 'c'", "DELETE FROM t WHERE id = 2", "XA END 'c'", "XA COMMIT 'c' ONE PHASE")
	f.follows("t", 0, "XA START 'd'", "UPDATE t SET n = 4", "XA END 'd'", "XA PREPARE 'd'")
	f.follows("t", 1, "XA COMMIT 'd'")
	f.follows("t", 1, "SET binlog_row_image = MINIMAL", "UPDATE t SET n = 5")
	f.follows("t", 1, "SET transaction_isolation = 'REPEATABLE-READ', binlog_format = STATEMENT, @n = 6", "UPDATE t SET n = @n")
	f.follows("t", 1, "SET binlog_format = STATEMENT", "CREATE TEMPORARY TABLE t (id int)", "TRUNCATE t")
	f.follows("j", 1, "SET binlog_row_value_options = PARTIAL_JSON", "UPDATE j SET doc = JSON_SET(doc, '$.a', 2)")
	f.follows("t", 0, "CREATE VIEW v AS SELECT * FROM t", "CREATE USER nobody", "GRANT SELECT ON t TO nobody", "DROP USER nobody", "ANALYZE TABLE t", "FLUSH TABLES",
		"CREATE TEMPORARY TABLE t (id int)", "TRUNCATE t", "ALTER TABLE t ADD x int", "DROP TABLE t")
	for _, text := range []string{"an XA transaction", "binlog_row_image", "binlog_format", "partial JSON"} {
		f.ExpectSaid(text)
	}
}

func TestATransactionLargerThanMemorySpills(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, body text)")
	f.Must(f.Lake.Close())
	var err error
	f.Lake, err = table.Open(f.Dir, table.Options{Memory: 16 << 20})
	f.Must(err)
	f.CatchUp()
	f.follows("t", 0, "SET cte_max_recursion_depth = 20000",
		"INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i, HEX(RANDOM_BYTES(1024)) FROM n")
}

func TestACopyNeitherWaitsForAWriterNorHoldsOneUp(t *testing.T) {
	f := newFixture(t, simple, filled, "CREATE TABLE keyless (n int)")
	open, err := f.DB.Begin()
	f.Must(err)
	defer func() { _ = open.Rollback() }()
	_, err = open.Exec("UPDATE t SET n = 0 WHERE id = 1; INSERT INTO keyless VALUES (1)")
	f.Must(err)
	f.Start(source.Options{})
	f.Expect("t", "1|10|a", "2|20|b", "3|(null)|(null)")
	f.Eventually(func() error {
		if len(f.Query("SELECT id FROM performance_schema.processlist WHERE db = DATABASE() AND info LIKE 'LOCK TABLES%'")) == 0 {
			return fmt.Errorf("the copy of keyless is not waiting")
		}
		return nil
	})
	f.session("SET lock_wait_timeout = 1", "INSERT INTO keyless VALUES (2)")
	f.Must(open.Commit())
	f.Expect("keyless", "1", "2")
	f.Expect("t", "1|0|a", "2|20|b", "3|(null)|(null)")
}

func TestATableThatIsNeverIdleIsCopiedAndChecked(t *testing.T) {
	aloneFixture(t).copyAndCheckUnderLoad()
}

func (f fixture) copyAndCheckUnderLoad() {
	const rows = 130_000
	f.Exec("CREATE TABLE t (id bigint unsigned PRIMARY KEY, n int)", fmt.Sprintf(`SET cte_max_recursion_depth = %d;
		INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %[1]d) SELECT ~0 - i, 0 FROM n`, rows), "ANALYZE TABLE t")
	ctx, stop := context.WithCancel(f.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for range 6 {
		writers.Go(func() {
			for ctx.Err() == nil {
				// The writers queue up for one row, so some are always open. The new key may be taken.
				_, _ = f.DB.Exec(fmt.Sprintf("UPDATE t SET n = n + 1, id = IF(id = ~0 - 1, id, ~0 - %d) WHERE id IN (~0 - 1, ~0 - %d)", rows+rand.IntN(rows), rand.IntN(rows)))
			}
		})
	}
	f.CatchUp()
	for range 3 {
		f.ExpectNoDifference()
	}
	stop()
	writers.Wait()
	f.follows("t", 0, "DO 0")
}
