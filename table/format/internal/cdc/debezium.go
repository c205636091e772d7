package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// debeziumActions has the ops of a change event; "m" is a message that someone put in PostgreSQL's log.
var debeziumActions = map[string]action{"c": insert, "r": insert, "u": update, "d": remove, "t": truncate, "m": nothing}

// debezium reads Debezium's change events, with or without the schema that Kafka Connect wraps them in.
type debezium struct {
	decimals, binary string // the options DecimalHandling and BinaryHandling

	hasEvents bool // some message was a whole event, so a bare row is a mistake

	given jsonscan.Value // the schema of messages that come without theirs, or Missing

	op     []byte
	source debeziumSource
	schema connectSchema
}

// envelope is the fields of a message that matter.
type envelope struct {
	schema, payload, op, source, before, after, time, deleted jsonscan.Value
	statement, database, tableChanges                         jsonscan.Value

	notice  bool // it has a field of a schema change or of a transaction marker
	foreign bool // it has a field that no heartbeat has
}

func (e *envelope) open(message jsonscan.Value) {
	*e = envelope{}
	for key, value := range message.Members() {
		switch string(content(key)) {
		case "schema":
			e.schema = value
		case "payload":
			e.payload = value
		case "op":
			e.op = value
		case "source":
			e.source = value
		case "before":
			e.before, e.foreign = value, true
		case "after":
			e.after, e.foreign = value, true
		case deletedField:
			e.deleted = value
		case "ddl":
			e.statement, e.notice = value, true
		case "databaseName":
			e.database, e.foreign = value, true
		case "tableChanges":
			e.tableChanges, e.notice = value, true
		case "status":
			e.notice, e.foreign = e.notice || oneOf(content(value), "BEGIN", "END"), true
		case "ts_ms":
			e.time = value
		case "ts_us", "ts_ns", "serverName":
		default:
			e.foreign = true
		}
	}
}

// isBareRow reports whether a message has fields of its own, and none of those that make an event or a notice.
func (e *envelope) isBareRow() bool {
	return e.foreign && !e.notice && absent(e.op) && e.source.Kind != jsonscan.Object && e.before.Kind != jsonscan.Object && e.after.Kind != jsonscan.Object
}

func (d *debezium) read(message jsonscan.Value, e *event) error {
	var m envelope
	m.open(message)
	described := d.given
	if absent(m.op) && absent(m.deleted) && m.payload.Kind != jsonscan.Missing && (!m.foreign || m.schema.Kind != jsonscan.Missing || d.hasEvents) {
		if m.payload.Kind == jsonscan.Null { // a tombstone
			return nil
		}
		described, message = m.schema, m.payload
		m.open(message)
	}
	d.source = debeziumSource{}
	if !absent(m.deleted) || !d.hasEvents && m.isBareRow() {
		d.schema.update(described, true)
		return d.readFlattened(message, m.deleted, e)
	}
	for key, value := range m.source.Members() {
		d.source.set(content(key), value)
	}
	d.op, e.table, e.hasFillers = content(m.op), d.source.table, d.source.isPostgres()
	var known bool
	e.action, known = debeziumActions[string(d.op)]
	switch {
	case known && m.after.Kind == jsonscan.String && string(d.source.connector) == "mongodb":
		return errors.New("MongoDB's events are read only when flattened; have the connector use ExtractNewDocumentState, " + rewriteDeletes)
	case known:
		d.hasEvents = true
		d.schema.update(described, false)
		e.rows = append(e.rows, images{before: m.before, after: m.after})
		if !e.action.hasRows() {
			e.rows = e.rows[:0]
		}
	case !absent(m.op):
		return fmt.Errorf("the op %.40s is not one of Debezium's: c, r, u, d, t or m", m.op.Raw)
	case m.notice && !d.source.inSnapshot(): // a snapshot drops and creates each table only in its own history
		readSchemaChange(&m, e)
	case !m.notice && (m.foreign || absent(m.time)):
		return errors.New(`the message has no "op", so it is not a Debezium change event; check --format`)
	}
	return nil
}

func readSchemaChange(m *envelope, e *event) {
	e.action, e.statement = ddl, content(m.statement)
	if database := content(m.database); len(database) > 0 {
		e.table[0] = database
	}
	for change := range m.tableChanges.Elements() {
		e.dropped = e.dropped || string(content(member(change, "type"))) == "DROP"
	}
}

// A flattened row is what the transformation ExtractNewRecordState leaves of an event: the row, with fields added to it.
const (
	addedPrefix    = "__"
	deletedField   = addedPrefix + "deleted"
	opField        = addedPrefix + "op"
	rewriteDeletes = "with delete.tombstone.handling.mode=rewrite"
)

func (d *debezium) readFlattened(row, deleted jsonscan.Value, e *event) error {
	d.op = nil
	for key, value := range row.Members() {
		if name := content(key); string(name) == opField {
			d.op = content(value)
		} else if added, ok := bytes.CutPrefix(name, []byte(addedPrefix)); ok {
			d.source.set(bytes.TrimPrefix(added, []byte("source_")), value)
		}
	}
	e.table, e.flattened, e.hasFillers = d.source.table, true, d.source.connector == nil || d.source.isPostgres()
	e.hidesDeletes = absent(deleted) && d.op == nil
	switch flag := content(deleted); {
	case string(flag) == "true", absent(deleted) && string(d.op) == "d":
		e.action, e.rows = remove, append(e.rows, images{before: row})
	case string(flag) != "false" && !absent(deleted):
		return fmt.Errorf("%q is %.40s, and must be true or false", deletedField, deleted.Raw)
	case string(d.op) == "u":
		e.action, e.rows = update, append(e.rows, images{after: row})
	default:
		e.action, e.rows, e.mayUpdate = insert, append(e.rows, images{after: row}), d.op == nil
	}
	return nil
}

// isAddedField reports whether a field of a flattened row is one that the option add.fields can give it.
func isAddedField(name string) bool {
	name, ok := strings.CutPrefix(name, addedPrefix)
	return ok && (strings.HasPrefix(name, "source_") || strings.HasPrefix(name, "transaction_") || oneOf([]byte(name),
		"deleted", "op", "ts_ms", "ts_us", "ts_ns", "id", "total_order", "data_collection_order",
		"version", "connector", "name", "snapshot", "sequence", "db", "schema", "table", "collection", "keyspace",
		"txId", "lsn", "xmin", "server_id", "gtid", "file", "pos", "row", "thread", "query",
		"change_lsn", "commit_lsn", "event_serial_no", "scn", "commit_scn", "user_name", "row_id", "rs", "ord"))
}
