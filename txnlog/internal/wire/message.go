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
	Wait    // Version, Number
	Watch   // Cursor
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

// Slow reports whether the op may take any time in a healthy owner.
func (o Op) Slow() bool {
	return o == Wait || o == Watch || o == Verify || o == Clean || o == Sweep || o == Drop
}

// Request is one call to the owner.
type Request struct {
	Op    Op
	ID    RequestID        `cbor:",omitzero"`
	Table manifest.TableID `cbor:",omitzero"`

	Name        string                `cbor:",omitzero"`
	Number      int64                 `cbor:",omitzero"`
	From        int64                 `cbor:",omitzero"`
	Version     int64                 `cbor:",omitzero"` // of the table as the caller has it; 0 if it has none
	Fence       int64                 `cbor:",omitzero"`
	Groups      schema.GroupSet       `cbor:",omitzero"`
	File        manifest.FileID       `cbor:",omitzero"`
	Key         []byte                `cbor:",omitzero"`
	Cursor      Cursor                `cbor:",omitzero"`
	Patience    time.Duration         `cbor:",omitzero"` // how often the caller wants a sign of life during a slow op
	Retain      *time.Duration        `cbor:",omitzero"`
	Spec        *manifest.Table       `cbor:",omitzero"`
	Write       *manifest.Write       `cbor:",omitzero"`
	Rewrites    []manifest.Rewrite    `cbor:",omitzero"`
	Publication *manifest.Publication `cbor:",omitzero"`
}

// RequestID names a changing request from another process. A session has one request at a time in each slot,
// so the owner need remember only the last answer for each.
type RequestID struct{ Session, Slot, N uint64 }

// Cursor is a place in one owner's sequence of edits.
type Cursor struct{ Owner, Seq uint64 }

// Response is the owner's answer.
type Response struct {
	Error       *Error `cbor:",omitzero"`
	InlineBytes int64  `cbor:",omitzero"` // the lake's total

	// State or Edits bring the caller's copy of the table up to date.
	State *manifest.Table  `cbor:",omitzero"`
	Edits []*manifest.Edit `cbor:",omitzero"`

	Table    manifest.TableID            `cbor:",omitzero"`
	Tables   []manifest.TableID          `cbor:",omitzero"`
	Names    map[string]manifest.TableID `cbor:",omitzero"`
	States   []*manifest.Table           `cbor:",omitzero"`
	Number   int64                       `cbor:",omitzero"`
	Cursor   Cursor                      `cbor:",omitzero"`
	Data     []byte                      `cbor:",omitzero"`
	Records  []Record                    `cbor:",omitzero"`
	Outcome  *manifest.Outcome           `cbor:",omitzero"`
	Stream   *manifest.Stream            `cbor:",omitzero"`
	Commits  []manifest.Commit           `cbor:",omitzero"`
	Retired  []manifest.Retired          `cbor:",omitzero"`
	Applied  []bool                      `cbor:",omitzero"`
	Cleaning manifest.Cleaning           `cbor:",omitzero"`
}

// Record is one key of the timeline with its value.
type Record struct{ Key, Value []byte }
