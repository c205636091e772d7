package wire

import (
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Op is what a request asks for. The numbers cross the socket.
type Op uint8

// The ops that only read, with the fields of Request that each uses beside Table.
const (
	List Op = iota + 1
	Find    // Name
	Head    // Version
	Heads
	Wait    // Version, Number, Patience
	Watch   // Cursor, Patience
	History // Version, From, Number
	Commits // From, Number
	AtTime  // Number
	Inline  // File
	Holders
	Export // Version, Number, Key
	Verify
)

// The ops that change something.
const (
	Create Op = iota + 64 // Spec
	Drop
	Write        // Write
	Unhold       // File
	Install      // Rewrites
	SetBuckets   // From, Number
	OpenStream   // Name, Groups
	CommitEpoch  // Name, Fence, Number
	AbortEpoch   // Name, Fence, Number
	DropStream   // Name
	AddTag       // Name, Number
	DropTag      // Name
	AddConsumer  // Name, Number
	Ack          // Name, Number
	DropConsumer // Name
	Publish      // Publication
	Fail         // Name, which is the message
	Clean        // Retain
	Sweep
)

// Changes reports whether the op may change the timeline.
func (o Op) Changes() bool { return o >= Create }

// Request is one call to the owner.
type Request struct {
	Op    Op
	ID    RequestID        `cbor:",omitzero"`
	Retry bool             `cbor:",omitempty"` // an earlier owner may have applied it
	Table manifest.TableID `cbor:",omitempty"`

	Name        string                `cbor:",omitempty"`
	Number      int64                 `cbor:",omitempty"`
	From        int64                 `cbor:",omitempty"`
	Version     int64                 `cbor:",omitempty"` // of the table as the caller has it; 0 if it has none
	Fence       int64                 `cbor:",omitempty"`
	Groups      schema.GroupSet       `cbor:",omitempty"`
	File        manifest.FileID       `cbor:",omitzero"`
	Key         []byte                `cbor:",omitempty"`
	Cursor      Cursor                `cbor:",omitzero"`
	Patience    time.Duration         `cbor:",omitempty"` // how long to wait before answering anyway; 0 is for ever
	Retain      *time.Duration        `cbor:",omitempty"`
	Spec        *manifest.Table       `cbor:",omitempty"`
	Write       *manifest.Write       `cbor:",omitempty"`
	Rewrites    []manifest.Rewrite    `cbor:",omitempty"`
	Publication *manifest.Publication `cbor:",omitempty"`
}

// RequestID names a changing request from another process. A session has one request at a time in each slot,
// so the owner need remember only the last answer for each.
type RequestID struct{ Session, Slot, N uint64 }

// Cursor is a place in one owner's sequence of edits.
type Cursor struct{ Owner, Seq uint64 }

// Response is the owner's answer.
type Response struct {
	Error       *Error `cbor:",omitempty"`
	InlineBytes int64  `cbor:",omitempty"` // the lake's total

	// State or Edits bring the caller's copy of the table up to date.
	State *manifest.Table  `cbor:",omitempty"`
	Edits []*manifest.Edit `cbor:",omitempty"`

	Table    manifest.TableID            `cbor:",omitempty"`
	Tables   []manifest.TableID          `cbor:",omitempty"`
	Names    map[string]manifest.TableID `cbor:",omitempty"`
	States   []*manifest.Table           `cbor:",omitempty"`
	Number   int64                       `cbor:",omitempty"`
	Cursor   Cursor                      `cbor:",omitzero"`
	Data     []byte                      `cbor:",omitempty"`
	Records  []Record                    `cbor:",omitempty"`
	Outcome  *manifest.Outcome           `cbor:",omitempty"`
	Stream   *manifest.Stream            `cbor:",omitempty"`
	Commits  []manifest.Commit           `cbor:",omitempty"`
	Retired  []manifest.Retired          `cbor:",omitempty"`
	Applied  []bool                      `cbor:",omitempty"`
	Cleaning manifest.Cleaning           `cbor:",omitzero"`
}

// Record is one key of the timeline with its value.
type Record struct{ Key, Value []byte }
