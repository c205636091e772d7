package journal

import "github.com/tarnlake/tarn/internal/manifest"

// Change sets a key of the timeline or deletes it. With an End, it deletes the keys in [Key, End).
type Change struct {
	Key    []byte `cbor:"1,keyasint"`
	Value  []byte `cbor:"2,keyasint,omitempty"`
	End    []byte `cbor:"3,keyasint,omitempty"`
	Delete bool   `cbor:"4,keyasint,omitzero"`
}

// Size returns about how much memory a change takes.
func (c Change) Size() int {
	const overhead = 80
	return len(c.Key) + len(c.Value) + len(c.End) + overhead
}

// TableFile is a data file with its table.
type TableFile struct {
	Table manifest.TableID `cbor:"Table"`
	File  manifest.File    `cbor:"File"`
}
