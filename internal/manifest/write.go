package manifest

import (
	"math"
	"time"

	"github.com/tarnlake/tarn/internal/schema"
)

// Write asks for one commit. If it has no block, epoch, overwrite or schema, it takes no number.
type Write struct {
	Changes
	// Features are those that the write stores. The table records any that are new to it.
	Features []Feature `cbor:"Features,omitzero"`
	// Kind, if set, is that of the commit, in place of the one that follows from the write.
	Kind CommitKind `cbor:"Kind,omitzero"`
	// Removals need the feature Removals. If one was overtaken, the outcome is Stale.
	Removals []Removal `cbor:"Removals,omitzero"`
	// Inline is the content of the one Inline file that the blocks name, if they name one.
	Inline []byte `cbor:"Inline,omitzero"`

	// Schema, if set, becomes the table's schema in the same commit; the timeline sets its Since. BaseSchema
	// is the Since of the schema that it was made from: see Outcome.Stale.
	Schema     *schema.Schema `cbor:"Schema,omitzero"`
	BaseSchema int64          `cbor:"BaseSchema,omitzero"`
	// Conversion must be set if Schema converts a column.
	Conversion *Conversion `cbor:"Conversion,omitzero"`
	// Conversions is how many the schema has that the blocks and the overwrite follow. Without a Schema, the outcome is Stale
	// if the table's has more.
	Conversions int `cbor:"Conversions,omitzero"`
	// Settings, if set, replace the table's, provided that those still equal BaseSettings.
	Settings     *schema.Settings `cbor:"Settings,omitzero"`
	BaseSettings *schema.Settings `cbor:"BaseSettings,omitzero"`

	Overwrite   *Overwrite   `cbor:"Overwrite,omitzero"`
	Transaction *Transaction `cbor:"Transaction,omitzero"`
	Stream      *StreamWrite `cbor:"Stream,omitzero"`
	Refresh     *Refresh     `cbor:"Refresh,omitzero"` // every write to a view has one
}

// Holder returns what identifies the write in a hold, or nil.
func (w *Write) Holder() *Transaction {
	if w.Transaction == nil && w.Conversion != nil {
		return w.Conversion.Hold
	}
	return w.Transaction
}

// Changes are rows that are in files, and not yet in the table.
type Changes struct {
	Parts   []Part          `cbor:"Parts,omitzero"`
	Rows    int64           `cbor:"Rows,omitzero"`    // the changes that the writer was given
	Upserts schema.GroupSet `cbor:"Upserts,omitzero"` // the groups that upserts touch, which claims are checked against
	Deletes schema.GroupSet `cbor:"Deletes,omitzero"` // the groups that deletes are for
	// Captures are entries to set in Table.Captures. They need the feature CaptureState.
	Captures map[string][]byte `cbor:"Captures,omitzero"`
}

// Part is what a commit adds to one partition.
type Part struct {
	Partition string `cbor:"Partition"`
	// Blocks are in the order they apply. The writer sets File, Start, Rows, Bytes, Unique, Deletes and the
	// Bucket that it routed by; the timeline sets the rest.
	Blocks []Block `cbor:"Blocks"`
	// Buckets, if not 0, is the bucket count to give the partition should it have no blocks. It is ignored
	// unless the index is extensible and it is Table.Buckets times a power of two.
	Buckets int `cbor:"Buckets,omitzero"`
}

// Overwrite empties partitions before a commit's blocks are added.
type Overwrite struct {
	Filter   string `cbor:"Filter,omitzero"`   // on partition columns only, as Filter.String gives it; "" is the whole table
	SchemaAt int64  `cbor:"SchemaAt,omitzero"` // a commit whose schema Filter is read under
	// Began is the commit that the writer saw. A later one that wrote to a named partition is a conflict. A
	// writer keeps a pin on it, or it may expire. See also InCommitOrder.
	Began   int64 `cbor:"Began,omitzero"`
	Restore bool  `cbor:"Restore,omitzero"` // it brings back commit From
	From    int64 `cbor:"From,omitzero"`
}

// InCommitOrder is the Began of an overwrite that clears whatever was committed before it, and so never conflicts.
const InCommitOrder = math.MaxInt64

// Transaction makes a commit depend on the commits before it having been checked.
type Transaction struct {
	// CheckedThrough is the commit read, or the last one found not to conflict: see Outcome.Unchecked.
	CheckedThrough int64 `cbor:"CheckedThrough"`
	// Hold, if not 0, keeps other commits to the table waiting while the writer checks Outcome.Unchecked, so
	// that it cannot starve. The hold ends with the next write that has the same ID, with Log.Unhold, or after
	// this long (two seconds at most).
	Hold time.Duration `cbor:"Hold"`
	ID   FileID        `cbor:"ID"` // any id of the writer's own, the same in each attempt
}

// StreamWrite makes a commit part of a stream.
type StreamWrite struct {
	Name  string `cbor:"Name"`
	Fence int64  `cbor:"Fence"` // the Stream.Fence that opening the stream gave
	Progress
	// Prepare stores the changes as a prepared epoch instead of committing them.
	Prepare bool `cbor:"Prepare,omitzero"`
}

// Refresh moves a view from one commit of its source to another, and the view's consumer with it. It is a
// conflict unless From is the view's Position.
type Refresh struct {
	From int64 `cbor:"From"`
	To   int64 `cbor:"To"`
}

// Outcome is what became of a Write.
type Outcome struct {
	// Commit is the new commit's record, if Committed. Otherwise only its Number is set: to the commit that
	// a skipped epoch made, if that is still known, or else to the table's newest.
	Commit    Commit `cbor:"Commit"`
	Committed bool   `cbor:"Committed,omitzero"`
	Skipped   bool   `cbor:"Skipped,omitzero"` // the epoch was committed before; nothing was done

	// Stale reports that nothing was done because BaseSchema, BaseSettings or Conversions is no longer the table's, or
	// because a Conversion or a Removal has been overtaken.
	Stale bool `cbor:"Stale,omitzero"`
	// Unchecked, if there are any, reports that nothing was done because these commits, after CheckedThrough
	// and up to Commit.Number, share a partition and a group with the transaction. The Cleared of an overwrite
	// among them is just those of the transaction's partitions that it names, whether or not they existed.
	Unchecked []Commit `cbor:"Unchecked,omitzero"`

	// Depth is the most blocks in any file group of the partitions that the commit wrote to.
	Depth int `cbor:"Depth,omitzero"`
}
