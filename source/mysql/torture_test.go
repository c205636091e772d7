package mysql_test

import (
	"testing"

	"github.com/tarnlake/tarn/source/internal/mirrortest"
)

func (f fixture) torture() {
	f.Torture(mirrortest.Dialect{Cut: f.cut, Long: "CONCAT(HEX(RANDOM_BYTES(1024)), HEX(RANDOM_BYTES(1024)))", Statements: []string{
		"ALTER TABLE {table} MODIFY {column} text",
		"ALTER TABLE {table} MODIFY n bigint",
		"ALTER TABLE {table} MODIFY n int FIRST",
		"ALTER TABLE {table} CHANGE {column} {column} varchar(30) CHARACTER SET latin1",
		"ALTER TABLE {table} ADD {column} int NOT NULL AFTER id",
		"ALTER TABLE {table} ADD {column} int AS (id + 1)",
		"ALTER TABLE {table} ALTER {column} SET DEFAULT 7",
		"ALTER TABLE {table} DROP c2, ADD c2 int",
		"ALTER TABLE {table} RENAME COLUMN c0 TO c1, RENAME COLUMN c1 TO c0",
		"RENAME TABLE t0 TO swapping, t1 TO t0, swapping TO t1",
		"CREATE TABLE {table} (PRIMARY KEY (id)) SELECT id, n, body FROM {table}",
		"REPLACE INTO {table} (id, n, body) VALUES ({n}, {n}, 'replaced')",
		"DELETE FROM events WHERE n = {n}",
		"OPTIMIZE TABLE {table}",
		"SET binlog_transaction_compression = ON",
		"FLUSH BINARY LOGS",
	}})
}

func TestEveryTableEqualsTheSourceAfterKillsAndRandomDDL(t *testing.T) {
	t.Run("by GTIDs", func(t *testing.T) { newFixture(t).torture() })
	t.Run("by file and position", func(t *testing.T) {
		// Its commits wait between the log and the tables, which a snapshot must not mistake.
		s := ownServer(t, "--gtid-mode=OFF", "--binlog-checksum=NONE")
		fixtureOn(t, s, "SET GLOBAL sync_binlog = 1, GLOBAL binlog_group_commit_sync_delay = 1000").torture()
		fixtureOn(t, s).copyAndCheckUnderLoad()
	})
}
