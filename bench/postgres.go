//go:build cgo

package main

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/server"
	"github.com/tarnlake/tarn/table"
)

const accountsPerBranch = 100_000 // pgbench's

// postgresSuite gives tarn the rows of a PostgreSQL, and runs the same client programs against both.
func postgresSuite(s *session) {
	if os.Getenv(testserver.Variable) == "" {
		s.note("skipped: %v", testserver.ErrNoPrograms)
		return
	}
	p := startPostgres(s)
	lake := must(table.Open(s.folder(), table.Options{}))
	s.cleanups = append(s.cleanups, lake.Close)
	ours, theirs := "postgres://bench:bench@"+s.serve(lake, (*server.Server).Postgres)+"/lake", p.url()
	psql := func(url, statement string) string {
		return strings.TrimSpace(must(p.Run("psql", url, "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", statement)))
	}
	compare := func(name string, measure func(url string) quantity, t target) {
		s.compare(name, measure(ours), baseline{"PostgreSQL", measure(theirs)}, t)
	}

	branches := max(s.rows/accountsPerBranch, 1)
	must(p.Run("pgbench", "-iq", "-s", strconv.Itoa(branches), theirs))
	p.growOrders(s.rows)
	psql(ours, ordersTable+`; CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int, filler text);
		CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int, filler text)`)
	for _, name := range []string{"pgbench_branches", "pgbench_accounts", "orders"} {
		psql(theirs, fmt.Sprintf(`\copy %s TO '%[1]s.txt'`, name))
		if name != "orders" {
			psql(ours, fmt.Sprintf(`\copy %s FROM '%[1]s.txt'`, name))
		}
	}
	psql(theirs, "TRUNCATE orders")
	compare("COPY FROM, as text", func(url string) quantity {
		return rate(s.rows, s.time("copy-from", func() { psql(url, `\copy orders FROM 'orders.txt'`) }))
	}, target{})
	p.exec("VACUUM ANALYZE orders")
	p.exec("CHECKPOINT")
	for _, name := range must(lake.Tables(s.ctx)) {
		check(must(lake.Table(s.ctx, name)).Maintain(s.ctx))
	}

	lookups := s.scaled(50_000, 100)
	for _, run := range []struct {
		mode    string
		clients int
	}{{"simple", 1}, {"prepared", 1}, {"simple", 8}, {"prepared", 8}} {
		best := map[string]float64{}
		for _, url := range slices.Repeat([]string{ours, theirs}, 3) { // in turns, so that both meet the machine's slow spells
			s.time("lookups-"+run.mode, func() {
				out := must(p.Run("pgbench", "-nS", "-M", run.mode, "-c", strconv.Itoa(run.clients), "-t", strconv.Itoa(lookups/run.clients), url))
				best[url] = max(best[url], must(strconv.ParseFloat(tps.FindStringSubmatch(out)[1], 64)))
			})
		}
		compare(fmt.Sprintf("pgbench -S -M %s -c %d", run.mode, run.clients), func(url string) quantity { return quantity{best[url], perSecond} }, atLeast(1))
	}

	for _, by := range []string{"status", "status, paid"} {
		query := "SELECT " + by + ", count(*), sum(quantity), sum(total) FROM orders WHERE placed >= '2024-01-01 00:10' GROUP BY " + by + " ORDER BY " + by
		want := psql(theirs, query)
		compare("a dashboard's GROUP BY "+by, func(url string) quantity { return timeQuery(s, url, query, want) }, atMost(0.1))
	}
	compare("COPY TO, as text", func(url string) quantity {
		return rate(s.rows, s.time("copy-to", func() { psql(url, `\copy orders TO '`+os.DevNull+`'`) }))
	}, target{})
}

// timeQuery returns the time of a query on a connection that is open. Its rows must be those that psql has printed.
func timeQuery(s *session, url, query, want string) quantity {
	conn := must(pgconn.Connect(s.ctx, url))
	defer conn.Close(s.ctx)
	return took(s.best("group-by", func() {
		var rows []string
		for _, row := range must(conn.Exec(s.ctx, query).ReadAll())[0].Rows {
			rows = append(rows, string(bytes.Join(row, []byte("|"))))
		}
		expect("the groups", strings.Join(rows, "\n"), want)
	}))
}

var tps = regexp.MustCompile(`tps = ([\d.]+)`)
