//go:build cgo

package sql

import (
	gosql "database/sql"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// Complete reports whether a semicolon has ended every statement of a script, as a prompt needs to know.
func Complete(script string) bool { return syntax.Complete(script) }

// OneLine returns a script without its comments and line breaks, as a prompt's history needs it.
func OneLine(script string) string { return syntax.OneLine(script) }

// Writes reports whether a script has a statement that changes the lake. The error is what [DB.Run] would refuse
// before running any.
func Writes(text string) (bool, error) {
	parsed, err := syntax.Parse(text)
	if err != nil {
		return false, err
	}
	s := &script{Script: parsed}
	return s.writes(), s.checkTransactions(false)
}

// script is statements with the values of their parameters.
type script struct {
	*syntax.Script
	params    map[string]any
	pipes     *pipeCopies
	committed bool // some statement that has run has changed the lake
}

func parse(text string, params []any) (*script, error) {
	parsed, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	if want := parsed.Positional + len(parsed.Named); len(params) != want {
		return nil, fault.Invalidf("the SQL takes %d parameters, and was given %d", want, len(params))
	}
	s := &script{Script: parsed, params: make(map[string]any, len(params))}
	for i, param := range params {
		name := syntax.Positional(i + 1)
		if named, ok := param.(gosql.NamedArg); ok {
			name, param = syntax.Fold(named.Name), named.Value
			if _, twice := s.params[name]; twice || !slices.Contains(parsed.Named, name) {
				return nil, fault.Invalidf("the parameter $%s is given twice, or is not in the SQL", named.Name)
			}
		} else if parsed.Named != nil {
			return nil, fault.Invalidf("the SQL takes its parameters by name; make parameter %d with database/sql's Named", i+1)
		}
		if s.params[name], err = duck.Normalize(param); err != nil {
			return nil, fault.Invalidf("parameter %d: %w", i+1, err)
		}
	}
	return s, nil
}

func (s *script) writes() bool { return slices.ContainsFunc(s.Statements, writes) }

func writes(s syntax.Statement) bool {
	switch s.Body.(type) {
	case *syntax.Query, *syntax.Describe, *syntax.ShowTables, *syntax.Begin, *syntax.Commit, *syntax.Rollback:
		return false
	}
	return true
}

func (s *script) checkQuery() error {
	if len(s.Statements) == 1 {
		switch s.Statements[0].Body.(type) {
		case *syntax.Query, *syntax.Describe, *syntax.ShowTables:
			return nil
		}
	}
	return fault.Invalidf("Query takes one statement, which only reads; use Exec or Run")
}

var errNested = fault.Invalidf("a transaction is already open, and they do not nest; COMMIT or ROLLBACK it first")

func errNoTransaction(verb string) error {
	return fault.Invalidf("%s has no transaction to end; without BEGIN, each statement commits on its own", verb)
}

// checkTransactions refuses a script that begins a transaction within another, or ends one that is not open. What a
// ROLLBACK of the latter kind was meant to undo has then not run.
func (s *script) checkTransactions(open bool) error {
	for i, statement := range s.Statements {
		switch statement.Body.(type) {
		case *syntax.Begin:
			if open {
				return s.locate(i, errNested, false)
			}
			open = true
		case *syntax.Commit, *syntax.Rollback:
			if !open {
				return s.locate(i, errNoTransaction(statement.Verb), false)
			}
			open = false
		}
	}
	return nil
}

// locate says in an error which statement of several failed, and what became of the others.
func (s *script) locate(i int, err error, rolledBack bool) error {
	var place string
	if len(s.Statements) > 1 {
		place = fmt.Sprintf("statement %d, on line %d", i+1, s.Statements[i].Line)
	}
	return withFate(err, place, rolledBack, s.committed)
}

// withFate puts before an error its place, if there is one, and what became of the statements before it.
func withFate(err error, place string, rolledBack, committed bool) error {
	var fate string
	switch {
	case rolledBack && committed:
		fate = "the transaction is rolled back, and what came before it is committed"
	case rolledBack:
		fate = "the transaction is rolled back"
	case committed:
		fate = "those before it are committed"
	}
	switch {
	case place != "" && fate != "":
		return fmt.Errorf("%s (%s): %w", place, fate, err)
	case place+fate != "":
		return fmt.Errorf("%s: %w", place+fate, err)
	}
	return err
}
