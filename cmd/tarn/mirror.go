package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/mysql"
	"github.com/tarnlake/tarn/source/postgres"
	"github.com/tarnlake/tarn/table"
)

// database is a kind of source that can be mirrored.
type database struct {
	mirror func(context.Context, *table.Lake, string, source.Options) error
	check  func(ctx context.Context, lake *table.Lake, url, name string) ([]source.Comparison, error)
	drop   func(ctx context.Context, lake *table.Lake, url, name string) error
}

// databases has them by the beginning of their URLs.
var databases = map[string]database{
	"mysql://":      {mysql.Mirror, mysql.Check, mysql.Drop},
	"postgres://":   {postgres.Mirror, postgres.Check, postgres.Drop},
	"postgresql://": {postgres.Mirror, postgres.Check, postgres.Drop},
}

func databaseOf(url string) (database, bool) {
	scheme, _, _ := strings.Cut(url, "://")
	db, ok := databases[scheme+"://"]
	return db, ok
}

// checkMirrorArguments shows no argument, since any may hold a password.
func checkMirrorArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return usagef("give one URL; separate the names of --tables with commas, and quote a * in them")
	}
	if err := checkArguments(cmd, args); err != nil {
		return err
	}
	if _, ok := databaseOf(args[0]); !ok {
		return usagef("the URL must begin with %s", oneOf(slices.Sorted(maps.Keys(databases))))
	}
	return nil
}

func (a *app) mirrorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "mirror URL",
		SuggestFor: []string{"replicate", "sync", "cdc"},
		Short:      "Keep a database's tables in the lake, fresh within a second",
		Long: `Copy a database's tables into the lake, and follow its log until stopped: whole
transactions, and changes to the tables' columns. The lake remembers the tables and the
position, so a later run needs only the URL. It never stores the password.

Other writers may fill further columns of its tables, in a group that tarn alter --add-group
has made. Give --wait-for-remote on every run if the lake is shipped to a remote.`,
		Example: `  tarn mirror postgres://app@db.example.com/shop --tables 'public.*'
  tarn mirror postgres://app@db.example.com/shop --check
  tarn mirror mysql://app@db.example.com/shop --recopy orders --once`,
		Args: checkMirrorArguments,
	}
	o := source.Options{Types: map[string]string{}}
	flags := cmd.Flags()
	flags.Var(patterns(&o.Tables), "tables", "the `TABLES` to mirror, as a,b,'sales.*' (default: as last time, or all of the default schema)")
	flags.Var(nonBlank(&o.Name), "name", "the mirror's `NAME`, if the lake has several")
	flags.Var(nonBlank(&o.Prefix), "prefix", "put this `TEXT` before each table's name")
	flags.Var(flagFunc(func(text string) error {
		column, typ, _ := strings.Cut(text, "=")
		if !strings.Contains(column, ".") || typ == "" {
			return errors.New("write table.column=type")
		}
		o.Types[column] = typ
		return nil
	}), "type", "give a `COLUMN` another type, as table.column=type")
	flags.Var(patterns(&o.Recopy), "recopy", "copy `TABLES` anew, and replace their rows")
	flags.BoolVar(&o.Once, "once", false, "catch up with the present, and exit")
	flags.BoolVar(&o.WaitForRemote, "wait-for-remote", false, "have PostgreSQL keep its log until a remote has it, so that a recovered lake can go on")
	check := flags.Bool("check", false, "compare every table with the source's, and exit")
	drop := flags.Bool("drop", false, "remove what the mirror made at the source, and keep the tables")
	metrics := metricsFlag(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		running := []string{"tables", "prefix", "type", "recopy", "once", "wait-for-remote", "metrics"}
		return cmp.Or(excludes(cmd, "check", append(running, "drop")...), excludes(cmd, "drop", running...))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, url := cmd.Context(), args[0]
		db, _ := databaseOf(url)
		switch {
		case *check:
			return a.withLake(writing, func(lake *table.Lake) error {
				stop := a.showProgress("comparing", nil)
				comparisons, err := db.check(ctx, lake, url, o.Name)
				stop()
				return cmp.Or(err, a.printComparisons(comparisons))
			})
		case *drop:
			return a.withLake(writing, func(lake *table.Lake) error {
				return a.sayOnSuccess(db.drop(ctx, lake, url, o.Name), "dropped the mirror; the lake keeps its tables")
			})
		}
		return a.withLake(mirroring, func(lake *table.Lake) error { return a.mirror(ctx, lake, db, url, o, metrics) })
	}
	return cmd
}

// patterns is a flag for names with commas between them, which may repeat.
func patterns(into *[]string) flagFunc {
	return func(text string) error {
		for pattern := range strings.SplitSeq(text, ",") {
			if pattern = strings.TrimSpace(pattern); pattern == "" {
				return errors.New("a name is missing")
			}
			*into = append(*into, pattern)
		}
		return nil
	}
}

func (a *app) mirror(ctx context.Context, lake *table.Lake, db database, url string, o source.Options, metrics *endpoint) error {
	screen := &mirrorScreen{app: a, stopBar: func() {}, announce: !o.Once}
	o.Notify, o.Progress = screen.say, screen.show
	err := a.withMetrics(ctx, lake, metrics, func() error { return db.mirror(ctx, lake, url, o) })
	screen.stopBar()
	if err != nil || !o.Once {
		return a.sayOnSuccess(err, "stopped")
	}
	all, err := source.Mirrors(ctx, lake)
	for _, s := range all {
		if s.Name == cmp.Or(o.Name, "default") {
			a.say("caught up with %s: %s, at %s", s.Source, count(len(s.Tables), "table"), s.Position)
		}
	}
	return err
}

// mirrorScreen prints a mirror's lines, with a bar below them while it copies.
type mirrorScreen struct {
	app      *app
	stopBar  func()
	drawing  bool
	announce bool // it has yet to say that the mirror follows the log

	mu     sync.Mutex
	status source.Status
}

func (m *mirrorScreen) say(line string) {
	m.stopBar()
	m.drawing = false
	m.app.say("%s", line)
}

func (m *mirrorScreen) show(s source.Status) {
	m.mu.Lock()
	m.status = s
	m.mu.Unlock()
	switch {
	case s.Copying > 0 && !m.drawing:
		m.stopBar, m.drawing = m.app.showProgress("copying", m.measure), true
	case s.Copying == 0 && m.announce && len(s.Tables) > 0:
		m.announce = false
		m.say(fmt.Sprintf("following %s of %s until stopped", count(len(s.Tables), "table"), s.Source))
	case s.Copying == 0:
		m.stopBar()
		m.drawing = false
	}
}

func (m *mirrorScreen) measure() progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.status
	return progress{s.CopyDone, max(s.CopyTotal, 1), fmt.Sprintf("%s, %s to go", count(s.CopyDone, "row"), count(s.Copying, "table"))}
}

// printComparisons returns an error if any table differs.
func (a *app) printComparisons(comparisons []source.Comparison) error {
	var text strings.Builder
	differing := 0
	for _, c := range comparisons {
		if c.Difference == "" {
			fmt.Fprintf(&text, "%s: equal, %s\n", c.Table, count(c.SourceRows, "row"))
			continue
		}
		differing++
		fmt.Fprintf(&text, "%s: %s", c.Table, c.Difference)
		if len(c.Samples) > 0 {
			fmt.Fprintf(&text, "; the source has %s, and the lake %s\n  %s", count(c.SourceRows, "row"), count(c.LakeRows, "row"), strings.Join(c.Samples, "\n  "))
		}
		text.WriteByte('\n')
	}
	if _, err := fmt.Fprint(a.stdout, printable(text.String(), "\n")); err != nil || differing == 0 {
		return err
	}
	return fmt.Errorf("the lake differs from the source in %d of %s; --recopy TABLE copies one anew", differing, count(len(comparisons), "table"))
}

// warnIfMirrored is for a command that may add columns to a table's default group.
func (a *app) warnIfMirrored(ctx context.Context, lake *table.Lake, name string) {
	mirrors, _ := source.Mirrors(ctx, lake) // the command does not depend on them
	if slices.ContainsFunc(mirrors, func(m source.Status) bool { return slices.Contains(m.Tables, name) }) {
		a.say("tarn: warning: a mirror keeps %s, and its next copy drops any column that is added outside a group; make one with `tarn alter %[1]s --add-group NAME`, and give it as --group", name)
	}
}

// stateText says how a source is running.
func stateText(running bool, failure string) string {
	state := "running"
	if !running {
		state = "not running"
	}
	if failure != "" {
		state += ", after: " + failure
	}
	return state
}

// mirrorLines lays a mirror's status out for describe.
func mirrorLines(s *source.Status) [][]string {
	state := stateText(s.Running, s.Error)
	if s.Copying > 0 {
		state += fmt.Sprintf("; %s to copy", count(s.Copying, "table"))
	}
	return [][]string{
		{"state", state},
		{"lag", fmt.Sprintf("%s, at %s", s.Lag.Round(time.Millisecond), s.Position)},
		{"rows", fmt.Sprintf("%s copied and %s from the log, in %s", count(s.CopiedRows, "row"), count(s.Changes, "change"), count(len(s.Tables), "table"))},
		{"retained", bytesText(s.RetainedBytes) + " of log at the source"},
	}
}
