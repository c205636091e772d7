package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/text"
)

// parser turns messages into the events of one source table.
type parser struct {
	options Options
	dialect dialect
	event   event
	table   tableName // the source table that has been taken so far
	fromDDL bool      // it has had no rows yet, and its name may be incomplete or in another case

	warnedOfRename bool
}

func newParser(o Options) (*parser, error) {
	p := &parser{options: o}
	switch o.Maker {
	case Debezium:
		p.dialect = &debezium{decimals: o.DecimalHandling, binary: o.BinaryHandling}
	case Canal:
		p.dialect = new(canal)
	case Maxwell:
		p.dialect = new(maxwell)
	default:
		return nil, fault.Invalidf("%q is not a format of change capture; those are debezium, canal and maxwell", o.Maker)
	}
	return p, nil
}

// read returns a message's event, which is valid until the next call. The event of a message for another table has
// no action. DDL may name any table, so it is returned whichever the message is for.
func (p *parser) read(message jsonscan.Value) (*event, error) {
	e := &p.event
	*e = event{rows: e.rows[:0]}
	if message.Kind == jsonscan.Null { // a Kafka tombstone
		return e, nil
	}
	if message.Kind != jsonscan.Object {
		return nil, fmt.Errorf("%s is not a JSON object, as a message must be", text.Quote(message.Raw))
	}
	if err := p.dialect.read(message, e); err != nil || e.action == nothing || e.action == ddl {
		return e, err
	}
	switch {
	case len(e.table[2]) == 0 || !p.fromDDL && slices.EqualFunc(e.table[:], p.table[:], bytes.Equal):
	case !p.wanted(e.table), !e.action.hasRows() && !p.mayBeSource(e.table):
		e.action = nothing
		return e, nil
	case !e.action.hasRows():
	case p.hasTable() && !p.takesShards() && (!p.fromDDL || !p.mayBeSource(e.table)):
		return nil, stopAt(fmt.Errorf("the messages are from several tables, %q and %q; choose one with --source-table", p.table, e.table))
	default:
		p.take(e.table, false)
	}
	return e, checkRows(e)
}

func (p *parser) hasTable() bool    { return len(p.table[2]) > 0 }
func (p *parser) takesShards() bool { return strings.Contains(p.options.SourceTable, "*") }

func (p *parser) take(t tableName, fromDDL bool) {
	p.table, p.fromDDL = t.clone(), fromDDL
}

// wanted reports whether the option names a table, by its name alone or after its schema, its database or both.
func (p *parser) wanted(t tableName) bool { return matches(p.options.SourceTable, t) }

func matches(pattern string, t tableName) bool {
	for _, parts := range [...][][]byte{t[2:], t[1:], t[:], {t[0], t[2]}} {
		name := string(appendDotted(nil, parts))
		if matched, _ := path.Match(pattern, name); matched || pattern == name {
			return true
		}
	}
	return pattern == ""
}

// mayBeSource reports whether a table that DDL names can be one whose rows are taken. SQL may write a name in another
// case than messages do. A name that lacks its last part stands for all the tables of a database or schema.
func (p *parser) mayBeSource(t tableName) bool {
	if p.hasTable() && !p.takesShards() {
		return slices.EqualFunc(t[:], p.table[:], func(a, b []byte) bool { return len(a) == 0 || len(b) == 0 || bytes.EqualFold(a, b) })
	}
	pattern := strings.ToLower(p.options.SourceTable)
	for i, part := range t {
		t[i] = bytes.ToLower(part)
	}
	if len(t[2]) == 0 {
		t[2] = []byte(pattern[strings.LastIndexByte(pattern, '.')+1:])
	}
	return matches(pattern, t)
}

func checkRows(e *event) error {
	for _, row := range e.rows {
		needed, other := row.after, row.before
		if e.action == remove {
			needed, other = other, needed
		}
		switch {
		case absent(needed) && e.action == remove:
			return errors.New("the delete does not say which row it is for; the source must log at least the old key")
		case absent(needed):
			return errors.New("the message has no row")
		case needed.Kind != jsonscan.Object:
			return fmt.Errorf("the row %s is not a JSON object", text.Quote(needed.Raw))
		case other.Kind != jsonscan.Object && !absent(other):
			return fmt.Errorf("the row %s is not a JSON object", text.Quote(other.Raw))
		}
	}
	return nil
}
