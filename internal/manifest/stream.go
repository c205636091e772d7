package manifest

import "github.com/tarnlake/tarn/internal/schema"

// Stream is a named writer's progress.
type Stream struct {
	Fence  int64           `cbor:"Fence"` // rises each time the stream is opened
	Claims schema.GroupSet `cbor:"Claims,omitzero"`

	Progress            // as last committed
	Commit   int64      `cbor:"Commit,omitzero"`   // its last commit, or 0
	Time     int64      `cbor:"Time,omitzero"`     // of that commit
	Prepared []Prepared `cbor:"Prepared,omitzero"` // by ascending epoch, all above Epoch
}

// Progress is what a stream stores with a commit. A nil field leaves the stream's as it is.
type Progress struct {
	Epoch    *int64    `cbor:"Epoch,omitzero"`
	Digest   Digest    `cbor:"Digest"` // of the epoch's changes, in any order
	State    []byte    `cbor:"State"`  // empty but not nil clears it
	Position *Position `cbor:"Position,omitzero"`
}

// Digest identifies some rows. The timeline only compares it.
type Digest [2]uint64

// Position is how far a resumable load has come.
type Position struct {
	Rows   int64  `cbor:"Rows"`
	Digest []byte `cbor:"Digest"` // of those rows, in a form of the writer's choosing
}

// Prepared is an epoch that is durable and not yet visible.
type Prepared struct {
	Progress // Epoch is set
	Changes
	Time int64 `cbor:"Time"` // when it was prepared
}

// advanced returns the stream after a commit that carried p.
func (s Stream) advanced(p Progress) Stream {
	if p.Epoch != nil {
		s.Epoch, s.Digest = p.Epoch, p.Digest
	}
	if p.State != nil {
		s.State = p.State
	}
	if p.Position != nil {
		s.Position = p.Position
	}
	return s
}
