package format

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Decoder turns change-capture messages into batches for a table. It takes one message at a time, as a Kafka
// consumer has them. It is not safe for concurrent use.
type Decoder struct {
	decoder  *cdc.Decoder
	evolve   bool
	messages int64
}

const messageUnit = "message"

// NewDecoder returns a decoder for the table that has the given spec, which [table.Table.Spec] gives. The format
// must be Debezium, Canal or Maxwell. Of the other options it heeds SourceTable, PositionColumn, TimeZone and Evolve.
func NewDecoder(spec table.Spec, o Options) (*Decoder, error) {
	t, err := targetOf(spec, o.Evolve)
	if err != nil {
		return nil, err
	}
	d, err := cdc.NewDecoder(o.capture(o.Format), t)
	if err != nil {
		return nil, err
	}
	return &Decoder{decoder: d, evolve: o.Evolve}, nil
}

// Add decodes a message, and keeps its rows for Batch. It does not keep the message's memory. DDL, a heartbeat, a
// tombstone (nil) and a message for another source table add no row. Nor does a bad message, which gives
// [table.ErrInvalid] with its number, counted from 1; the decoder can go on after it.
func (d *Decoder) Add(message []byte) error {
	d.messages++
	if column, err := d.add(message); err != nil {
		return target.Origin{Unit: messageUnit, First: d.messages}.Locate(0, column, err)
	}
	return nil
}

func (d *Decoder) add(message []byte) (column string, err error) {
	switch {
	case len(message) > limit.LineBytes:
		return "", fmt.Errorf("it is longer than the limit of %d MiB", limit.LineBytes>>20)
	case len(bytes.TrimSpace(message)) == 0:
		return "", nil
	case message[0] == 0:
		return "", errors.New("it is in a schema registry's binary framing; have the connector use Kafka Connect's JsonConverter")
	case !utf8.Valid(message):
		return "", errors.New("it is not UTF-8, as JSON must be")
	}
	value, err := jsonscan.Parse(message)
	if err == nil && d.evolve {
		err = d.decoder.Evolve(value)
	}
	if err != nil {
		return "", err
	}
	return d.decoder.Decode(value, d.messages)
}

// Rows counts the rows that wait for Batch.
func (d *Decoder) Rows() int { return d.decoder.Rows() }

// Batch hands over the rows of the messages since its last call, or reports false if there are none. The caller
// releases the batch.
func (d *Decoder) Batch() (Batch, bool) {
	if d.Rows() == 0 {
		return Batch{}, false
	}
	b := d.decoder.Batch("")
	b.Unit = messageUnit
	return Batch{b.Record, b.Origin}, true
}
