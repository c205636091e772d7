package cdc

import (
	"errors"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Message is one record of a log such as Kafka's.
type Message struct {
	Value  jsonscan.Value // Missing for a tombstone
	Fields jsonscan.Value // an object of more values for each of its rows, or Missing
	Err    error          // why it has no Value, if it is bad

	File   string
	Number int64
}

// DetectMessage returns the maker of a message that is an object, or "" if it is a plain row. Only Debezium's have a schema
// apart from them.
func DetectMessage(message jsonscan.Value, hasSchema bool, isColumn func(name string) bool) string {
	maker, _ := Detect(message.Raw, isColumn, target.Rules{})
	switch {
	case hasSchema && !isColumn(deletedField) && member(message, deletedField).Kind != jsonscan.Missing:
		return Debezium
	case hasSchema && maker != Debezium:
		return ""
	}
	return maker
}

// Maker returns whose messages d reads.
func (d *Decoder) Maker() string { return d.options.Maker }

// ReadMessages gives use the batches of some messages, which share a Kafka Connect schema or have none. The batches' origins
// and rejects count the messages from 1. If the load cannot go past a message, it returns that one's index, after the batches
// of those before it, and otherwise -1.
func (d *Decoder) ReadMessages(messages []Message, schema string, use func(target.Batch) error) (stoppedAt int, err error) {
	if dialect, ok := d.dialect.(*debezium); ok {
		dialect.given = jsonscan.Value{}
		if schema != "" {
			dialect.given = jsonscan.Value{Raw: []byte(schema), Kind: jsonscan.Object}
		}
	}
	if d.target.Evolve {
		var values []jsonscan.Value
		for _, m := range messages {
			if m.Err == nil && !absent(m.Value) {
				values = append(values, m.Value)
			}
		}
		if err := d.Evolve(values...); err != nil {
			return -1, err
		}
	}
	noted := target.Records{Text: func(i int32) []byte { return messages[i].Value.Raw }}
	flush := func() {
		if err == nil && (d.Pending() || len(noted.Rejects) > 0) {
			b := d.Batch()
			b.First, b.Steps, b.Records, noted.Of, noted.Rejects = 1, noted.Of, new(noted), nil, nil
			err = use(b)
		}
	}
	d.beforeTruncate = flush
	for i := 0; err == nil && i < len(messages); i++ {
		failure := d.decodeMessage(&messages[i])
		if bad, ok := errors.AsType[*target.RecordError](failure); ok {
			bad.Line = int64(i + 1)
			noted.Rejects = append(noted.Rejects, target.Reject{From: d.Rows(), To: d.Rows(), Err: bad})
		} else if failure != nil {
			if flush(); err != nil {
				break
			}
			return i, failure
		}
		for len(noted.Of) < d.Rows() {
			noted.Of = append(noted.Of, int32(i))
		}
		if d.Rows()*len(d.target.Columns) >= maxCells {
			flush()
		}
	}
	flush()
	return -1, err
}

func (d *Decoder) decodeMessage(m *Message) error {
	d.place.File, d.place.First, d.beside = m.File, m.Number, m.Fields
	switch {
	case m.Err != nil:
		return d.place.Refuse(0, "", m.Err)
	case m.Value.Kind == jsonscan.Missing:
		return nil
	}
	return d.Decode(m.Value, m.Number)
}

// ErrFilledTwice is the fault of a row that has a field for a column which takes something else of its message.
var ErrFilledTwice = errors.New("the row has this field, and a flag fills it too")

// appendBeside adds Message.Fields to the row being built.
func (d *Decoder) appendBeside() error {
	for key, value := range d.beside.Members() {
		f := d.field(key)
		var err error
		if d.hasValue(f) {
			err = ErrFilledTwice
		} else {
			err = f.appendPlain(d.builder.Column(f.column), value)
		}
		if err != nil {
			return &fault.Row{Column: f.name, Err: err}
		}
	}
	return nil
}
