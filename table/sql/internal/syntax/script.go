package syntax

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
)

// Script is statements, and the parameters that they take between them.
type Script struct {
	Statements []Statement
	Positional int      // how many values ?, ?1 and $1 need
	Named      []string // the names of $name, folded
}

// Statement is one statement of a script.
type Statement struct {
	Verb string // such as SELECT or CREATE TABLE
	Line int
	Text Span
	Body Body
}

// Body is the outline of a statement, such as *Query or *Insert.
type Body interface{ body() }

// Positional returns the name that a span's text has for the nth parameter, counted from 1. With names, a part of a
// statement can be moved or repeated.
func Positional(n int) string { return "p" + strconv.Itoa(n) }

// Complete reports whether a script has no statement that is yet to be ended by a semicolon.
func Complete(script string) bool {
	tokens, err := tokenize(script)
	if err != nil {
		return !errors.Is(err, errUnclosed)
	}
	return len(tokens) == 1 || tokens[len(tokens)-2].Is(";")
}

// Parse reads a whole script. A statement that tarn cannot honour is an error.
func Parse(text string) (*Script, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	script := new(Script)
	if err := script.nameParameters(text, tokens); err != nil {
		return nil, err
	}
	for line, counted := 1, 0; len(tokens) > 0; {
		n, err := statementLength(text, tokens)
		if err != nil {
			return nil, err
		}
		if n > 0 {
			line, counted = line+strings.Count(text[counted:tokens[0].At], "\n"), tokens[0].At
			p := newParser(text, tokens[:n+1])
			s := Statement{Line: line, Text: tokens[:n]}
			s.Verb, s.Body = p.statement()
			if p.Err != nil {
				return nil, p.Err
			}
			script.Statements = append(script.Statements, s)
		}
		tokens = tokens[n+1:]
	}
	return script, nil
}

// statementLength counts the tokens before the next semicolon or the end, and checks their brackets.
func statementLength(script string, tokens Span) (int, error) {
	var open Span
	for n, t := range tokens {
		switch last := open.Token(len(open) - 1); {
		case nesting(t) > 0:
			open = append(open, t)
		case nesting(t) < 0 && !slices.Contains([]string{"()", "[]", "{}"}, last.Source+t.Source):
			return 0, errorAt(script, t.At, "this %s closes nothing", t.Source)
		case nesting(t) < 0:
			open = open[:len(open)-1]
		case t.Kind != lex.End && !t.Is(";"):
		case len(open) > 0:
			return 0, errorAt(script, last.At, "this %s is never closed", last.Source)
		default:
			return n, nil
		}
	}
	return len(tokens) - 1, nil
}

func (s *Script) nameParameters(script string, tokens Span) error {
	const most = 1 << 20
	for i := range tokens {
		t := &tokens[i]
		if t.Kind != lex.Parameter {
			continue
		}
		name := Fold(t.Source[1:])
		if name != "" && !lex.IsDigit(rune(name[0])) {
			if !slices.Contains(s.Named, name) {
				s.Named = append(s.Named, name)
			}
		} else {
			n := s.Positional + 1
			if name != "" {
				n, _ = strconv.Atoi(name) // too many digits give the largest int
			}
			if n < 1 || n > most {
				return errorAt(script, t.At, "parameters are numbered from 1 to %d", most)
			}
			s.Positional, name = max(s.Positional, n), Positional(n)
		}
		if s.Positional > 0 && len(s.Named) > 0 {
			return errorAt(script, t.At, "parameters are taken either by place or by name, not both")
		}
		// Spaces keep the name apart from a word that touched the ?.
		t.Source = "$" + name
		if t.Before == "" && (tokens.Token(i-1).Kind == lex.Word || tokens.Token(i-1).Is("$")) {
			t.Before = " "
		}
		if next := &tokens[i+1]; next.Before == "" && (next.Kind != lex.Symbol || next.Is("$")) {
			next.Before = " "
		}
	}
	return nil
}

// OneLine returns a script with no comment and no line break. One within a plain string becomes an escape.
func OneLine(script string) string {
	tokens, err := tokenize(script)
	if err != nil {
		return strings.Join(strings.Fields(script), " ")
	}
	for i := range tokens {
		t := &tokens[i]
		if t.Before != "" {
			t.Before = " "
		}
		if t.Kind == lex.String && strings.ContainsAny(t.Source, "\r\n") {
			t.Source = "E" + strings.NewReplacer(`\`, `\\`, "\r", `\r`, "\n", `\n`).Replace(t.Source)
			t.Before = " "
		}
	}
	return strings.TrimSpace(strings.NewReplacer("\r", " ", "\n", " ").Replace(tokens.String()))
}
