package format

import (
	"bytes"
	"context"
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
	options  *Options
	messages int64
}

const messageUnit = "message"

// NewDecoder returns a decoder for the table that has the given spec, which [table.Table.Spec] gives. The format
// must be Debezium, Canal or Maxwell. Of the options for files it heeds TimeZone, TimeUnit, Evolve, ExactTypes
// and IgnoreUnknown. With a PositionColumn, call [Decoder.Resume] next.
func NewDecoder(spec table.Spec, o Options) (*Decoder, error) {
	t, err := targetOf(spec, target.Rules{Evolve: o.Evolve, ExactTypes: o.ExactTypes, IgnoreUnknown: o.IgnoreUnknown, Warnings: target.NewWarnings(o.OnWarning)})
	if err != nil {
		return nil, err
	}
	options, err := o.capture()
	if err != nil {
		return nil, err
	}
	options.Digested = true
	d, err := cdc.NewDecoder(options, t, messageUnit)
	if err != nil {
		return nil, err
	}
	return &Decoder{decoder: d, options: &o}, nil
}

// Resume has the decoder go on from what earlier ones stored with the table: the positions of snapshots and bootstraps,
// which later messages depend on. Its batches then store its own in the same commit as their rows. Without Resume
// it knows only the messages that it is given.
//
// Resume discards what waits for Batch. Add may later read the table's position column, once.
func (d *Decoder) Resume(ctx context.Context, t *table.Table) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	known, err := capturedBy(context.WithoutCancel(ctx), t, d.options.PositionColumn)
	if err != nil {
		return err
	}
	return d.decoder.Resume(known)
}

// Add decodes a message, and keeps its rows for Batch. It does not keep the message's memory. DDL, a heartbeat, a
// tombstone (nil) and a message for another source table add no row. Nor does a bad message, which gives
// [table.ErrInvalid] with its number, counted from 1; the decoder can go on after it.
func (d *Decoder) Add(message []byte) error {
	d.messages++
	if len(bytes.TrimSpace(message)) == 0 {
		return nil
	}
	value, err := parseMessage(message)
	if err == nil && d.options.Evolve {
		err = d.decoder.Evolve(value)
	}
	if err != nil {
		return target.Origin{Unit: messageUnit, First: d.messages}.Locate(0, "", err)
	}
	return d.decoder.Decode(value, d.messages)
}

func parseMessage(message []byte) (v jsonscan.Value, _ error) {
	switch {
	case len(message) > limit.LineBytes:
		return v, fmt.Errorf("it is longer than the limit of %d MiB", limit.LineBytes>>20)
	case message[0] == 0:
		return v, errors.New("it is in a schema registry's binary framing; have the connector use Kafka Connect's JsonConverter")
	case !utf8.Valid(message):
		return v, errors.New("it is not UTF-8, as JSON must be")
	}
	return jsonscan.Parse(message)
}

// Rows counts the rows that wait for Batch.
func (d *Decoder) Rows() int { return d.decoder.Rows() }

// Batch hands over the rows of the messages since its last call, or reports false if there is nothing to write. The
// caller releases the batch. With ApplyTruncate or after Resume a batch says more than its rows, and may have none:
// write it, or its slices, and not a copy of its columns.
func (d *Decoder) Batch() (Batch, bool) {
	if !d.decoder.Pending() {
		return Batch{}, false
	}
	return batchOf(d.decoder.Batch()), true
}
