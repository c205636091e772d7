//go:build cgo

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
	"github.com/tarnlake/tarn/table/sql"
)

// sqlSession runs scripts on an open lake.
type sqlSession struct {
	*app
	sqlFlags
	lake    *table.Lake
	conn    *sql.Conn
	printed bool
	dropped []*sql.Result // the open transaction's statements that drop tags
}

func (a *app) sql(ctx context.Context, args []string, f sqlFlags) error {
	f.fromStdin = len(args) == 0 || args[0] == "-"
	if len(args) == 0 && isTerminal(a.stdin) && f.output.toTerminal() {
		return a.withSQL(creating, f, func(s *sqlSession) error { return s.finish(s.prompt(ctx)) })
	}
	script, err := a.sqlScript(ctx, args)
	if err != nil {
		return err
	}
	writes, err := sql.Writes(script)
	if several := strings.Contains(strings.TrimRight(script, "; \t\r\n"), ";"); err != nil && several {
		return fmt.Errorf("%w; no statement was run", err)
	} else if err != nil {
		return err
	}
	started := false
	run := func(s *sqlSession) error {
		started = true
		return s.finish(s.run(ctx, script))
	}
	if !writes {
		if err := a.withSQL(reading, f, run); started || !errors.Is(err, table.ErrNotFound) {
			return err
		}
	}
	return a.withSQL(creating, f, run)
}

func (a *app) sqlScript(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 && args[0] != "-" {
		if strings.TrimSpace(args[0]) == "" {
			return "", usagef("QUERY is blank")
		}
		return args[0], nil
	}
	return awaitInput(ctx, func() (string, error) {
		text, err := io.ReadAll(a.stdin)
		return string(text), err
	})
}

// awaitInput gives up on a read of stdin when ctx ends. Nothing can stop the read itself, so the process must then
// exit.
func awaitInput(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (a *app) withSQL(how access, f sqlFlags, work func(*sqlSession) error) error {
	if how == creating && isRemote(a.lakeDir()) { // the replica refuses each statement that writes
		how = serving
	}
	return a.withLake(how, func(lake *table.Lake) error {
		db, err := sql.Open(lake, sql.Options{Memory: (a.memory + 1) / 2, NoStdin: f.fromStdin, ExactTypes: f.exactTypes})
		if err != nil {
			return err
		}
		conn := db.Conn()
		return cmp.Or(work(&sqlSession{app: a, sqlFlags: f, lake: lake, conn: conn}), conn.Close(), db.Close())
	})
}

func (s *sqlSession) run(ctx context.Context, script string) error {
	for result, err := range s.conn.Run(ctx, script) {
		if err == nil && result.Schema != nil {
			err = s.print(result)
		}
		if err == nil && s.stats {
			err = printJSON(s.stderr, result.Stats())
		}
		// That no one reads the rows any more is no reason to leave out the writes that follow.
		if err != nil && !errors.Is(err, errClosedPipe) {
			return err
		}
		s.summarize(ctx, result)
	}
	return nil
}

// finish returns the error that the input ends with, which says so if a transaction is still open.
func (s *sqlSession) finish(err error) error {
	if s.conn.State() != sql.InTransaction {
		return err
	}
	return fmt.Errorf("%w, so the transaction is rolled back and wrote nothing", cmp.Or(err, errors.New("the input ended before COMMIT")))
}

// summarize says what a statement did. It claims no commit before there is one.
func (s *sqlSession) summarize(ctx context.Context, r *sql.Result) {
	if r.Expired != nil {
		defer s.sayExpired(r.Table, *r.Expired)
	}
	switch {
	case r.Statement == "BEGIN":
		s.dropped = nil
	case r.Statement == "ROLLBACK":
		s.say("ROLLBACK: nothing was written")
	case r.Statement == "COMMIT":
		for _, name := range slices.Sorted(maps.Keys(r.Commits)) {
			c := r.Commits[name]
			c.Skipped = false // a change of settings takes no commit, but is done
			s.sayCommitted(ctx, r.Statement, name, c)
		}
		if len(r.Commits) == 0 {
			s.say("COMMIT: done")
		}
		for _, drop := range s.dropped {
			s.warnOfDroppedTags(drop.Table, drop.DroppedTags)
		}
	case r.Staged:
		s.say("%s %s: %s", r.Statement, r.Table, stagedOutcome(r.Commit))
		if r.DroppedTags != nil {
			s.dropped = append(s.dropped, r)
		}
	case r.Table != "":
		s.sayCommitted(ctx, r.Statement, r.Table, r.Commit)
		s.warnOfDroppedTags(r.Table, r.DroppedTags)
	}
}

func (s *sqlSession) sayCommitted(ctx context.Context, statement, name string, c table.Commit) {
	s.say("%s %s: %s", statement, name, outcomeOf(c))
	if t, err := s.lake.Table(ctx, name); err == nil { // it may have been dropped
		s.maintain(ctx, t)
	}
}

func (s *sqlSession) print(result *sql.Result) error {
	switch chosen := s.output.chosenFormat(); {
	case s.printed && (!s.output.toStdout() || chosen == format.Parquet):
		return errors.New("a file holds the rows of one query, and the script has a second; write each with COPY (...) TO 'file'")
	case s.printed && chosen == format.Table:
		if _, err := io.WriteString(s.stdout, "\n"); err != nil {
			return err
		}
	}
	s.printed = true
	return s.output.print(result.Schema, result.Rows())
}

func stagedOutcome(c table.Commit) string {
	switch {
	case c.Skipped:
		return outcomeOf(c)
	case c.Rows > 0:
		return count(c.Rows, "row") + ", not yet committed"
	}
	return "not yet committed"
}

func outcomeOf(c table.Commit) string {
	switch {
	case c.Skipped:
		return "nothing to do"
	case c.Rows > 0:
		return fmt.Sprintf("%s, commit %d", count(c.Rows, "row"), c.Number)
	case c.Number > 0:
		return fmt.Sprintf("done, at commit %d", c.Number)
	}
	return "done"
}
