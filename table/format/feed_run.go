package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/format/internal/textfile"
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

// writeRows reads plain rows as a file of JSON Lines, with a line for each message.
func (r *run) writeRows(ctx context.Context) error {
	var schemas []*cdc.Schema
	r.text, r.faults = r.text[:0], map[int]error{}
	for i, last := 0, (*cdc.Schema)(nil); i < len(r.messages); i++ {
		m := &r.messages[i]
		s, err := r.schemaOf(m.Schema)
		if s != nil && s != last {
			schemas, last = append(schemas, s), s
		}
		var line []byte
		if err = cmp.Or(m.Err, err); err == nil {
			line, err = r.appendRow(r.text, m, s)
		}
		if err != nil {
			r.faults[i], line = err, append(r.text, '!') // which the reader finds bad in its turn
		}
		r.text = append(line, '\n')
	}
	file, reader := source.FromText(r.options.Source, r.text), textfile.Reader{Options: r.settings.text, JSON: true}
	if len(schemas) > 0 {
		reader.Text.Zone = cmp.Or(reader.Text.Zone, time.UTC)
	}
	if err := r.evolve(ctx, file, reader, schemas); err != nil {
		return err
	}
	s, err := file.Open(ctx, source.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	return r.writeAll(ctx, func(use func(Batch) error) error {
		for b, err := range reader.Read(s, r.target) {
			if err != nil {
				return err
			}
			if r.settings.OnWarning != nil && !r.warnedOfPlaceholder {
				r.warnOfPlaceholder(b)
			}
			batch, err := batchWithOps(b, r.target)
			if err := cmp.Or(use(batch), err); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *run) warnOfPlaceholder(b target.Batch) {
	if findPlaceholder(b) != nil {
		r.warnedOfPlaceholder = true
		r.settings.OnWarning(fmt.Sprintf("%s has the value %s: %v", r.options.Source, cdc.Unavailable, errPlaceholder))
	}
}

// evolve gives the target the columns and wider types that some schemas declare or, if there are none, that a file's values need.
func (r *run) evolve(ctx context.Context, file *source.File, reader textfile.Reader, schemas []*cdc.Schema) error {
	if !r.target.Evolve {
		return nil
	}
	columns := infer.NewColumns(r.target)
	for _, s := range schemas {
		s.Declare(columns)
	}
	if len(schemas) == 0 {
		s, err := file.Open(ctx, source.Options{})
		if err != nil {
			return err
		}
		defer s.Close()
		if err := reader.Describe(s, columns); err != nil {
			return err
		}
	}
	t, err := columns.Target()
	if err == nil {
		r.target = t
	}
	return err
}

// appendRow appends the row that a message comes to, as one line that starts and ends with a brace. The reader checks the rest.
func (r *run) appendRow(dst []byte, m *Message, s *cdc.Schema) (_ []byte, err error) {
	if m.Value == nil {
		return r.appendDelete(dst, m)
	}
	start, value := len(dst), bytes.Trim(m.Value, " \t\r\n")
	switch n := len(value); {
	case n == 0:
		return nil, errors.New("the message is empty")
	case !utf8.Valid(value):
		return nil, errors.New("it is not UTF-8, as JSON must be")
	case s == nil && value[0] == '{' && value[n-1] == '}' && bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0:
		dst = append(dst, value...)
	default:
		row, err := jsonscan.Parse(value)
		if err == nil && row.Kind != jsonscan.Object {
			err = fmt.Errorf("%s is not a JSON object, as each row must be", text.Quote(value))
		}
		if err != nil {
			return nil, err
		}
		if dst, err = s.AppendPlain(dst, row); err != nil {
			return nil, err
		}
	}
	if len(r.columns) == 0 {
		return dst, nil
	}
	dst = dst[:len(dst)-1]
	if jsonscan.SkipSpace(dst, start+1) < len(dst) {
		dst = append(dst, ',')
	}
	return r.appendColumns(dst, m)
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
	r.text = r.text[:0]
	for i := range r.messages {
		m, to := &r.messages[i], &messages[i]
		if i == 0 || m.Partition != r.messages[i-1].Partition {
			place = r.place(m)
		}
		to.File, to.Number, to.Err, schema = place, m.Offset, m.Err, cmp.Or(schema, m.Schema)
		if to.Err != nil || len(bytes.TrimSpace(m.Value)) == 0 {
			continue
		}
		if to.Value, to.Err = parseMessage(m.Value); to.Err != nil || len(r.columns) == 0 {
			continue
		}
		var text []byte
		if text, to.Err = r.appendColumns(append(r.text, '{'), m); to.Err == nil {
			to.Fields, r.text = jsonscan.Value{Raw: text[len(r.text):], Kind: jsonscan.Object}, text
		}
	}
	return r.writeAll(ctx, func(use func(Batch) error) error {
		stoppedAt, err := r.decoder.ReadMessages(messages, schema, func(b target.Batch) error { return use(batchOf(b)) })
		if stoppedAt >= 0 {
			return &stopAtMessage{err, stoppedAt}
		}
		return err
	})
}

const offsetUnit = "offset"

// writeAll writes the batches that read gives, and rejects the bad messages.
func (r *run) writeAll(ctx context.Context, read func(use func(Batch) error) error) error {
	var failure error
	write := func(p portion) {
		defer p.Release()
		if failure == nil {
			failure = r.write(ctx, p)
		}
	}
	err := read(func(b Batch) error {
		b.origin.File, b.origin.Unit = r.options.Source, messageUnit
		return cmp.Or(r.sifter.sift(b, write), failure)
	})
	failure = cmp.Or(failure, err)
	r.sifter.flush(write)
	return failure
}

// write writes a portion, after giving its rejects the places of their messages.
func (r *run) write(ctx context.Context, p portion) error {
	indexOf := map[*target.RecordError]int{}
	for i := range p.rejects {
		bad := &p.rejects[i]
		index := int(bad.Err.Line - 1)
		m := &r.messages[index]
		bad.Err.File, bad.Err.Unit, bad.Err.Line, bad.Text, indexOf[bad.Err] = r.place(m), offsetUnit, m.Offset, m.Value, index
		if m.Original != nil {
			bad.Text = m.Original
		} else if m.Value == nil {
			bad.Text = m.Key
		}
		if cause := r.faults[index]; cause != nil {
			bad.Err.Column, bad.Err.Cause = "", cause
		}
	}
	err := p.writeTo(ctx, r.loader)
	if bad, ok := errors.AsType[*target.RecordError](err); ok && r.loader.Err() == nil {
		return &stopAtMessage{err, indexOf[bad]}
	}
	return err
}
