package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// run is messages that are read together. The origins of its batches count them from 1.
type run struct {
	*Feed
	messages []Message
	faults   map[int]error // of the messages that were bad before any reader saw them
}

// stopAtMessage is the error of a run whose messages before some index are written, and no others.
type stopAtMessage struct {
	error
	index int
}

// place names a message's partition.
func (r *run) place(m *Message) string {
	return fmt.Sprintf("%s partition %d", r.options.Source, m.Partition)
}

// writeCaptured reads messages of change capture.
func (r *run) writeCaptured(ctx context.Context, format Format) error {
	if r.decoder == nil || r.decoder.Maker() != string(format) {
		o := r.settings.cdc
		known, err := capturedBy(context.WithoutCancel(ctx), r.table, o.PositionColumn)
		if err != nil {
			return err
		}
		o.Maker, o.Table = string(format), known
		if r.decoder, err = cdc.NewDecoder(o, r.target, offsetUnit); err != nil {
			return err
		}
	}
	messages, schema, place := make([]cdc.Message, len(r.messages)), "", ""
	var fields []byte
	for i := range r.messages {
		m, to := &r.messages[i], &messages[i]
		if i == 0 || m.Partition != r.messages[i-1].Partition {
			place = r.place(m)
		}
		to.File, to.Number, to.Err, schema = place, m.Offset, m.Err, cmp.Or(schema, m.Schema)
		if to.Err != nil || len(bytes.TrimSpace(m.Value)) == 0 {
			continue
		}
		if to.Value, to.Err = parseValue(m.Value); to.Err != nil || len(r.columns) == 0 {
			continue
		}
		var text []byte
		if text, to.Err = r.appendColumns(append(fields, '{'), m); to.Err == nil {
			to.Fields, fields = jsonscan.Value{Raw: text[len(fields):], Kind: jsonscan.Object}, text
		}
	}
	return r.writeAll(ctx, func(_ context.Context, use func(Batch) error) error {
		stoppedAt, err := r.decoder.ReadMessages(messages, schema, func(b target.Batch) error { return use(batchOf(b)) })
		if stoppedAt >= 0 {
			return &stopAtMessage{err, stoppedAt}
		}
		return err
	})
}

const offsetUnit = "offset"

// parseValue is parseMessage for a caller that can have a schema registry.
func parseValue(value []byte) (jsonscan.Value, error) {
	if value[0] == 0 {
		return jsonscan.Value{}, errors.New("it is not JSON; if it is in a schema registry's binary framing, give the registry's URL with --registry")
	}
	return parseMessage(value)
}

// writeAll writes the batches that read gives, and rejects the bad messages.
func (r *run) writeAll(ctx context.Context, read func(_ context.Context, use func(Batch) error) error) error {
	indexOf := map[*target.RecordError]int{}
	err := readWhileWriting(ctx, ctx, func(ctx context.Context, use func(portion)) error {
		locateAndUse := func(p portion) {
			for i := range p.rejects {
				indexOf[p.rejects[i].Err] = r.locate(&p.rejects[i])
			}
			use(p)
		}
		defer r.sifter.flush(locateAndUse)
		return read(ctx, func(b Batch) error {
			b.origin.File, b.origin.Unit = r.options.Source, messageUnit
			return cmp.Or(r.sifter.sift(b, locateAndUse), ctx.Err())
		})
	}, r.loader)
	if bad, ok := errors.AsType[*target.RecordError](err); ok && r.loader.Err() == nil {
		if index, ok := indexOf[bad]; ok {
			return &stopAtMessage{err, index}
		}
	}
	return err
}

// locate gives a reject the place and the bytes of its message, and returns that one's index.
func (r *run) locate(bad *target.Reject) int {
	index := int(bad.Err.Line - 1)
	m := &r.messages[index]
	bad.Err.File, bad.Err.Unit, bad.Err.Line, bad.Text = r.place(m), offsetUnit, m.Offset, m.Value
	if m.Original != nil {
		bad.Text = m.Original
	} else if m.Value == nil {
		bad.Text = m.keyBytes()
	}
	if cause := cmp.Or(r.faults[index], r.plainerCause(m)); cause != nil {
		bad.Err.Column, bad.Err.Cause = "", cause
	}
	return index
}

// plainerCause returns why a message is bad, if the reader of files would put that in a misleading way.
func (f *Feed) plainerCause(m *Message) (cause error) {
	if m.Err == nil && !utf8.Valid(m.Value) { // it would advise --encoding
		_, cause = parseValue(m.Value)
	} else if row, ok := objectOf(m); ok && !f.Format().captures() {
		for _, c := range f.columns {
			if f.fieldFor(row, c.index).Kind != jsonscan.Missing { // it would say that the object has the field twice
				return fmt.Errorf("column %q: %w", c.name, cdc.ErrFilledTwice)
			}
		}
	}
	return cause
}
