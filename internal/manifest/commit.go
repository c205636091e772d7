package manifest

import "github.com/tarnlake/tarn/internal/schema"

// Commit is the record of one commit.
type Commit struct {
	Number int64
	Time   int64      // Unix microseconds; never below the previous commit's
	Kind   CommitKind // what it mainly did
	Rows   int64      `cbor:",omitzero"` // the changes it was given
	Bytes  int64      `cbor:",omitzero"` // of its blocks

	Partitions []string        `cbor:",omitzero"` // those it wrote blocks to, sorted
	Cleared    []string        `cbor:",omitzero"` // those that it emptied first, as an overwrite, sorted
	Groups     schema.GroupSet `cbor:",omitzero"` // those that its changes touch
	Overwrite  *Overwrite      `cbor:",omitzero"`

	Stream string `cbor:",omitzero"`
	Epoch  *int64 `cbor:",omitzero"`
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
)

func (k CommitKind) String() string {
	return map[CommitKind]string{
		CreateCommit: "create", WriteCommit: "write", TransactionCommit: "transaction", OverwriteCommit: "overwrite",
		RestoreCommit: "restore", AlterCommit: "alter", RefreshCommit: "refresh",
	}[k]
}
