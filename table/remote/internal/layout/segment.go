package layout

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Header says which moment of which lake a segment ends at. Times are in Unix microseconds.
type Header struct {
	Lake     uint64 `cbor:"Lake"` // random, and the same in all of a remote's segments
	Number   int64  `cbor:"Number"`
	Token    uint64 `cbor:"Token"`             // random, so that a writer knows its own segment from a rival's
	Previous uint64 `cbor:"Previous,omitzero"` // the token of the segment before

	Format  int   `cbor:"Format"`         // of the lake
	Clock   int64 `cbor:"Clock,omitzero"` // of the lake
	Time    int64 `cbor:"Time"`           // since when the lake was like this: Clock if that has moved, or else Shipped
	Shipped int64 `cbor:"Shipped"`
	Purge   bool  `cbor:"Purge,omitzero"` // an erase has asked for the earlier moments to be removed
}

// Follows reports whether a segment is the one after another.
func (h Header) Follows(before Header) bool {
	return h.Lake == before.Lake && h.Number == before.Number+1 && h.Previous == before.Token
}

// Segment is the step from one moment to the next. A checkpoint is stored as a whole one with the header of its moment.
type Segment struct {
	Header `cbor:"Header"`
	// Whole says that the segment starts from its Parts, and not from the moment before it.
	Whole   bool             `cbor:"Whole,omitzero"`
	Parts   []Part           `cbor:"Parts,omitempty"`
	Changes []journal.Change `cbor:"Changes,omitempty"`
	Files   []File           `cbor:"Files,omitempty"` // those that it adds, or if it is whole, all that it needs
}

// Encode returns the content of a segment's object.
func (s *Segment) Encode() ([]byte, error) { return encode(s) }

// An object is the magic, the version in one byte, a Zstandard frame of CBOR, and the xxhash64 of all that.
const (
	magic   = "TARN"
	version = 1
	sumSize = 8
)

// The options are constant and valid, so making these cannot fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil)
		return d
	})
)

func encode[T any](value *T) ([]byte, error) {
	plain, err := manifest.Encode(value)
	if err != nil {
		return nil, err
	}
	data := compressor().EncodeAll(plain, append([]byte(magic), version))
	return binary.LittleEndian.AppendUint64(data, xxhash.Sum64(data)), nil
}

// sumOf returns the checksum that ends an object which is known to have one.
func sumOf(data []byte) uint64 { return binary.LittleEndian.Uint64(data[len(data)-sumSize:]) }

func decode[T any](r Reader, name string, data []byte) (*T, error) {
	end := len(data) - sumSize
	if end <= len(magic) || !bytes.HasPrefix(data, []byte(magic)) || xxhash.Sum64(data[:end]) != sumOf(data) {
		return nil, r.damaged(name, "its checksum is wrong")
	}
	if v := data[len(magic)]; v != version {
		return nil, fault.Invalidf("%s has version %d, and this tarn reads version %d; use a newer tarn", r.URL(name), v, version)
	}
	plain, err := decompressor().DecodeAll(data[len(magic)+1:end], nil)
	if err != nil {
		return nil, r.damaged(name, err.Error())
	}
	value, err := manifest.Decode[T](plain)
	if err != nil {
		return nil, r.damaged(name, err.Error())
	}
	return value, nil
}
