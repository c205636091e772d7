package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

// fullRows is the size of the videos table that the targets are set for.
const fullRows = 4_000_000

type config struct {
	suites, data, scratch string
	rows                  int
	duration              time.Duration
	peers, engines        string
	flights               string
	markdown, list        bool
	plot, profile         string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if task := os.Getenv(childVariable); task != "" {
		err = runChild(ctx, task, os.Stdout)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string, stderr io.Writer) (config, error) {
	var c config
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&c.suites, "suites", "videos", "the suites to run, with commas between them, or all")
	flags.BoolVar(&c.list, "list", false, "list the suites")
	flags.IntVar(&c.rows, "rows", fullRows, "the rows of the videos table; every suite's size follows it")
	flags.DurationVar(&c.duration, "duration", 30*time.Second, "how long small commits are kept up; a peer's upserts stop at half of it")
	flags.StringVar(&c.data, "data", "", "a `folder` with the videos workload, whose size replaces -rows; generated there if it is missing")
	flags.StringVar(&c.scratch, "dir", "", "the `folder` for lakes and other temporary files (default: the system's)")
	flags.StringVar(&c.peers, "peers", "", "the `folder` of the peers' Python environments")
	flags.StringVar(&c.engines, "engines", "", "the peers to run, with commas between them (default: all that are installed)")
	flags.StringVar(&c.flights, "flights", "", "the `file` flights-3m.parquet, of the npm package vega-datasets 3.2.1")
	flags.BoolVar(&c.markdown, "markdown", false, "print Markdown")
	flags.StringVar(&c.plot, "plot", "", "draw the ratios and their targets in this SVG `file`")
	flags.StringVar(&c.profile, "cpuprofile", "", "write a CPU profile of each suite to this `folder`; samples are labelled with their phase")
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	if flags.NArg() > 0 {
		return c, fmt.Errorf("unexpected argument %q; name suites with -suites", flags.Arg(0))
	}
	if c.rows < 2000 {
		return c, fmt.Errorf("-rows is %d; it must be at least 2000", c.rows)
	}
	return c, nil
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	c, err := parse(args, stderr)
	if err != nil {
		return err
	}
	if c.list {
		for _, s := range suites {
			fmt.Fprintf(stdout, "%-12s %s\n", s.name, s.about)
		}
		return nil
	}
	chosen, err := choose(strings.Split(c.suites, ","))
	if err != nil {
		return err
	}
	if c.scratch, err = os.MkdirTemp(c.scratch, "tarn-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(c.scratch)) }()
	s := &session{config: c, ctx: ctx, progress: stderr, results: map[string]peerResult{}}
	if err := s.attempt(s.prepare); err != nil {
		return err
	}
	out := printer{stdout, c.markdown}
	out.preamble(s.rows)
	var sections []*section
	var failures error
	for _, suite := range chosen {
		measured, err := s.measure(suite)
		if err != nil { // the others still run, since a whole run is long
			s.note("%s failed: %v", suite.name, err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", suite.name, err))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		out.section(measured)
		sections = append(sections, measured)
	}
	out.table(s.peerTable())
	if c.plot != "" {
		return errors.Join(failures, os.WriteFile(c.plot, plot(sections), 0o644))
	}
	return failures
}

// suite measures one feature, and adds its figures to the session.
type suite struct {
	name, about string
	run         func(*session)
}

var suites = []suite{
	{"videos", "load, upserts, scans, lookups, compaction and disk use", videosSuite},
	{"rowstores", "lookups and commits beside SQLite and Pebble", rowStoresSuite},
	{"owner", "lookups in a process that is not the owner", ownerSuite},
	{"commits", "durable commits of 100 rows, from one writer and from eight", commitsSuite},
	{"transactions", "a small commit to four tables, beside the same rows to one", transactionsSuite},
	{"threads", "a scan of one bucket, by one thread and by two", threadsSuite},
	{"growth", "a table that grew from one bucket, beside a fixed one", growthSuite},
	{"append", "a table without a key, beside a bare file", appendSuite},
	{"text", "loading CSV and JSON Lines", textSuite},
	{"stitch", "three writers with a third of the columns each", stitchSuite},
	{"follow", "the time until a follower has a change", followSuite},
	{"soak", "constant upserts for ten times the table's size", soakSuite},
	{"history", "opening and committing after 100 commits and after 100,000", historySuite},
	{"skipping", "the bytes that cluster-by and bloom save a filter", skippingSuite},
	{"partitions", "a partition column outside the key, beside no partitions", partitionsSuite},
	{"sql", "a GROUP BY in SQL", sqlSuite},
	{"flights", "dashboard queries of real flights, each in a new process", flightsSuite},
	{"views", "refreshing a view, beside computing it anew", viewsSuite},
	{"nested", "scans of events with structs, lists and maps", nestedSuite},
	{"mirror", "mirroring PostgreSQL, beside its own tools", mirrorSuite(startPostgres)},
	{"mirror-mysql", "the same for MySQL", mirrorSuite(startMySQL)},
	{"kafka", "JSON from a topic, beside the same messages from a file", kafkaSuite},
	{"postgres", "pgbench's lookups, a GROUP BY and COPY over PostgreSQL's protocol, beside PostgreSQL", postgresSuite},
	{"http", "lookups over HTTP, beside an empty handler and beside a busy writer", httpSuite},
	{"replica", "reading from S3, with 50 ms added to every request", withFarStore(replicaSuite)},
	{"shipping", "200 small commits a second, shipped to that store", withFarStore(shippingSuite(5 * time.Millisecond))},
	{"shipping-all", "the same with as many commits as one writer can make", withFarStore(shippingSuite(0))},
	{"shapes", "other keys, changes and values than those of videos", shapesSuite},
	{"scale", "ten times the rows, within a memory budget of 512 MiB", scaleSuite},
	{"cliffs", "loads that could cost more than their work, at two sizes and a budget of 64 MiB", cliffsSuite},
}

func choose(names []string) ([]suite, error) {
	if slices.Contains(names, "all") {
		return suites, nil
	}
	var chosen []suite
	for _, name := range names {
		at := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no suite %q; -list shows them", name)
		}
		chosen = append(chosen, suites[at])
	}
	return chosen, nil
}
