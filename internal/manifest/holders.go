package manifest

import (
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Tag names a commit, and keeps that one commit readable.
type Tag struct {
	Commit int64 `cbor:"Commit"`
	Time   int64 `cbor:"Time"` // of the commit
}

// Consumer is a named reader of changes. The commits from its Position on do not expire.
type Consumer struct {
	Position int64 `cbor:"Position"` // the last commit acknowledged
	Time     int64 `cbor:"Time"`     // when it last moved

	View    string            `cbor:"View,omitzero"`    // the view that it feeds, if any
	Columns []schema.ColumnID `cbor:"Columns,omitzero"` // those that the view needs
}

// ViewConsumer returns the name of the consumer that a view has on its source.
func ViewConsumer(view string) string { return "view:" + view }

// CheckNoViews refuses to drop a table that a view is made from, unless that is gone too.
func (t *Table) CheckNoViews(gone func(view string) bool) error {
	for _, name := range slices.Sorted(maps.Keys(t.Consumers)) {
		if view := t.Consumers[name].View; view != "" && !gone(view) {
			return fault.Invalidf("view %q is made from table %q; drop the view first", view, t.Name)
		}
	}
	return nil
}

// View makes a table the result of a query over another.
type View struct {
	Source     TableID           `cbor:"Source"`
	Columns    []schema.ColumnID `cbor:"Columns"`    // of the source, which then cannot be dropped
	Definition []byte            `cbor:"Definition"` // opaque to the timeline
	Position   int64             `cbor:"Position"`   // the source's commit that the view equals; -1 before the first refresh

	ByTime bool `cbor:"ByTime,omitzero"` // Definition groups by a transform
}

// Publication is what a table's published Iceberg snapshots need.
type Publication struct {
	Commit int64  `cbor:"Commit"` // the newest commit published
	State  []byte `cbor:"State"`  // opaque to the timeline
	Files  []File `cbor:"Files"`  // kept from cleaning; the publisher has them pinned or reserved while it names them
}

// Failure is the last error of a table's maintenance.
type Failure struct {
	Time    int64  `cbor:"Time"`
	Message string `cbor:"Message"`
}

// Cleaning is what cleaning a table did, and what it had to leave.
type Cleaning struct {
	Oldest  int64    `cbor:"Oldest"`  // the oldest commit that can now be read, tagged ones aside
	Expired int64    `cbor:"Expired"` // how many commits expired
	Files   int      `cbor:"Files"`   // how many files were removed
	Bytes   int64    `cbor:"Bytes"`   // their size
	Holders []Holder `cbor:"Holders"`
	// Next is when, in Unix microseconds, retain lets the next commit expire; 0 if none waits for that.
	Next int64 `cbor:"Next"`
	// Unpinned says that no reader kept anything, so that there is no more to clean before Next or the table's next edit.
	Unpinned bool `cbor:"Unpinned,omitzero"`
}

// Holder is something that keeps a table's history from being cleaned.
type Holder struct {
	Kind   HolderKind `cbor:"Kind"`
	Name   string     `cbor:"Name"`   // empty for a reader or a publication
	Commit int64      `cbor:"Commit"` // the oldest that it needs
}

// HolderKind is the word for a kind of Holder.
type HolderKind string

// The kinds of holder.
const (
	HeldByTag         HolderKind = "tag"
	HeldByConsumer    HolderKind = "consumer"
	HeldByView        HolderKind = "view"
	HeldByReader      HolderKind = "reader"
	HeldByPublication HolderKind = "publication"
)
