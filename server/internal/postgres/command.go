//go:build cgo

package postgres

import (
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
)

// carryOut runs a portal's command, and returns its tag.
func (s *session) carryOut(p *portal) (tag string, err error) {
	switch c := p.command.(type) {
	case dialect.Begin:
		return c.Tag, s.beginExplicit(c.ReadOnly)
	case dialect.Finish:
		return s.finish(c)
	case dialect.Savepoint:
		return "SAVEPOINT", s.save(c.Name)
	case dialect.Release:
		return s.release(c)
	case dialect.Set:
		if err := s.set(c, p.last); err != nil || !c.Selected {
			return c.Tag, err
		}
		return "SELECT 1", s.sendTexts(p, []string{*c.Value})
	case dialect.Show:
		return "SHOW", s.sendTexts(p, s.show(c.Name)...)
	case dialect.Deallocate:
		return s.deallocate(c.Name)
	case dialect.Discard:
		return "DISCARD ALL", s.discard()
	case dialect.Declare:
		return "DECLARE CURSOR", s.declare(p, c)
	case dialect.Fetch:
		return s.fetch(p, c)
	case dialect.Close:
		return s.closeCursor(c.Cursor)
	case dialect.Copy:
		rows, err := s.copy(p, c)
		return "COPY " + strconv.FormatInt(rows, 10), err
	}
	return p.command.(dialect.Nothing).Tag, nil
}

// columnsOfCommand returns those of a command's rows, or nil if it gives none.
func (s *session) columnsOfCommand(command dialect.Command) ([]value.Column, error) {
	text := func(name string) value.Column { return value.Column{Name: name, Type: value.Text, Modifier: -1} }
	switch c := command.(type) {
	case dialect.Set:
		if c.Selected {
			return []value.Column{text("set_config")}, nil
		}
	case dialect.Show:
		if c.Name == "" {
			return []value.Column{text("name"), text("setting")}, nil
		}
		name, _, err := s.setting(c.Name)
		return []value.Column{text(name)}, err
	case dialect.Fetch:
		cursor, err := s.cursor(c.Cursor)
		if err != nil || c.Move {
			return nil, err
		}
		return s.open(cursor)
	}
	return nil, nil
}

// sendTexts sends the rows of a command whose columns are text.
func (s *session) sendTexts(p *portal, columns ...[]string) (err error) {
	if p.columns, err = s.columnsOfCommand(p.command); err != nil {
		return err
	}
	for _, texts := range columns {
		b := array.NewStringBuilder(memory.DefaultAllocator)
		b.AppendValues(texts, nil)
		p.vectors, p.end = append(p.vectors, value.Vector{Type: value.Text, Array: b.NewArray()}), len(texts)
	}
	_, err = s.sendRows(p, p, p.columns, math.MaxInt64)
	return err
}

func (s *session) deallocate(name string) (tag string, err error) {
	if name == "" {
		clear(s.statements)
		s.held = 0
		return "DEALLOCATE ALL", nil
	}
	_, err = s.statement(name)
	s.dropStatement(name)
	return "DEALLOCATE", err
}

func (s *session) discard() error {
	if s.tx != nil {
		return sqlstate.ActiveTransaction.Errorf("DISCARD ALL cannot run inside a transaction block")
	}
	s.closePortals()
	_, _ = s.deallocate("") // which cannot fail
	return s.set(dialect.Set{Tag: "RESET"}, true)
}

// declare makes a portal of the query in another, and starts it, so that it sees no later write of its transaction.
func (s *session) declare(p *portal, c dialect.Declare) error {
	if s.tx == nil || s.tx.implicit {
		return sqlstate.NoTransaction.Errorf("DECLARE CURSOR can only be used in transaction blocks")
	}
	query := &statement{tokens: p.tokens, names: p.names, sources: p.sources}
	cursor := &portal{statement: query, sql: p.sql, values: p.values, started: p.started, size: p.size + len(p.sql)}
	if c.Binary {
		cursor.formats = formats{pgproto3.BinaryFormat}
	}
	if err := s.addPortal(c.Name, cursor); err != nil {
		return err
	}
	return s.start(cursor)
}

// cursor returns a portal that FETCH can read.
func (s *session) cursor(name string) (*portal, error) {
	p, err := s.portal(name)
	if err == nil && (p.command != nil || p.writes) {
		return nil, sqlstate.WrongState.Errorf("the portal %q is no query", name)
	}
	return p, err
}

func (s *session) fetch(p *portal, c dialect.Fetch) (tag string, err error) {
	cursor, err := s.cursor(c.Cursor)
	if err == nil {
		_, err = s.open(cursor)
	}
	if err != nil {
		return "", err
	}
	if c.Move {
		rows, err := s.eachRow(cursor, c.Count, func([]value.Vector, int) error { return nil })
		return "MOVE " + strconv.FormatInt(rows, 10), err
	}
	rows, err := s.sendRows(cursor, p, cursor.columns, c.Count)
	return "FETCH " + strconv.FormatInt(rows, 10), err
}

func (s *session) closeCursor(name string) (tag string, err error) {
	if name == "" {
		s.closePortals()
		return "CLOSE CURSOR ALL", nil
	}
	_, err = s.portal(name)
	s.dropPortal(name)
	return "CLOSE CURSOR", err
}
