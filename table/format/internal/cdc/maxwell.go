package cdc

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

var maxwellActions = map[string]action{
	"insert": insert, "bootstrap-insert": insert, "update": update, "delete": remove, "truncate": truncate, "table-truncate": truncate,
	"bootstrap-start": bootstrapMark, "bootstrap-complete": bootstrapMark, "heartbeat": nothing,
	"database-create": ddl, "database-alter": ddl, "database-drop": ddl, "table-create": ddl, "table-alter": ddl, "table-drop": ddl,
}

// maxwell reads Maxwell's messages, each of which has one row.
type maxwell struct {
	kind, binlog []byte
	time         jsonscan.Value
}

func (m *maxwell) read(message jsonscan.Value, e *event) error {
	var data, old jsonscan.Value
	*m = maxwell{}
	for key, value := range message.Members() {
		switch string(content(key)) {
		case "database":
			e.table[0] = content(value)
		case "table":
			e.table[2] = content(value)
		case "type":
			m.kind = content(value)
		case "position":
			m.binlog = content(value)
		case "ts":
			m.time = value
		case "sql":
			e.statement = content(value)
		case "data":
			data = value
		case "old":
			old = value
		}
	}
	var known bool
	e.action, known = maxwellActions[string(m.kind)]
	switch {
	case m.kind == nil:
		return errors.New(`the message has no "type", so it is not Maxwell's; check --format`)
	case !known:
		return fmt.Errorf("the type %.40q is not one of Maxwell's; check --format", m.kind)
	case string(e.table[0]) == "maxwell" && oneOf(e.table[2], "heartbeats", "bootstrap"): // its own bookkeeping
		e.action = nothing
	case e.action == remove:
		e.rows = append(e.rows, images{before: data})
	case e.action.hasRows():
		e.rows, e.omitsNulls = append(e.rows, images{before: old, after: data}), true
		e.isBootstrap = string(m.kind) == "bootstrap-insert"
	default:
		e.dropped = bytes.HasSuffix(m.kind, []byte("-drop"))
		if e.action != bootstrapMark {
			m.time = jsonscan.Value{} // that of DDL is in another unit
		}
	}
	return nil
}

func (m *maxwell) origin() (o origin, err error) {
	o.time, o.precedesCopies = integer(m.time), true
	switch colon := bytes.LastIndexByte(m.binlog, ':'); {
	case colon >= 0:
		o.at, err = binlogPosition(m.binlog[:colon], m.binlog[colon+1:])
		o.stated = o.at
	case string(m.kind) == "bootstrap-insert":
		o.kind = copiedRow
	case string(m.kind) == "bootstrap-start":
		o.kind = copyStart
	case string(m.kind) == "bootstrap-complete":
		o.kind = copyEnd
	default:
		err = errors.New(`the message has no "position"; run Maxwell with --output_binlog_position`)
	}
	return o, err
}

func (*maxwell) isPlaceholder(jsonscan.Value) bool         { return false }
func (*maxwell) isDefault(string, jsonscan.Value) bool     { return false }
func (*maxwell) declared(string, bool) (schema.Type, bool) { return schema.Type{}, false }

func (*maxwell) appendValue(dst *column.Vector, f *field, v jsonscan.Value) error {
	if dst.Type.Kind != schema.String || v.Kind != jsonscan.Array {
		return f.appendPlain(dst, v)
	}
	var members [][]byte // of a SET, which MySQL itself writes with commas
	for element := range v.Elements() {
		if element.Kind != jsonscan.String {
			return f.appendPlain(dst, v)
		}
		members = append(members, content(element))
	}
	return f.appendText(dst, bytes.Join(members, []byte(",")))
}
