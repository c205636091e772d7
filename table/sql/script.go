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
	return err == nil && (&script{Script: parsed}).writes(), err
}

// script is statements with the values of their parameters.
type script struct {
	*syntax.Script
	params map[string]any
}

func parse(text string, params []any) (*script, error) {
	parsed, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	if want := parsed.Positional + len(parsed.Named); len(params) != want {
		return nil, fault.Invalidf("the SQL takes %d parameters, and was given %d", want, len(params))
	}
	s := &script{parsed, make(map[string]any, len(params))}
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
	case *syntax.Query, *syntax.Describe, *syntax.ShowTables:
		return false
	}
	return true
}

// locate says in an error which statement of several failed.
func (s *script) locate(i int, err error) error {
	if len(s.Statements) == 1 {
		return err
	}
	var earlier string
	if slices.ContainsFunc(s.Statements[:i], writes) {
		earlier = " (those before it are committed)"
	}
	return fmt.Errorf("statement %d, on line %d%s: %w", i+1, s.Statements[i].Line, earlier, err)
}
