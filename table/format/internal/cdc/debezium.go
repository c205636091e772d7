package cdc

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// debeziumActions has the ops of a change event; "m" is a message that someone put in PostgreSQL's log.
var debeziumActions = map[string]action{"c": insert, "r": insert, "u": update, "d": remove, "t": truncate, "m": nothing}

// debezium reads Debezium's change events, with or without the schema that Kafka Connect wraps them in.
type debezium struct {
	op, source jsonscan.Value
	schema     connectSchema
}

// envelope is the fields of a message that matter.
type envelope struct {
	schema, payload, op, source, before, after jsonscan.Value
	statement                                  []byte
	notice                                     bool // it has a field of a schema change or of a transaction marker
	foreign                                    bool // it has a field that no heartbeat has
}

func openEnvelope(message jsonscan.Value) (e envelope) {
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
		case "ddl":
			e.statement, e.notice = content(value), true
		case "tableChanges":
			e.notice = true
		case "status":
			e.notice, e.foreign = e.notice || oneOf(content(value), "BEGIN END"), true
		case "ts_ms", "ts_us", "ts_ns", "serverName":
		default:
			e.foreign = true
		}
	}
	return e
}

func (d *debezium) read(message jsonscan.Value, e *event) error {
	m := openEnvelope(message)
	described := m.schema
	if absent(m.op) && m.payload.Kind != jsonscan.Missing {
		if m.payload.Kind == jsonscan.Null { // a tombstone
			return nil
		}
		message = m.payload
		m = openEnvelope(message)
	}
	d.op, d.source = m.op, m.source
	var known bool
	e.action, known = debeziumActions[string(content(m.op))]
	switch {
	case known:
	case !absent(m.op):
		return fmt.Errorf("the op %.40s is not one of Debezium's: c, r, u, d, t or m", m.op.Raw)
	case truncates(m.statement):
		e.action = truncate
	case m.notice || !m.foreign && !absent(member(message, "ts_ms")):
		return nil
	default:
		return errors.New(`the message has no "op", so it is not a Debezium change event; for plain or flattened rows use --format jsonl`)
	}
	var postgres bool
	for key, value := range m.source.Members() {
		switch string(content(key)) {
		case "db", "keyspace":
			e.table[0] = content(value)
		case "schema":
			e.table[1] = content(value)
		case "table", "collection":
			e.table[2] = content(value)
		case "connector":
			postgres = string(content(value)) == "postgresql"
		}
	}
	d.schema.update(described)
	e.rows = append(e.rows, images{before: m.before, after: m.after, mayBeFiller: postgres})
	return nil
}

func (d *debezium) position(dst []byte) ([]byte, error) {
	if file := content(member(d.source, "file")); len(file) > 0 {
		return appendBinlogPosition(dst, file, content(member(d.source, "pos")), content(member(d.source, "row")))
	}
	for _, field := range [...]string{"lsn", "commit_lsn", "commit_scn", "scn"} {
		if number := member(d.source, field); !absent(number) {
			return appendSequenceNumber(dst, content(number))
		}
	}
	if string(content(d.op)) == "r" { // an incremental snapshot has no place in the log
		return append(dst, '0'), nil
	}
	return nil, errors.New(`the message's "source" has no log position: none of file and pos, lsn, commit_lsn or scn`)
}

const unavailable = "__debezium_unavailable_value"

// placeholders are the forms that unavailable takes: text, bytes, an hstore, a UUID, and arrays of these or of numbers.
var placeholders = func() []string {
	numbers := make([]string, len(unavailable))
	for i, c := range []byte(unavailable) {
		numbers[i] = strconv.Itoa(int(c))
	}
	text, binary := `"`+unavailable+`"`, `"`+base64.StdEncoding.EncodeToString([]byte(unavailable))+`"`
	hstore := "{" + text + ":" + text + "}"
	const uuid = `"b68a35a7-17ad-35b3-af2a-ae46edb4545a"` // of version 3, from the text
	return []string{text, binary, hstore, strconv.Quote(hstore), "[" + text + "]", "[" + binary + "]", "[" + uuid + "]", "[" + strings.Join(numbers, ",") + "]"}
}()

func (*debezium) isPlaceholder(v jsonscan.Value) bool {
	const longest = 1 << 10
	if len(v.Raw) < len(unavailable) || len(v.Raw) > longest {
		return false
	}
	raw := v.Raw
	if v.Kind != jsonscan.String && bytes.ContainsAny(raw, " \n") {
		raw = jsonscan.AppendCompact(nil, raw)
	}
	return slices.ContainsFunc(placeholders, func(p string) bool { return p == string(raw) })
}

// isFiller reports whether v is what Debezium puts in a field that must not be null, when it has no value for it.
func isFiller(v jsonscan.Value) bool {
	text := bytes.TrimPrefix(content(v), []byte("1970-01-01T"))
	return len(bytes.Trim(text, "0.:Z[]{}")) == 0 || oneOf(text, "false AA==")
}
