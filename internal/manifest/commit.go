package manifest

import (
	"github.com/tarnlake/tarn/internal/schema"
)

// Commit is the record of one commit.
type Commit struct {
	Number int64      `cbor:"Number"`
	Time   int64      `cbor:"Time"`           // Unix microseconds; never below the previous commit's
	Kind   CommitKind `cbor:"Kind"`           // what it mainly did
	Rows   int64      `cbor:"Rows,omitzero"`  // the changes it was given
	Bytes  int64      `cbor:"Bytes,omitzero"` // of its blocks

	Partitions []string        `cbor:"Partitions,omitzero"` // those it wrote blocks to, sorted
	Cleared    []string        `cbor:"Cleared,omitzero"`    // those that it emptied first, as an overwrite, sorted
	Removed    []string        `cbor:"Removed,omitzero"`    // those of its removals, sorted
	Groups     schema.GroupSet `cbor:"Groups,omitzero"`     // those that its changes touch
	Overwrite  *Overwrite      `cbor:"Overwrite,omitzero"`

	Stream string `cbor:"Stream,omitzero"`
	Epoch  *int64 `cbor:"Epoch,omitzero"`
}

// WithoutValues returns the record without its partitions and its filter, which are made of the values of rows.
func (c Commit) WithoutValues() Commit {
	c.Partitions, c.Cleared, c.Removed = nil, nil, nil
	if c.Overwrite != nil && c.Overwrite.Filter != "" {
		c.Overwrite = nil
	}
	return c
}

// CommitKind says what a commit mainly did. The numbers are stored in the timeline.
type CommitKind uint8

// The kinds of commit.
const (
	CreateCommit CommitKind = iota + 1
	WriteCommit
	TransactionCommit
	OverwriteCommit
	RestoreCommit
	AlterCommit
	RefreshCommit
	ExpireCommit
	EraseCommit
)

func (k CommitKind) String() string {
	return map[CommitKind]string{
		CreateCommit: "create", WriteCommit: "write", TransactionCommit: "transaction", OverwriteCommit: "overwrite",
		RestoreCommit: "restore", AlterCommit: "alter", RefreshCommit: "refresh", ExpireCommit: "expire", EraseCommit: "erase",
	}[k]
}
