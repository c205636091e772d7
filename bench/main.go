package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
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
			fmt.Fprintf(stdout, "%-9s %s\n", s.name, s.about)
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
