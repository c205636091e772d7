package format

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// Message is one record of a partitioned log, such as a Kafka topic.
type Message struct {
	// Value is JSON: a row, or a message of change capture. Nil is a tombstone, which deletes the row of its Key, but is
	// passed over in change capture. Key is JSON or text, or any bytes for a binary column.
	Key, Value []byte
	// KeySchema and Schema, if not empty, give the types of that JSON, in Kafka Connect's notation.
	KeySchema, Schema string

	Partition int32
	Offset    int64
	Time      time.Time

	// Original and OriginalKey, if not nil, are what Value and Key were decoded from, and what a table of rejects or a binary
	// MessageColumns.Key keeps. Err says why the value could not be decoded, and makes the message a bad one.
	Original, OriginalKey []byte
	Err                   error
}

// keyBytes returns the key as it was sent.
func (m *Message) keyBytes() []byte {
	if m.OriginalKey != nil {
		return m.OriginalKey
	}
	return m.Key
}

// MessageColumns names the columns that take a message's key (--key-column), partition (--partition-column), offset
// (--offset-column) and time (--time-column). Any may be empty.
type MessageColumns struct{ Key, Partition, Offset, Time string }

// FeedOptions say how to write messages.
type FeedOptions struct {
	// Input has no use for what concerns only CSV or files. Its Format is JSON or one of change capture, and by default what the
	// first messages show.
	Input   Options
	Columns MessageColumns
	// Loader must make no commits of its own, so it has neither Every nor EveryRows. Nor has it Resume or an epoch.
	Loader table.LoaderOptions
	// Source names the log, in errors and among rejects.
	Source string
}

// Feed writes messages to a table, and commits when it is told to. After each commit it takes up the changes to the table's
// columns. It is not safe for concurrent use.
type Feed struct {
	table    *table.Table
	options  FeedOptions
	settings settings
	schemas  map[string]*cdc.Schema
	rejected int64 // by its commits
	pending  bool  // messages were written since the last commit

	warnedOfPlaceholder bool

	// These are made for one schema of the table.
	since   int64
	loader  *table.Loader
	sifter  *sifter
	target  *target.Target
	columns []messageColumn
	decoder *cdc.Decoder // nil until there is a captured message
}

// NewFeed starts to write to a table. The caller must close the feed.
func NewFeed(ctx context.Context, t *table.Table, o FeedOptions) (*Feed, error) {
	o.Input.Evolve, o.Input.ExactTypes = o.Input.Evolve || o.Loader.Evolve, o.Input.ExactTypes || o.Loader.ExactTypes
	o.Loader.Evolve, o.Loader.ExactTypes = o.Input.Evolve, o.Input.ExactTypes
	s, err := o.Input.check()
	switch in := o.Input; {
	case err != nil:
		return nil, err
	case in.Format != "" && in.Format != JSON && in.Format != JSONL && !in.Format.captures():
		return nil, fault.Invalidf("messages cannot be %s; --format is json, debezium, canal or maxwell", in.Format)
	case in.Delimiter != "" || in.Encoding != "" || in.Escape != "":
		return nil, fault.Invalidf("messages are JSON in UTF-8, so they take none of --delimiter, --encoding and --escape")
	case o.Loader.Every > 0 || o.Loader.EveryRows > 0 || o.Loader.Resume || o.Loader.Checkpoint.Epoch != nil:
		return nil, fault.Invalidf("a feed commits only when it is told to, and goes on from a state that its caller stores")
	}
	s.rules.Reject, s.text.OnePerLine = true, true // the loader decides what becomes of a bad message
	f := &Feed{table: t, options: o, settings: s, schemas: map[string]*cdc.Schema{}}
	if err := f.checkFormat(o.Input.Format); err != nil {
		return nil, err
	}
	if err := f.renew(ctx); err != nil {
		return nil, err
	}
	return f, nil
}

// renew starts afresh if the table's columns have changed. Nothing may be pending.
func (f *Feed) renew(ctx context.Context) error {
	head, err := (*handle.Table)(f.table).Head(ctx)
	if err != nil || f.loader != nil && (f.since == head.Schema().Since || f.loader.Err() != nil) {
		return err
	}
	spec, err := f.table.Spec(ctx)
	if err != nil {
		return err
	}
	t, err := targetOf(spec, f.settings.rules)
	if err != nil {
		return err
	}
	t, columns, err := f.options.Columns.bind(t)
	if err != nil {
		return err
	}
	o := f.options.Loader
	if o.MaxRejects != nil {
		o.MaxRejects = new(*o.MaxRejects - f.rejected)
	}
	loader, err := f.table.NewLoader(ctx, o)
	if err != nil {
		return err
	}
	(*handle.Loader)(loader).Internal().KeepNoDigests()
	if f.loader != nil {
		_ = f.loader.Close() // it has nothing to drop
	}
	f.since, f.loader, f.sifter, f.target, f.columns, f.decoder = head.Schema().Since, loader, newSifter(loader), t, columns, nil
	return nil
}

// Format returns the format of the messages, which is empty until one has shown it.
func (f *Feed) Format() Format { return f.settings.Format }

// Write adds messages, whose memory it does not keep. It returns how many it has written or rejected. An error names the partition and
// the offset of the message at fault, and those before that one can still be committed. After any other error nothing can.
func (f *Feed) Write(ctx context.Context, messages []Message) (n int, err error) {
	if len(messages) > 0 && !f.pending {
		err, f.pending = f.renew(ctx), true
	}
	var format Format
	if err == nil {
		format, err = f.formatOf(messages)
	}
	for err == nil && n < len(messages) {
		r := &run{Feed: f, messages: nextRun(messages[n:], format.captures()), faults: map[int]error{}}
		if format.captures() {
			err = r.writeCaptured(ctx, format)
		} else {
			err = r.writeRows(ctx)
		}
		if stop, ok := errors.AsType[*stopAtMessage](err); ok {
			return n + stop.index, stop.error
		} else if err == nil {
			n += len(r.messages)
		}
	}
	if err != nil {
		_ = f.loader.Close() // it may have the rows of some of the messages
	}
	return n, f.explainMisfit(err)
}

// explainMisfit is cannotEvolve for a column that could not be converted, and returns any other error as it is.
func (f *Feed) explainMisfit(err error) error {
	if errors.As(err, new(cast.Misfit)) {
		return f.cannotEvolve(err)
	}
	return err
}

// cannotEvolve gives the way out of a failure that no one message can be blamed for.
func (f *Feed) cannotEvolve(err error) error {
	return fmt.Errorf("%s: %w; without --evolve, each message that does not fit is named or rejected", f.options.Source, err)
}

// nextRun returns the first of some messages that can be read together: all or none have a schema, and captured ones
// have the same.
func nextRun(messages []Message, captured bool) []Message {
	var first *Message
	for i := range messages {
		switch m := &messages[i]; {
		case m.Value == nil || m.Err != nil:
		case first == nil:
			first = m
		case (m.Schema == "") != (first.Schema == ""), captured && m.Schema != first.Schema:
			return messages[:i]
		}
	}
	return messages
}

// Commit commits the rows and the rejects that are waiting, with [table.Checkpoint.State] for the loader's stream if that is not nil.
func (f *Feed) Commit(ctx context.Context, state []byte) (table.Commit, error) {
	commit, err := f.loader.Commit(ctx, table.Checkpoint{State: state})
	f.pending, f.rejected = err != nil, f.rejected+commit.Rejected
	return commit, f.explainMisfit(err)
}

// Close drops what is not committed. It is safe to repeat.
func (f *Feed) Close() error { return f.loader.Close() }

// schemaOf returns nil for a message that has none.
func (f *Feed) schemaOf(text string) (*cdc.Schema, error) {
	s := f.schemas[text]
	if s != nil || text == "" {
		return s, nil
	}
	s, err := cdc.ParseSchema(text)
	if err != nil {
		return nil, fmt.Errorf("its schema: %w", err)
	}
	f.schemas[text] = s
	return s, nil
}

// typeOf returns the type of a column that the target has.
func (f *Feed) typeOf(column int) schema.Type { return f.target.Columns[column].Type }
