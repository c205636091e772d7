package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Reject is a record that a load sets aside. Package table documents it.
type Reject struct {
	Source string
	Line   int64
	Err    error
	Record []byte
}

// rejectColumns are those of a table of rejects.
var rejectColumns = [...]schema.Column{
	{Name: "time", Type: schema.Of(schema.TimestampTZ)},
	{Name: "target", Type: schema.Of(schema.String)},
	{Name: "source", Type: schema.Of(schema.String)},
	{Name: "line", Type: schema.Of(schema.Int64)},
	{Name: "error", Type: schema.Of(schema.String)},
	{Name: "record", Type: schema.Of(schema.String)},
}

// rejectTable is where a load's rejects go.
type rejectTable struct {
	id     manifest.TableID
	stage  *Stage // nil outside a transaction
	fields *arrow.Schema
	binary bool // its records are bytes, and need no escapes
}

// openRejects finds or makes the table for the rejects of a load whose first writer is w.
func openRejects(ctx context.Context, w *Writer, name string) (*rejectTable, error) {
	head, stage, err := findOrCreateRejects(ctx, w.eng, w.options.Stage, name)
	switch {
	case err != nil:
		return nil, err
	case head.ID == w.table.ID:
		return nil, fault.Invalidf("table %q cannot take its own rejects; name another, which is made if need be", name)
	case head.Schema().Keyed():
		return nil, fault.Invalidf("table %q has a key, so one reject could replace another; name a new table for them", name)
	}
	t, fields := &rejectTable{id: head.ID, stage: stage}, make([]arrow.Field, len(rejectColumns))
	for i, want := range rejectColumns {
		c, err := head.Schema().ByName(want.Name)
		if err == nil && c.Name == "record" && c.Type.Kind == schema.Binary {
			t.binary = true
		} else if err != nil || c.Type != want.Type {
			return nil, fault.Invalidf("table %q cannot take rejects, which need a column %q of type %s; name a new table for them", name, want.Name, want.Type)
		}
		fields[i] = c.Type.Field(c.Name)
	}
	t.fields = arrow.NewSchema(fields, nil)
	return t, Options{}.check(head)
}

func findOrCreateRejects(ctx context.Context, eng *engine.Engine, within *Stage, name string) (*manifest.Table, *Stage, error) {
	if err := schema.CheckName("table", name); err != nil {
		return nil, nil, err
	}
	s, err := schema.Define(schema.Definition{Columns: slices.Clone(rejectColumns[:])})
	if err != nil {
		return nil, nil, err
	}
	spec := txnlog.Spec{Name: name, Schema: s, Index: manifest.NoIndex, Buckets: 1, Settings: schema.DefaultSettings()}
	if within != nil {
		stage, err := within.tx.Table(ctx, name)
		if errors.Is(err, fault.ErrNotFound) {
			stage, err = within.tx.Create(ctx, spec)
		}
		if err != nil {
			return nil, nil, err
		}
		head, err := stage.Head()
		return head, stage, err
	}
	head, err := eng.Log.Table(ctx, name)
	if errors.Is(err, fault.ErrNotFound) {
		head, err = eng.Log.Create(ctx, spec)
	}
	if errors.Is(err, fault.ErrExists) { // another load has just made it
		head, err = eng.Log.Table(ctx, name)
	}
	return head, nil, err
}

// Reject adds a bad record to the next commit. If the load takes no more of them it returns the record's error, and can go on.
func (l *Loader) Reject(ctx context.Context, r Reject) error {
	if r.Err == nil {
		return fault.Invalidf("a reject needs the error that it is set aside for")
	}
	var refused error
	err := l.call(ctx, func(ctx context.Context) error {
		switch most := l.options.MaxRejects; {
		case l.rejects == nil:
			refused = fault.Invalidf("%w", r.Err)
		case most != nil && l.rejected >= *most:
			refused = fault.Invalidf("%w; that is one bad record more than --max-rejects %d allows", r.Err, *most)
		default:
			l.rejected++
			return l.reject(ctx, r)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return refused
}

// reject counts a record as a row of the stream, so that a replay or a resumed load knows it as it knows the good ones.
func (l *Loader) reject(ctx context.Context, r Reject) error {
	hash := mix(xxhash.Sum64(r.Record))
	hashes := []rowHash{{hash, hash}}
	if l.resume != nil {
		l.position.advance(hashes)
		return l.compareAtResume()
	}
	if err := l.begin(ctx, nil); err != nil {
		return err
	}
	w := l.writer
	if err := w.flushPending(ctx, nil); err != nil {
		return err
	}
	if w.rejects == nil {
		to, err := begin(ctx, l.eng, l.rejects.id, Options{Stage: l.rejects.stage})
		if err != nil {
			return fmt.Errorf("the table of rejects, %q: %w", l.options.Rejects, err)
		}
		to.hashed = false // the time of a reject differs in a replay
		w.rejects = &rejectWriter{rejectTable: l.rejects, writer: to, target: []byte(w.table.Name), first: fmt.Sprintf("%s line %d: %v", r.Source, r.Line, r.Err)}
	}
	if w.hashed {
		addInAnyOrder(&w.digests, hashes, nil)
		w.position.advance(hashes)
	}
	if err := w.rejects.add(ctx, r); err != nil {
		return err
	}
	return l.commitIfDue(ctx)
}

// refuseEmptyOverwrite keeps an input of the wrong shape from replacing a table's rows with none.
func (l *Loader) refuseEmptyOverwrite() error {
	if w := l.writer; l.options.Overwrite && w != nil && w.rejects != nil && w.rows == 0 && w.pending == nil {
		return fault.Invalidf("every record is bad, so the overwrite would only delete rows; the first is %s", w.rejects.first)
	}
	return nil
}

// rejectWriter has the rejects of one commit.
type rejectWriter struct {
	*rejectTable
	writer  *Writer
	target  []byte
	first   string       // the place and error of the first
	waiting column.Batch // not yet given to writer
	bytes   int          // of those
}

// count returns how many records have been added. A nil r has none.
func (r *rejectWriter) count() int64 {
	if r == nil {
		return 0
	}
	return r.writer.rows + int64(r.waiting.Rows)
}

func (r *rejectWriter) add(ctx context.Context, bad Reject) error {
	const batchBytes, rowBytes = 1 << 20, 64
	for _, c := range rejectColumns[len(r.waiting.Columns):] {
		if c.Name == "record" && r.binary {
			c.Type = schema.Of(schema.Binary)
		}
		r.waiting.Columns = append(r.waiting.Columns, column.Get(c.Type))
	}
	record, whole := bad.Record[:min(len(bad.Record), limit.ValueBytes)], len(bad.Record) <= limit.ValueBytes
	if !r.binary {
		record, whole = escapeInvalid(bad.Record)
	}
	why := bad.Err.Error()
	if !whole {
		why += fmt.Sprintf(" (only the start of the record's %d bytes is kept)", len(bad.Record))
	}
	source, _ := escapeInvalid([]byte(bad.Source))
	reason, _ := escapeInvalid([]byte(why))
	to := r.waiting.Columns
	to[0].AppendInt(time.Now().UnixMicro())
	to[1].AppendBytes(r.target)
	to[2].AppendBytes(source)
	to[3].AppendInt(bad.Line)
	to[4].AppendBytes(reason)
	to[5].AppendBytes(record)
	r.waiting.Rows++
	r.bytes += rowBytes + len(reason) + len(record)
	if r.bytes < batchBytes {
		return nil
	}
	return r.flush(ctx)
}

// escapeInvalid writes each byte that is not UTF-8 as \xNN, as far as one value holds the result. It reports whether
// it reached the end.
func escapeInvalid(text []byte) (escaped []byte, whole bool) {
	if len(text) <= limit.ValueBytes && utf8.Valid(text) {
		return text, true
	}
	for len(text) > 0 && len(escaped)+utf8.UTFMax <= limit.ValueBytes {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(escaped, `\x%02X`, text[0])
		} else {
			escaped = append(escaped, text[:size]...)
		}
		text = text[size:]
	}
	return escaped, len(text) == 0
}

func (r *rejectWriter) flush(ctx context.Context) error {
	if r.waiting.Rows == 0 {
		return nil
	}
	batch := r.waiting.ToArrow(r.fields)
	defer batch.Release()
	r.waiting, r.bytes = column.Batch{}, 0
	err := r.writer.write(ctx, batch, false)
	if bad, ok := errors.AsType[*fault.Row](err); ok { // its row is of a batch that the caller never saw
		return fault.Invalidf("the table of rejects, %q: %w", r.writer.table.Name, bad.Err)
	}
	return err
}

// finish makes the rejects ready for the commit or, within a transaction, stages them. A nil r has nothing to do.
func (r *rejectWriter) finish(ctx context.Context) error {
	if r == nil {
		return nil
	}
	w := r.writer
	if err := r.flush(ctx); err != nil {
		return err
	}
	if r.stage != nil {
		return r.stage.take(ctx, w)
	}
	if err := w.runs.finish(ctx, w.schema, w.partitions.names); err != nil {
		return err
	}
	return w.eng.Service.Throttle(ctx, w.table.ID)
}

// submitWith commits the rejects in one step with a write to another table, and returns that write's outcome.
func (r *rejectWriter) submitWith(ctx context.Context, other manifest.TableWrite) (manifest.Outcome, error) {
	w := r.writer
	other.Write.Features = slices.Concat(other.Write.Features, manifest.FeaturesOf(other.Write.Schema))
	own := manifest.TableWrite{Subject: w.subject(), Write: w.request(Checkpoint{})}
	for {
		w.complete(&own.Write)
		outcomes, err := w.eng.Log.Submit(ctx, manifest.LakeWrite{Writes: []manifest.TableWrite{other, own}})
		done := err == nil && !outcomes[0].Skipped && !outcomes[0].Unfinished() && !outcomes[1].Unfinished()
		if done || errors.Is(err, fault.ErrUncertain) {
			w.keep()
		}
		if err != nil {
			return manifest.Outcome{}, err
		} else if !outcomes[1].Unfinished() {
			return outcomes[0], nil
		}
		if err := w.catchUp(ctx, &own.Write, outcomes[1]); err != nil {
			return manifest.Outcome{}, err
		}
	}
}
