package write

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/internal/capture"
)

var errPreparedTruncate = fault.Invalidf("an epoch with a TRUNCATE clears the table, so it cannot be prepared; write it without --prepare")

// truncate drops the rows so far, and makes the commit clear the table. A stream's digest and position still count them.
func (w *Writer) truncate(ctx context.Context) error {
	switch {
	case len(w.options.Groups) > 0:
		return fault.Invalidf("a TRUNCATE clears whole rows, so a writer that is bound to groups cannot apply it; delete the group's rows yourself")
	case w.options.Where != "":
		return fault.Invalidf("a TRUNCATE clears the whole table, so an overwrite of some partitions cannot apply it")
	}
	if err := w.flushPending(ctx, nil); err != nil {
		return err
	}
	o := w.options
	o.Overwrite = true
	w.runs.close()
	w.runs, w.truncated = spiller{}, true
	w.runs.start(w.eng, w.table, o)
	return nil
}

// keepState adds the decoder's state that came with a batch to the commit.
func (w *Writer) keepState(batch arrow.RecordBatch) {
	notes := capture.NotesOf(batch)
	if notes == nil || len(notes.State) == 0 {
		return
	}
	names := columnsByName{columns: w.schema.Columns}
	if c := names.find(notes.Column); c != nil { // a batch of no rows may come before the column is added
		if w.captures == nil {
			w.captures = map[string][]byte{}
		}
		for name, state := range notes.State {
			w.captures[capture.Key(c.ID, name)] = state
		}
	}
}

// hash returns the hashes of the rows that were decoded from a batch, with their stated positions if it has any.
func (w *Writer) hash(batch arrow.RecordBatch, c changes) []rowHash {
	if notes := capture.NotesOf(batch); notes != nil && notes.Stated != nil {
		names := columnsByName{columns: w.schema.Columns}
		if position := names.find(notes.Column); position != nil && slices.Contains(c.ids, position.ID) {
			c.vectors = slices.Clone(c.vectors)
			c.vectors[slices.Index(c.ids, position.ID)] = notes.Stated
		}
	}
	return hashRows(&c, w.table, w.schema)
}

// changesTable reports whether a commit would change the writer's table.
func (w *Writer) changesTable() bool { return w.rows > 0 || w.truncated || w.captures != nil }

// hasWork reports whether a commit would change anything.
func (w *Writer) hasWork() bool { return w.changesTable() || w.rejects != nil }
