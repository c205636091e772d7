package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/testserver"
)

type mysqlSource struct {
	*testserver.Server
	s    *session
	rows int // the highest id that growOrders gave
	// changed counts the ids that changeOrders has used.
	changed int
}

func startMySQL(s *session) *mysqlSource {
	server := must(testserver.MySQL("--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=2G"))
	s.cleanups = append(s.cleanups, server.Close)
	m := &mysqlSource{Server: server, s: s}
	m.run("mysql", "-e", "CREATE DATABASE shop")
	return m
}

func (m *mysqlSource) url() string { return m.MySQLURL("shop") }

func (m *mysqlSource) run(program string, args ...string) string {
	return strings.TrimSpace(must(m.Run(program, m.MySQLArguments(args...)...)))
}

func (m *mysqlSource) exec(statements string) string {
	return m.run("mysql", "-NB", "--delimiter=//", "shop", "-e", statements)
}

// hurried runs statements whose commits do not wait for the disk.
func (m *mysqlSource) hurried(statements string) {
	m.exec("SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0; " + statements + "; SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1")
}

// mysqlOrderValues is a row for the integer i.
const mysqlOrderValues = `i, CRC32(i) & 1048575, CRC32(i) & 15, (CRC32(i + 1) & 1048575) / 100, i & 3 > 0, ELT(1 + (CRC32(i) & 3), 'new', 'packed', 'sent', 'returned'),
	TIMESTAMP '2024-01-01 00:00:00' + INTERVAL i * 1234567 MICROSECOND, RANDOM_BYTES(16), CONCAT('deliver to ', LEFT(HEX(RANDOM_BYTES(12)), 8 + (i & 15)))`

func (m *mysqlSource) growOrders(rows int) {
	const step = 100_000
	if m.rows == 0 {
		m.hurried(fmt.Sprintf(`CREATE TABLE orders (id bigint PRIMARY KEY, customer bigint, quantity int, total decimal(12,2), paid bool,
				status varchar(20), placed timestamp(6), token binary(16), note varchar(100));
			SET cte_max_recursion_depth = %d;
			CREATE TABLE numbers (n int PRIMARY KEY) WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < %[1]d) SELECT n FROM up`, min(rows, step)))
	}
	for m.rows < rows {
		m.hurried(fmt.Sprintf("SET sql_log_bin = 0; INSERT INTO orders SELECT %s FROM (SELECT %d + n AS i FROM numbers WHERE n <= %d) ids", mysqlOrderValues, m.rows, rows-m.rows))
		m.rows = must(strconv.Atoi(m.exec("SELECT max(id) FROM orders")))
	}
	m.exec("ANALYZE TABLE orders; FLUSH TABLES orders FOR EXPORT") // which writes its pages out
}

func (m *mysqlSource) export() baseline {
	dump := func() {
		m.run("mysqldump", "--single-transaction", "--set-gtid-purged=OFF", "--result-file="+os.DevNull, "shop", "orders")
	}
	selectAll := func() {
		check(m.Command("mysql", m.MySQLArguments("-NB", "--quick", "shop", "-e", "SELECT * FROM orders")...).Run())
	}
	return better(baseline{"mysqldump", rate(m.rows, m.s.best("export", dump))}, baseline{"mysql --quick", rate(m.rows, m.s.best("export", selectAll))})
}

func (m *mysqlSource) changeOrders(transactions, rowsEach int) int {
	// The ids are spread over the table, and the new ones are negative.
	m.exec(fmt.Sprintf(`DROP PROCEDURE IF EXISTS change_orders // CREATE PROCEDURE change_orders() BEGIN
		DECLARE low bigint DEFAULT %d;
		WHILE low < %d DO
			START TRANSACTION;
			INSERT INTO orders SELECT %s FROM (SELECT -low - n AS i FROM numbers WHERE n <= %d) ids;
			UPDATE numbers STRAIGHT_JOIN orders ON id = 1 + (low + n) * 1000003 %% %d SET quantity = quantity + 1, status = 'changed' WHERE n <= %[4]d;
			UPDATE orders SET paid = NOT paid WHERE id BETWEEN -low - %[4]d AND -low - 1;
			DELETE FROM orders WHERE id BETWEEN -low - %[4]d AND -low - 1;
			COMMIT;
			SET low = low + %[4]d;
		END WHILE; END`, m.changed, m.changed+transactions*rowsEach, mysqlOrderValues, rowsEach, m.rows))
	m.hurried("CALL change_orders()")
	m.exec("FLUSH TABLES orders FOR EXPORT")
	m.changed += transactions * rowsEach
	return 4 * transactions * rowsEach
}

func (m *mysqlSource) followers() []logFollower {
	read := func(options ...string) func() {
		from := strings.Fields(m.exec("SHOW BINARY LOG STATUS"))
		return func() {
			m.run("mysqlbinlog", append(options, "--read-from-remote-server", "--to-last-log", "--start-position="+from[1], from[0])...)
			from = strings.Fields(m.exec("SHOW BINARY LOG STATUS"))
		}
	}
	return []logFollower{
		{"mysqlbinlog", atLeast(0.7), read("--result-file=" + os.DevNull)},
		{"mysqlbinlog --raw, which decodes nothing", target{}, read("--raw", "--result-file=received-")},
	}
}

// startLoad runs pgbench's transaction.
func (m *mysqlSource) startLoad() (string, func() quantity) {
	m.exec(`CREATE TABLE bank_accounts (id int PRIMARY KEY, balance int) SELECT n AS id, 0 AS balance FROM numbers;
		CREATE TABLE bank_tellers (PRIMARY KEY (id)) SELECT * FROM bank_accounts WHERE id <= 100;
		CREATE TABLE bank_branches (PRIMARY KEY (id)) SELECT * FROM bank_accounts WHERE id <= 10;
		CREATE TABLE bank_history (id bigint AUTO_INCREMENT PRIMARY KEY, account int, amount int, at datetime(6)) //
		CREATE PROCEDURE transfer() BEGIN
			DECLARE account int DEFAULT 1 + FLOOR(RAND() * (SELECT max(n) FROM numbers));
			DECLARE amount int DEFAULT 1 + RAND() * 100;
			START TRANSACTION;
			UPDATE bank_accounts SET balance = balance + amount WHERE id = account;
			UPDATE bank_tellers SET balance = balance + amount WHERE id = 1 + account % 100;
			UPDATE bank_branches SET balance = balance + amount WHERE id = 1 + account % 10;
			INSERT INTO bank_history VALUES (NULL, account, amount, NOW(6));
			COMMIT;
			IF amount <= 10 THEN INSERT INTO probes VALUES (UNIX_TIMESTAMP(NOW(6)) * 1000000); END IF;
		END`)
	load := m.Command("mysqlslap", m.MySQLArguments("--create-schema=shop", "--no-drop", "--concurrency=4", "--number-of-queries=1000000000", "--query=CALL transfer()")...)
	check(load.Start())
	began := time.Now()
	stop := sync.OnceValue(func() error {
		err := load.Process.Kill()
		_ = load.Wait() // it was killed
		return err
	})
	m.s.cleanups = append(m.s.cleanups, stop)
	return "bank", func() quantity {
		check(stop())
		return rate(must(strconv.Atoi(m.exec("SELECT count(*) FROM bank_history"))), time.Since(began))
	}
}
