package page

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/tarnlake/tarn/internal/schema"
)

// Dictionary is the values that the indexed pages of a chunk refer to. It is immutable.
type Dictionary struct {
	entries int
	data    []byte  // has Padding
	offsets []int32 // if the values are of variable width
	// padded has each value in 16 bytes, the last of which is its length, if all are strings that short.
	padded [][16]byte
}

// ReadDictionary checks and copies the stored bytes of a dictionary, for a column of type t.
func ReadDictionary(t schema.Type, h *Header, stored []byte) (*Dictionary, error) {
	if crc32.ChecksumIEEE(stored) != h.Sum {
		return nil, ErrChecksum
	}
	d := &Dictionary{entries: int(h.Rows), data: make([]byte, 0, len(stored)+Padding)}
	if width := Stored(t).Width(); width > 0 {
		if len(stored) != d.entries*width {
			return nil, ErrMalformed
		}
		d.data = append(d.data, stored...)
		return d, nil
	}
	d.offsets = make([]int32, d.entries+1)
	for i := range d.entries {
		if len(stored) < 4 || int64(binary.LittleEndian.Uint32(stored)) > int64(len(stored)-4) {
			return nil, ErrMalformed
		}
		end := 4 + binary.LittleEndian.Uint32(stored)
		d.data, stored = append(d.data, stored[4:end]...), stored[end:]
		d.offsets[i+1] = int32(len(d.data))
	}
	d.padded = padTexts(d.data, d.offsets)
	return d, nil
}

// Size is the memory that d takes.
func (d *Dictionary) Size() int { return cap(d.data) + 4*len(d.offsets) + 16*len(d.padded) }

func padTexts(data []byte, offsets []int32) [][16]byte {
	const mostPadded = 2048 // which stay in the processor's first cache
	if len(offsets) > mostPadded {
		return nil
	}
	padded := make([][16]byte, len(offsets)-1)
	for i := range padded {
		text := data[offsets[i]:offsets[i+1]]
		if len(text) > 15 {
			return nil
		}
		padded[i][15] = byte(copy(padded[i][:], text))
	}
	return padded
}
