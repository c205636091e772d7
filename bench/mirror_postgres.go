package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/testserver"
)

type postgresSource struct {
	*testserver.Server
	s    *session
	rows int // the highest id that growOrders gave
	// changed counts the ids that changeOrders has used.
	changed int
}

func startPostgres(s *session) *postgresSource {
	server := must(testserver.Postgres("shared_buffers=512MB", "max_wal_size=8GB", "wal_retrieve_retry_interval=10ms", "autovacuum=off"))
	s.cleanups = append(s.cleanups, server.Close)
	return &postgresSource{Server: server, s: s}
}

func (p *postgresSource) url() string { return p.PostgresURL("postgres") }

func (p *postgresSource) exec(statements string) string {
	return strings.TrimSpace(must(p.Run("psql", p.url(), "-XqAt", "-F", " ", "-c", "SET synchronous_commit = off", "-c", statements)))
}

const (
	ordersTable = `CREATE TABLE IF NOT EXISTS orders (id bigint PRIMARY KEY, customer bigint, quantity int, total numeric(12,2), paid bool,
		status text, placed timestamptz, token uuid, note text)`
	// orderValues is a row for the integer i.
	orderValues = `i, hashint8(i) & 1048575, hashint8(i) & 15, (hashint8(i + 1) & 1048575) / 100.0, i & 3 > 0, (ARRAY['new', 'packed', 'sent', 'returned'])[1 + (hashint8(i) & 3)],
		timestamptz '2024-01-01' + i * interval '1.234567 s', md5(i::text)::uuid, 'deliver to ' || left(md5((-i)::text), 8 + (i & 15)::int)`
)

func (p *postgresSource) growOrders(rows int) {
	p.exec(fmt.Sprintf("%s; INSERT INTO orders SELECT %s FROM generate_series(%d::bigint, %d) i", ordersTable, orderValues, p.rows+1, rows))
	p.exec("VACUUM ANALYZE orders")
	p.exec("CHECKPOINT")
	p.rows = rows
}

func (p *postgresSource) export() baseline {
	copyOut := func() { must(p.Run("psql", p.url(), "-X", "-o", os.DevNull, "-c", "COPY orders TO STDOUT")) }
	return baseline{"COPY TO STDOUT", rate(p.rows, p.s.best("export", copyOut))}
}

func (p *postgresSource) changeOrders(transactions, rowsEach int) int {
	// The ids are spread over the table, and the new ones are negative.
	spread := fmt.Sprintf("ARRAY(SELECT 1 + i * 1000003 %% %d FROM generate_series(first, first + %d) i)", p.rows, rowsEach-1)
	p.exec(fmt.Sprintf(`DO $$ DECLARE first bigint; BEGIN FOR n IN 0..%d LOOP
		first := %d + n * %d;
		INSERT INTO orders SELECT %s FROM generate_series(-first - %[3]d, -first - 1) i;
		UPDATE orders SET quantity = quantity + 1, status = 'changed' WHERE id = ANY (%[5]s);
		UPDATE orders SET paid = true WHERE id BETWEEN -first - %[3]d AND -first - 1;
		DELETE FROM orders WHERE id BETWEEN -first - %[3]d AND -first - 1;
		COMMIT; END LOOP; END $$`, transactions-1, p.changed, rowsEach, orderValues, spread))
	p.exec("CHECKPOINT")
	p.changed += transactions * rowsEach
	return 4 * transactions * rowsEach
}

// await waits until a query gives true.
func (p *postgresSource) await(condition string) {
	p.exec("DO $$ BEGIN WHILE (" + condition + ") IS NOT TRUE LOOP PERFORM pg_stat_clear_snapshot(), pg_sleep(0.002); COMMIT; END LOOP; END $$")
}

func (p *postgresSource) followers() []logFollower {
	p.exec("CREATE TABLE marks (n serial PRIMARY KEY); CREATE PUBLICATION peers FOR TABLE orders, marks")
	subscriber := startPostgres(p.s)
	subscriber.exec(ordersTable + "; CREATE TABLE marks (n int PRIMARY KEY)")
	subscriber.exec("CREATE SUBSCRIPTION peer CONNECTION '" + p.url() + "' PUBLICATION peers")
	subscriber.await("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")
	subscriber.exec("ALTER SUBSCRIPTION peer DISABLE")
	subscriber.exec("CHECKPOINT")
	p.exec("SELECT pg_create_logical_replication_slot('receiver', 'pgoutput')")
	return []logFollower{
		{"pg_recvlogical", atLeast(0.7), func() {
			must(p.Run("pg_recvlogical", "-d", p.url(), "-S", "receiver", "--start", "--endpos", p.exec("SELECT pg_current_wal_flush_lsn()"),
				"-o", "proto_version=1", "-o", "publication_names=peers", "-F", "0", "-f", os.DevNull))
		}},
		{"a subscriber", atLeast(1), func() {
			mark := p.exec("SET synchronous_commit = on; INSERT INTO marks DEFAULT VALUES RETURNING n")
			subscriber.exec("ALTER SUBSCRIPTION peer ENABLE")
			subscriber.await("SELECT true FROM marks WHERE n = " + mark)
			subscriber.exec("ALTER SUBSCRIPTION peer DISABLE")
		}},
	}
}

func (p *postgresSource) startLoad() (string, func() quantity) {
	must(p.Run("pgbench", "-iq", "-s", strconv.Itoa(p.s.scaled(10, 1)), p.url()))
	script := filepath.Join(p.Dir, "probe.sql")
	check(os.WriteFile(script, []byte("INSERT INTO probes VALUES (extract(epoch FROM clock_timestamp()) * 1e6)"), 0o644))
	load := p.Command("pgbench", "-n", "-c", "4", "-T", "3600", "-M", "prepared", "-b", "tpcb-like@9", "-f", script+"@1", p.url())
	check(load.Start())
	began := time.Now()
	stop := sync.OnceValue(func() error {
		err := load.Process.Kill()
		_ = load.Wait() // it was killed
		return err
	})
	p.s.cleanups = append(p.s.cleanups, stop)
	return "pgbench", func() quantity {
		check(stop())
		return rate(must(strconv.Atoi(p.exec("SELECT count(*) FROM pgbench_history"))), time.Since(began))
	}
}
