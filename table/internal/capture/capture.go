// Package capture lets a batch of decoded change-capture messages tell the writer more than its rows: that the source
// table was truncated, and what the decoder needs stored with the rows. The writer treats that state as opaque.
package capture

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Notes are what a batch says beside its rows.
type Notes struct {
	// Truncate clears the table before the rows are applied.
	Truncate bool
	// Column is the position column, which the rest is about.
	Column string
	// State is stored by the commit that takes any of the rows. Each entry replaces the one of its name.
	State map[string][]byte
	// Stated, if not nil, has each row's position as its message alone states it. A stream's digests take it in
	// place of the column, which also depends on State and so may differ when the messages are read again.
	Stated *column.Vector
}

// Attachment gives notes to the batch type that embeds it, and adds nothing to that type's exported members.
type Attachment struct{ notes *Notes }

func (a Attachment) attachment() Attachment { return a }

// AttachmentOf returns what a batch embeds, which may be nothing.
func AttachmentOf(batch arrow.RecordBatch) Attachment {
	if b, ok := batch.(interface{ attachment() Attachment }); ok {
		return b.attachment()
	}
	return Attachment{}
}

// NotesOf returns a batch's notes, or nil.
func NotesOf(batch arrow.RecordBatch) *Notes { return AttachmentOf(batch).notes }

// WithNotes returns a batch that has the rows of another, and some notes. Its slices keep them.
func WithNotes(batch arrow.RecordBatch, n Notes) arrow.RecordBatch {
	return noted{batch, Attachment{&n}}
}

type noted struct {
	arrow.RecordBatch
	Attachment
}

func (b noted) NewSlice(from, to int64) arrow.RecordBatch {
	n := *b.notes
	n.Truncate = n.Truncate && from == 0
	if n.Stated != nil {
		n.Stated = column.New(n.Stated.Type)
		n.Stated.AppendRange(b.notes.Stated, int(from), int(to))
	}
	return WithNotes(b.RecordBatch.NewSlice(from, to), n)
}

// Key returns the name that a table stores an entry of a column's state under. It outlasts a rename of the column.
func Key(position schema.ColumnID, name string) string {
	return strconv.Itoa(int(position)) + " " + name
}

// State returns what a table stores for a position column, as it will be once its prepared epochs are committed.
func State(t *manifest.Table, position schema.ColumnID) map[string][]byte {
	state := map[string][]byte{}
	add := func(stored map[string][]byte) {
		for key, value := range stored {
			if name, ok := strings.CutPrefix(key, Key(position, "")); ok {
				state[name] = value
			}
		}
	}
	add(t.Captures)
	for _, s := range t.Streams {
		for _, p := range s.Prepared {
			add(p.Captures)
		}
	}
	return state
}
