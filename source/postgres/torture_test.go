package postgres_test

import (
	"testing"
	"time"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/internal/mirrortest"
)

func TestEveryTableEqualsTheSourceAfterKillsAndRandomDDL(t *testing.T) {
	f := newFixture(t,
		"CREATE TABLE parted (id int PRIMARY KEY, n int, body text) PARTITION BY RANGE (id)",
		"CREATE SCHEMA parts", "CREATE TABLE parts.low PARTITION OF parted FOR VALUES FROM (0) TO (100)")
	f.Torture(mirrortest.Dialect{Cut: f.cut, Long: long, Statements: []string{
		"ALTER TABLE {table} ALTER COLUMN {column} TYPE text",
		"ALTER TABLE {table} ALTER COLUMN n TYPE bigint",
		"ALTER TABLE {table} ALTER COLUMN n TYPE int USING n + 1",
		"ALTER TABLE {table} ADD COLUMN {column} int DEFAULT (random() * 100)::int",
		"ALTER TABLE {table} DROP COLUMN c2, ADD COLUMN c2 int",
		"ALTER TABLE {table} REPLICA IDENTITY FULL",
		"ALTER TABLE {table} REPLICA IDENTITY DEFAULT",
		"INSERT INTO parted (id, n, body) SELECT i, {n}, {long} FROM generate_series({n}, 199, 9) i ON CONFLICT (id) DO UPDATE SET n = excluded.n",
		"INSERT INTO parted (id, n) SELECT i, {n} FROM generate_series({n}, 99, 7) i ON CONFLICT DO NOTHING",
		"UPDATE parted SET id = 199 - id WHERE id % 10 = {n} % 10",
		"ALTER TABLE parted ADD COLUMN {column} int DEFAULT {n}",
		"CREATE TABLE parts.high PARTITION OF parted FOR VALUES FROM (100) TO (200)",
		"ALTER TABLE parted DETACH PARTITION parts.high",
		"ALTER TABLE parted ATTACH PARTITION parts.high FOR VALUES FROM (100) TO (200)",
		"ALTER TABLE parted DETACH PARTITION parts.high; UPDATE parts.high SET n = {n}; ALTER TABLE parted ATTACH PARTITION parts.high FOR VALUES FROM (100) TO (200)",
		"DROP TABLE parts.high",
		"TRUNCATE parts.low",
	}})
}

func TestBalancesAgreeUnderPgbench(t *testing.T) {
	f := newFixture(t)
	_, err := f.server.Run("pgbench", "-iq", f.URL)
	f.Must(err)
	pgbench := f.server.Command("pgbench", "-n", "-c", "3", "-T", "600", f.URL)
	f.Must(pgbench.Start())
	defer func() { _, _ = pgbench.Process.Kill(), pgbench.Wait() }()
	sums := [][2]string{{"pgbench_accounts", "abalance"}, {"pgbench_tellers", "tbalance"}, {"pgbench_branches", "bbalance"}, {"pgbench_history", "delta"}}
	for copies, o := range []source.Options{{}, {Recopy: []string{"pgbench_accounts", "pgbench_history"}}} {
		f.Start(o)
		for reads, began := 0, time.Now(); reads < 100 && !t.Failed(); time.Sleep(5 * time.Millisecond) {
			if f.SumsAgree(sums) && f.Copies("pgbench_accounts") > copies && f.Copies("pgbench_history") > copies {
				reads++
			} else if time.Since(began) > mirrortest.Patience {
				t.Fatal("the tables were not copied")
			}
		}
	}
	f.ExpectNoDifference()
	if all, err := source.Mirrors(t.Context(), f.Lake); err != nil || all[0].Changes == 0 {
		t.Fatalf("the status is %+v (%v), want some changes", all, err)
	}
}
