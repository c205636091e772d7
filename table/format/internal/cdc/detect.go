package cdc

import (
	"bytes"
	"errors"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Detect returns the maker of the messages that head starts with, or "" if they are plain rows. It is not sure
// while head has no whole value, or only tombstones and heartbeats. A field that is also one of the table's
// columns is no evidence. Nor is a record that the rules reject in any format.
func Detect(head []byte, isColumn func(name string) bool, rules target.Rules) (maker string, sure bool) {
	const mostBad = 100
	rejectsUnknown := rules.Reject && !rules.Evolve && !rules.IgnoreUnknown
	for at, bad := 0, 0; ; {
		for at = jsonscan.SkipSpace(head, at); at < len(head) && (head[at] == '[' || head[at] == ','); {
			at = jsonscan.SkipSpace(head, at+1)
		}
		message, end, err := jsonscan.Scan(head, at)
		if rules.Reject && bad < mostBad && (err != nil || message.Kind != jsonscan.Object && message.Kind != jsonscan.Null) {
			n := bytes.IndexByte(head[at:], '\n')
			if n < 0 {
				return maker, false
			} else if !errors.Is(err, jsonscan.ErrCutOff) || startsObject(head[at+n+1:]) {
				at, bad = at+n, bad+1
				continue
			}
		}
		if err != nil {
			return maker, at < len(head) && !errors.Is(err, jsonscan.ErrCutOff)
		}
		fields, columns := 0, 0
		for key := range message.Members() {
			if fields++; isColumn(string(content(key))) {
				columns++
			}
		}
		at = end
		switch {
		case message.Kind == jsonscan.Null:
			maker = Debezium
		case columns == fields:
			return "", true
		case fields == 1 && !absent(member(message, "ts_ms")):
			maker = Debezium
		case rejectsUnknown && columns == 0 && bad < mostBad && makerOf(message) == "":
			bad++
		default:
			return makerOf(message), true
		}
	}
}

func startsObject(line []byte) bool { return bytes.HasPrefix(line, []byte("{")) }

func makerOf(message jsonscan.Value) string {
	has := func(field string) bool { return member(message, field).Kind != jsonscan.Missing }
	kind, data := content(member(message, "type")), member(message, "data").Kind
	_, byCanal := canalActions[string(kind)]
	_, byMaxwell := maxwellActions[string(kind)]
	var m envelope
	m.open(message)
	if m.payload.Kind == jsonscan.Object {
		m.open(m.payload)
	}
	_, byDebezium := debeziumActions[string(content(m.op))]
	switch {
	case has("isDdl") && has("type"), byCanal && data == jsonscan.Array:
		return Canal
	case byMaxwell && has("database") && (data == jsonscan.Object || has("sql") || has("ts") || bytes.ContainsRune(kind, '-')):
		return Maxwell
	case byDebezium && (m.before.Kind == jsonscan.Object || m.after.Kind == jsonscan.Object || m.source.Kind == jsonscan.Object),
		m.notice && (m.source.Kind == jsonscan.Object || has("event_count") || has("databaseName")),
		has("payload") && has("schema") && (m.notice || !m.foreign || !absent(m.deleted)):
		return Debezium
	default:
		return ""
	}
}
