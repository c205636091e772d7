package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/text"
)

// The makers whose messages can be read.
const (
	Debezium = "debezium"
	Canal    = "canal"
	Maxwell  = "maxwell"
)

// Options says which messages to take, and what to add to their rows.
type Options struct {
	Maker          string
	SourceTable    string // perhaps qualified, perhaps a pattern
	PositionColumn string
	Zone           *time.Location // of times that have none; nil is UTC
}

// parser turns messages into the events of one source table.
type parser struct {
	options Options
	dialect dialect
	event   event
	table   []byte // the source table that has been taken so far
	scratch []byte
}

func newParser(o Options) (*parser, error) {
	p := &parser{options: o}
	switch o.Maker {
	case Debezium:
		p.dialect = new(debezium)
	case Canal:
		p.dialect = new(canal)
	case Maxwell:
		p.dialect = new(maxwell)
	default:
		return nil, fault.Invalidf("%q is not a format of change capture; those are debezium, canal and maxwell", o.Maker)
	}
	return p, nil
}

// read returns a message's event, which is valid until the next call. The event of a message for another table
// has no action.
func (p *parser) read(message jsonscan.Value) (*event, error) {
	e := &p.event
	*e = event{rows: e.rows[:0]}
	if message.Kind == jsonscan.Null { // a Kafka tombstone
		return e, nil
	}
	if message.Kind != jsonscan.Object {
		return nil, fmt.Errorf("%s is not a JSON object, as a message must be", text.Quote(message.Raw))
	}
	if err := p.dialect.read(message, e); err != nil || e.action == nothing {
		return e, err
	}
	p.scratch = appendTable(p.scratch[:0], e.table[:])
	if len(e.table[2]) > 0 && !bytes.Equal(p.scratch, p.table) {
		if !p.wanted(e.table) {
			e.action = nothing
			return e, nil
		}
		if p.table != nil && !strings.Contains(p.options.SourceTable, "*") && e.action != truncate {
			return nil, fmt.Errorf("the messages are from several tables, %q and %q; choose one with --source-table", p.table, p.scratch)
		}
		if e.action != truncate {
			p.table = bytes.Clone(p.scratch)
		}
	}
	if e.action == truncate {
		return nil, fmt.Errorf("the source table %q was truncated (TRUNCATE), which no change can express; "+
			"write the messages after this one with --overwrite", p.scratch)
	}
	return e, checkRows(e)
}

// wanted reports whether the option names a table, by its name alone or after its schema, its database or both.
func (p *parser) wanted(t [3][]byte) bool {
	pattern := p.options.SourceTable
	for _, parts := range [...][][]byte{t[2:], t[1:], t[:], {t[0], t[2]}} {
		name := string(appendTable(nil, parts))
		if matched, _ := path.Match(pattern, name); matched || pattern == name {
			return true
		}
	}
	return pattern == ""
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
