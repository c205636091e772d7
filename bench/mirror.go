package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/testserver"
	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/mysql"
	"github.com/tarnlake/tarn/source/postgres"
	"github.com/tarnlake/tarn/table"
)

const mirrorBudget = 128 << 20

// mirrors has the function for each scheme of a URL.
var mirrors = map[string]func(context.Context, *table.Lake, string, source.Options) error{"postgres": postgres.Mirror, "mysql": mysql.Mirror}

// mirrorSource is a running database, with its own tools as peers.
type mirrorSource interface {
	url() string
	// exec runs statements, and returns what they print.
	exec(statements string) string
	// growOrders makes the table orders, with the key id and the integer quantity, and gives it the ids from 1 to rows.
	growOrders(rows int)
	// export reads orders with the database's fastest tool.
	export() baseline
	// followers sets up the peers that follow the log of orders from now on. Each catches up when it is called.
	followers() []logFollower
	// changeOrders commits so many transactions, each of which inserts, updates and deletes some rows.
	changeOrders(transactions, rowsEach int) (changes int)
	// startLoad keeps the database busy, on tables that begin with its name, until stop is called. That says how busy it was. Some
	// of its transactions insert the time, in microseconds since 1970, into probes.
	startLoad() (name string, stop func() quantity)
}

type logFollower struct {
	name    string
	target  target
	catchUp func()
}

// mirrorRun is a mirror that catches up once, in a process of its own.
type mirrorRun struct {
	URL, Dir, Profile, Phase string
	Budget                   int64
}

type mirrorResult struct {
	Took time.Duration
	Peak int64
}

func runMirror(ctx context.Context, lake *table.Lake, url string, o source.Options) error {
	scheme, _, _ := strings.Cut(url, ":")
	return mirrors[scheme](ctx, lake, url, o)
}

func (r *mirrorRun) run(s *session) (result mirrorResult) {
	debug.SetMemoryLimit(memoryLimit(r.Budget))
	lake := must(table.Open(r.Dir, table.Options{Memory: r.Budget}))
	s.profile = r.Profile
	s.profiled("mirror-"+r.Phase, func() {
		result.Took = elapsed(func() { check(runMirror(s.ctx, lake, r.URL, source.Options{Tables: []string{"orders"}, Once: true})) })
	})
	check(lake.Close())
	result.Peak = peakResident()
	return result
}

// mirrorSuite returns the suite for one kind of database.
func mirrorSuite[S mirrorSource](start func(*session) S) func(*session) {
	return func(s *session) {
		if os.Getenv(testserver.Variable) == "" {
			s.note("skipped: %v", testserver.ErrNoPrograms)
			return
		}
		measureMirror(s, start(s))
	}
}

func measureMirror(s *session, db mirrorSource) {
	catchUp := func(phase, dir string, budget int64) mirrorResult {
		s.note("%s", phase)
		result := inChild[mirrorResult](s, task{Mirror: &mirrorRun{db.url(), dir, s.profile, phase, budget}})
		expect("the count and sum of orders", totalOrders(s, dir), strings.Join(strings.Fields(db.exec("SELECT count(*), sum(quantity) FROM orders")), " "))
		return result
	}
	rows, dir := s.scaled(2_000_000, 2000), s.folder()
	db.growOrders(rows)
	export := db.export()
	s.compare(fmt.Sprintf("copy of %d rows", rows), rate(rows, catchUp("copy", dir, 1<<30).Took), export, atLeast(0.7))

	followers := db.followers()
	for _, backlog := range []struct{ transactions, rowsEach int }{{s.scaled(100_000, 50), 1}, {s.scaled(2000, 5), 100}} {
		changes := db.changeOrders(backlog.transactions, backlog.rowsEach)
		drained := rate(changes, catchUp(fmt.Sprint("backlog-", backlog.rowsEach), dir, 1<<30).Took)
		for _, f := range followers {
			name := fmt.Sprintf("backlog of %d transactions of %d changes", backlog.transactions, changes/backlog.transactions)
			s.compare(name, drained, baseline{f.name, rate(changes, elapsed(f.catchUp))}, f.target)
		}
	}
	measureLag(s, db)

	db.growOrders(10 * rows)
	dir = s.folder()
	budget := baseline{"the budget", size(mirrorBudget)}
	s.compare("peak resident size, copying ten times the rows", size(catchUp("large-copy", dir, mirrorBudget).Peak), budget, atMost(2))
	db.exec(fmt.Sprintf("UPDATE orders SET quantity = quantity + 1 WHERE id <= %d", rows))
	s.compare(fmt.Sprintf("the same, for one transaction of %d rows", rows), size(catchUp("large-transaction", dir, mirrorBudget).Peak), budget, atMost(2))
}

func totalOrders(s *session, dir string) string {
	lake := must(table.Open(dir, table.Options{ReadOnly: true}))
	defer lake.Close()
	var rows, sum int64
	for batch, err := range must(lake.Table(s.ctx, "orders")).Scan(s.ctx, table.Query{Columns: []string{"quantity"}}) {
		check(err)
		for _, n := range batch.Column(0).(*array.Int32).Int32Values() {
			rows, sum = rows+1, sum+int64(n)
		}
	}
	return fmt.Sprint(rows, sum)
}

// measureLag times rows from the source's clock at their insert until a follower of the lake has them, while the source is busy.
func measureLag(s *session, db mirrorSource) {
	s.note("lag")
	db.exec("CREATE TABLE probes (micros bigint)")
	load, stopLoad := db.startLoad()
	lake := must(table.Open(s.folder(), table.Options{}))
	defer lake.Close()
	ctx, cancel := context.WithCancelCause(s.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel(nil)
	following := make(chan struct{})
	caughtUp := sync.OnceFunc(func() { close(following) })
	running.Go(func() {
		cancel(runMirror(ctx, lake, db.url(), source.Options{Name: "lag", Tables: []string{"probes", load + "*"}, Progress: func(status source.Status) {
			if status.Copying == 0 && len(status.Tables) > 0 {
				caughtUp()
			}
		}}))
	})
	select {
	case <-following:
	case <-ctx.Done():
		check(context.Cause(ctx))
	}
	probes := must(lake.Table(ctx, "probes"))
	var lags samples
	began := time.Now()
	for changes, err := range probes.Changes(ctx, table.ChangeQuery{From: new(must(probes.Describe(ctx)).Commit), Follow: true, Mode: table.ModeAppend, Columns: []string{"micros"}}) {
		if err != nil {
			check(cmp.Or(context.Cause(ctx), err))
		}
		for _, micros := range integers(changes.Rows, "micros") {
			lags = append(lags, time.Since(time.UnixMicro(micros)))
		}
		if len(lags) > 0 && time.Since(began) > s.duration/3 {
			break
		}
	}
	s.report("transactions of "+load, stopLoad())
	s.report("lag under it, p50", took(lags.median()))
	s.compare("its p99", took(lags.percentile(99)), baseline{"a second", took(time.Second)}, atMost(1))
}
