package cdc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/capture"
)

// Decoder turns messages into rows for one table. It is not safe for concurrent use.
type Decoder struct {
	*parser
	target *target.Target
	fields map[string]*field
	place  target.Origin  // of the message being decoded
	beside jsonscan.Value // its Message.Fields
	warned map[string]bool

	// The next batch.
	builder        *target.Builder
	stated         *column.Vector // see capture.Notes
	truncated      bool
	beforeTruncate func() // may take the rows so far, which a truncate otherwise discards

	order          *order // nil without a position column
	positionColumn int    // or target.Unknown
	at, statedAt   position
	sourceName     []byte

	empty          bool // the table is known to have no rows, and none has been decoded
	hadRows        bool // the table may have rows other than those of this decoder's bootstraps
	droppedColumns map[string]bool
	waitsForRows   bool // the input has an end, so a refusal of DDL can wait until a row shows the source table
	waiting        []waitingRefusal
	skipped        int      // messages with rows of other tables, while none has been taken
	skippedTables  []string // the first few of those tables
}

// NewDecoder returns a decoder of messages for t. Its warnings count messages in the given unit, such as lines.
func NewDecoder(o Options, t *target.Target, unit string) (*Decoder, error) {
	p, err := newParser(o)
	if err != nil {
		return nil, err
	}
	d := &Decoder{parser: p, place: target.Origin{Unit: unit}, warned: map[string]bool{}, beforeTruncate: func() {}}
	if err := d.setTarget(t); err != nil {
		return nil, err
	}
	return d, d.Resume(o.Table)
}

// setTarget starts a batch for t.
func (d *Decoder) setTarget(t *target.Target) error {
	d.target, d.builder, d.fields, d.positionColumn = t, target.NewBuilder(t), map[string]*field{}, target.Unknown
	name := d.options.PositionColumn
	if name == "" {
		return nil
	}
	if t.Evolve {
		if err := d.evolve(newInference(t).columns(d.options)); err != nil {
			return err
		}
	}
	d.positionColumn = d.target.Find(name)
	if d.positionColumn < 0 {
		return fault.Invalidf("--position-column: %w", t.NoColumn(name))
	}
	if c := d.target.Columns[d.positionColumn]; c.Type.Kind != schema.Int64 && c.Type.Kind != schema.Decimal && c.Type.Kind != schema.String {
		return fault.Invalidf("--position-column: %q is %s, and must be int64, decimal(38,0) or string", c.Name, c.Type)
	}
	return nil
}

// Resume makes d go on from what a table holds. It discards what waits for Batch.
func (d *Decoder) Resume(t *Table) (err error) {
	d.dropRows(0)
	d.truncated, d.empty, d.droppedColumns = false, t != nil && t.Empty, map[string]bool{}
	d.hadRows = !d.empty
	if d.positionColumn >= 0 {
		d.order, err = newOrder(t)
	}
	return err
}

// Rows counts the rows that wait for Batch.
func (d *Decoder) Rows() int { return d.builder.Rows() }

// Pending reports whether Batch has anything to hand over: rows, a truncate, or state to store.
func (d *Decoder) Pending() bool {
	return d.Rows() > 0 || d.truncated || d.order != nil && d.order.hasChanges()
}

// Batch hands over what is pending.
func (d *Decoder) Batch() target.Batch {
	b, notes := d.builder.Finish(d.place.File), capture.Notes{Truncate: d.truncated, Stated: d.stated}
	b.Unit, d.truncated, d.stated = d.place.Unit, false, nil
	if d.order != nil {
		notes.Column, notes.State = d.target.Columns[d.positionColumn].Name, d.order.takeChanges()
	}
	if notes.Truncate || notes.State != nil || notes.Stated != nil {
		b.Record = capture.WithNotes(b.Record, notes)
	}
	return b
}

// Decode adds the rows of the message that has the given number. If it fails it adds none, and names the message,
// in a *target.RecordError if the fault is that message's alone.
func (d *Decoder) Decode(message jsonscan.Value, number int64) error {
	d.place.First = number
	start := d.Rows()
	err := d.decode(message)
	if err == nil {
		return nil
	}
	d.dropRows(start)
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		return d.place.Refuse(0, bad.Column, bad.Err)
	}
	if other, ok := errors.AsType[otherError](err); ok {
		return other.error
	}
	if stop, ok := errors.AsType[stopError](err); ok {
		return d.place.Locate(0, "", stop.error)
	}
	return d.place.Refuse(0, "", err)
}

// stopError is about a sound message that the load cannot go past, so that setting it aside would mend nothing.
type stopError struct{ error }

func (e stopError) Unwrap() error { return e.error }

// stopAt makes a stopError of any error but nil.
func stopAt(err error) error {
	if err == nil {
		return nil
	}
	return stopError{err}
}

// otherError is not about the message being decoded, but about the table or an earlier message.
type otherError struct{ error }

func (d *Decoder) dropRows(from int) {
	d.builder.Truncate(from)
	if d.stated != nil {
		d.stated.Truncate(from)
	}
}

func (d *Decoder) decode(message jsonscan.Value) error {
	e, err := d.read(message)
	switch {
	case err != nil:
		return err
	case e.action == ddl:
		return stopAt(d.decodeDDL(e))
	case e.action == truncate:
		return stopAt(d.decodeTruncate(e))
	case e.action == nothing:
		d.noteSkipped(e)
		return nil
	}
	if err := d.refuseWaiting(); err != nil {
		return otherError{err}
	}
	if e.hidesDeletes {
		d.warn("deletes", "", errHidesDeletes)
	}
	if d.order != nil {
		if stale, err := d.locate(e); stale || err != nil {
			return err
		}
	}
	for _, row := range e.rows {
		if err := d.appendChange(e, row); err != nil {
			return err
		}
		d.empty, d.hadRows = false, d.hadRows || !e.isBootstrap
	}
	return nil
}

// locate finds the position of an event, and reports whether a truncate that was applied came after it.
func (d *Decoder) locate(e *event) (stale bool, err error) {
	o, err := d.dialect.origin()
	if err != nil {
		return false, fmt.Errorf("--position-column: %w", err)
	}
	s := d.sourceOf(e, o)
	highest, newest := s.Highest, s.Newest
	if o.unordered != "" && highest.isZero() && !d.takesShards() {
		if highest, err = d.order.tableHighest(); err != nil {
			return false, err
		}
	}
	if d.at, err = d.order.position(s, o); err != nil {
		return false, err
	}
	d.statedAt = o.stated
	if o.unordered == "" && o.kind < copiedRow && o.time > newest { // it is no replay, being newer than all before it
		o.unordered = "if the source has moved to another server, load the table anew with --overwrite"
	}
	if o.unordered != "" && d.at.before(highest) {
		d.warn("backwards", "", fmt.Errorf("the position runs backwards, from %s to %s, so unless this is a replay the change may be lost: %s",
			highest, d.at, o.unordered))
	}
	switch {
	case !e.action.hasRows() || s.Truncated.before(d.at):
	case d.at.before(s.Truncated) && d.skipsReplays():
		d.warn("stale", "", errors.New("skipping the messages from before a truncate that the table has applied"))
		return true, nil
	default:
		s.Truncated = position{} // the row may be from before it, so a replay of the truncate has work to do
	}
	return false, nil
}

// skipsReplays reports whether messages that are known to be replays may be left out.
func (d *Decoder) skipsReplays() bool { return !d.options.Digested }

func (d *Decoder) sourceOf(e *event, o origin) *sourceState {
	name := append(append(d.sourceName[:0], d.options.Maker...), ' ')
	name = append(append(name, o.server...), ' ')
	d.sourceName = appendDotted(name, e.table[:])
	return d.order.source(d.sourceName)
}

// warn reports something about the current message. Of the warnings on one topic it reports only the first.
func (d *Decoder) warn(topic, column string, err error) {
	if d.options.Warn != nil && !d.warned[topic] {
		d.warned[topic] = topic != ""
		d.options.Warn(d.place.Locate(0, column, err).Error())
	}
}

// noteSkipped counts the messages of other tables for as long as the option SourceTable has matched none.
func (d *Decoder) noteSkipped(e *event) {
	const named, patience = 5, 10_000 // an endless input has no end to warn at
	if len(e.rows) == 0 || d.hasTable() {
		return
	}
	if name := e.table.String(); len(d.skippedTables) < named && !slices.Contains(d.skippedTables, name) {
		d.skippedTables = append(d.skippedTables, name)
	}
	d.skipped++
	if d.skipped == patience {
		d.WarnOfNoMatch()
	}
}

// WarnOfNoMatch warns if the option SourceTable has matched none of the messages.
func (d *Decoder) WarnOfNoMatch() {
	if d.skipped > 0 && !d.hasTable() && d.options.Warn != nil && !d.warned["no match"] {
		d.warned["no match"] = true
		d.options.Warn(fmt.Sprintf("--source-table %q matches none of the messages, so all %d were skipped; they are from tables such as %s",
			d.options.SourceTable, d.skipped, strings.Join(d.skippedTables, ", ")))
	}
}
