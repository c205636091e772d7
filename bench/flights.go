//go:build cgo

package main

import (
	duckdb "database/sql"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "github.com/duckdb/duckdb-go/v2" // the rival, as a program would open it

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

// dashboard has queries of the table or file %s. Each answer has one order.
var dashboard = []struct{ name, query string }{
	{"group by one string", "select origin, count(*), sum(delay) from %s group by all order by all"},
	{"group by two strings", "select origin, destination, count(*), sum(distance) from %s group by all order by all"},
	{"filter and roll up by hour", "select date_trunc('hour', date), count(*), max(delay) from %s where origin = 'SFO' and distance > 500 group by all order by all"},
	{"count distinct", "select origin, count(distinct destination) from %s group by all order by all"},
	{"top ten", "select * from %s order by delay desc, date, origin, destination limit 10"},
}

// flightsSuite times whole processes, less one that runs `select 1` in the same way.
func flightsSuite(s *session) {
	if s.flights == "" {
		s.note("skipped: -flights names no file")
		return
	}
	dir := s.folder()
	quoted := func(path string) string { return "'" + strings.ReplaceAll(path, "'", "''") + "'" }
	again, want := filepath.Join(dir, "again.parquet"), filepath.Join(dir, "want.parquet")
	// The last row of a key wins, and a tenth of the keys are written again with another delay.
	dashboardQuery{Query: fmt.Sprintf(`
		create table last as select * exclude (file_row_number), hash(date, origin, destination) %% 10 = 0 as again
		from read_parquet(%s, file_row_number = true)
		qualify row_number() over (partition by date, origin, destination order by file_row_number desc) = 1;
		update last set delay = delay + 1 where again;
		copy (select * exclude (again) from last where again) to %s;
		copy (select * exclude (again) from last) to %s`, quoted(s.flights), quoted(again), quoted(want))}.run(s)
	t := s.create(table.Spec{
		Schema: must(table.ParseSchema("date timestamp, delay int64, distance int64, origin string, destination string")),
		Key:    []string{"date", "origin", "destination"},
	})
	t.load(s.flights)
	t.stopCompaction()
	t.load(again)
	if t.describe().LogBlocks == 0 {
		check(fmt.Errorf("the updates of %s are not in the logs", s.flights))
	}
	check(t.lake.Close())

	timed := func(q dashboardQuery, want string) time.Duration {
		var times samples
		for range s.scaled(9, 1) {
			times = append(times, elapsed(func() { expect("the answer to "+q.Query, inChild[string](s, task{Query: &q}), want) }))
		}
		return slices.Min(times)
	}
	tarnStart, duckStart := timed(dashboardQuery{t.dir, "select 1"}, "1\n"), timed(dashboardQuery{Query: "select 1"}, "")
	tarnMean, duckMean := 1.0, 1.0
	for _, d := range dashboard {
		answer := dashboardQuery{t.dir, fmt.Sprintf(d.query, quoted(want))}.run(s)
		ours := max(timed(dashboardQuery{t.dir, fmt.Sprintf(d.query, t.Name())}, answer)-tarnStart, time.Microsecond)
		theirs := max(timed(dashboardQuery{Query: fmt.Sprintf(d.query, quoted(s.flights))}, "")-duckStart, time.Microsecond)
		s.compare(d.name, took(ours), baseline{"DuckDB on the clean file", took(theirs)}, target{})
		tarnMean *= math.Pow(ours.Seconds(), 1/float64(len(dashboard)))
		duckMean *= math.Pow(theirs.Seconds(), 1/float64(len(dashboard)))
	}
	s.compare("dashboard queries, geometric mean", quantity{tarnMean, inSeconds}, baseline{"DuckDB on the clean file", quantity{duckMean, inSeconds}}, atMost(1.5))
}

// run returns tarn's answer as text. Without a lake, DuckDB alone runs the query, and its answer is read and dropped.
func (q dashboardQuery) run(s *session) string {
	if q.Lake == "" {
		db := must(duckdb.Open("duckdb", ""))
		defer db.Close()
		rows := must(db.QueryContext(s.ctx, q.Query))
		for rows.Next() {
		}
		check(rows.Err())
		return ""
	}
	lake := must(table.Open(q.Lake, table.Options{NoMaintenance: true}))
	defer lake.Close()
	db := must(sql.Open(lake, sql.Options{}))
	defer db.Close()
	var answer strings.Builder
	for batch, err := range db.Query(s.ctx, q.Query) {
		check(err)
		for row := range int(batch.NumRows()) {
			for _, column := range batch.Columns() {
				answer.WriteString(column.ValueStr(row) + "\n")
			}
		}
	}
	return answer.String()
}
