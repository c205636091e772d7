package journal

// Remote is what a lake remembers of one remote. Times are in Unix microseconds, and a batch is the number of one of this
// lake's own.
type Remote struct {
	// URL is empty once the remote is forgotten, or another has taken its place. The lake may still return to it.
	URL  string `cbor:"URL,omitzero"`
	Lake uint64 `cbor:"Lake"` // the identity in its segments

	// The last segment that the lake is known to have all of, and the tokens of its attempts at the next.
	Segment  int64    `cbor:"Segment,omitzero"`
	Token    uint64   `cbor:"Token,omitzero"`
	Attempts []uint64 `cbor:"Attempts,omitzero"`
	// Inherited says that the lake was recovered from that segment, and has yet to take over.
	Inherited bool `cbor:"Inherited,omitzero"`
	// Dir is the folder that the lake was in when it last shipped, by which a copy of that folder knows that it is one.
	Dir string `cbor:"Dir,omitzero"`

	Shipment `cbor:"Shipment,omitzero"`
	Since    int64  `cbor:"Since,omitzero"` // when the first change was made that the remote lacks; 0 if it lacks none
	Purge    uint64 `cbor:"Purge,omitzero"` // the batch that last asked for a purge, until that is done

	Failure string `cbor:"Failure,omitzero"` // of the last attempt to ship or clean
	Fenced  bool   `cbor:"Fenced,omitzero"`
}

// Shipment is the newest moment that a remote has.
type Shipment struct {
	Batch uint64 `cbor:"Batch,omitzero"`
	Clock int64  `cbor:"Clock,omitzero"` // the lake's
	Taken int64  `cbor:"Taken,omitzero"` // when it was the lake's newest
}

// Remotes is what a lake remembers of all its remotes.
type Remotes struct {
	List     []Remote `cbor:"Remotes,omitzero"`
	Batch    uint64   `cbor:"Batch,omitzero"`    // the lake's newest
	Revision uint64   `cbor:"Revision,omitzero"` // changes when the list does, and is never 0
}

// Find returns the first remote that passes a test.
func (rs Remotes) Find(test func(Remote) bool) (Remote, bool) {
	for _, r := range rs.List {
		if test(r) {
			return r, true
		}
	}
	return Remote{}, false
}

// Has reports whether the remote has all changes up to a batch, and nothing that was erased.
func (r Remote) Has(batch uint64) bool {
	return r.Segment > 0 && (r.Since == 0 || r.Batch >= batch) && r.Purge == 0
}

// Report is a shipper's news of a remote, which the lake then knows by that URL, or by none. Any other zero field says nothing.
type Report struct {
	URL  string `cbor:"URL,omitzero"`
	Lake uint64 `cbor:"Lake"`
	Dir  string `cbor:"Dir,omitzero"`

	// Segment and Token name a segment that the lake has written.
	Segment int64  `cbor:"Segment,omitzero"`
	Token   uint64 `cbor:"Token,omitzero"`
	// Attempt is the token of a segment that it is about to write.
	Attempt  uint64   `cbor:"Attempt,omitzero"`
	Shipment Shipment `cbor:"Shipment,omitzero"`
	Purged   uint64   `cbor:"Purged,omitzero"` // the request that has been met

	Failure *string `cbor:"Failure,omitzero"` // an empty one clears it
	Fenced  bool    `cbor:"Fenced,omitzero"`
}
