package page

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Dictionary is the values that the indexed pages of a chunk refer to. It is immutable.
type Dictionary struct {
	entries int
	width   int     // of a value, if that is fixed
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
	d := &Dictionary{entries: int(h.Rows), width: Stored(t).Width(), data: make([]byte, 0, len(stored)+Padding)}
	if d.width > 0 {
		if len(stored) != d.entries*d.width {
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

const (
	leastIndexed    = 64      // values in a chunk, for a dictionary to be tried
	dictionaryBytes = 1 << 20 // at most
	trialValues     = 2048    // after this many, a column with next to no repeats is given up
	hashMultiplier  = 0x9e3779b97f4a7c15
)

// dictionaryBuilder numbers the distinct values of a chunk in the order they first appear.
type dictionaryBuilder struct {
	slots   []int32 // open addressing; an entry's number plus one, or 0
	firsts  []int32 // for each entry, where it first appears
	keys    []uint64
	texts   []textKey
	indexes []int32 // for each value, its entry
}

// textKey is all of a string of up to 16 bytes, or the hash of a longer one.
type textKey struct {
	head, tail uint64
	size       int
}

// start prepares for up to limit entries, and returns the shift that turns a hash into a slot.
func (d *dictionaryBuilder) start(values, limit int) uint {
	width := bits.Len(uint(2*limit - 1))
	d.slots, d.indexes = resize(d.slots, 1<<width), resize(d.indexes, values)
	d.firsts, d.keys, d.texts = d.firsts[:0], d.keys[:0], d.texts[:0]
	clear(d.slots)
	return uint(64 - width)
}

// add makes the value at position i a new entry, or reports that a dictionary will not pay.
func (d *dictionaryBuilder) add(slot uint64, i, limit int) bool {
	if n := len(d.firsts); n == limit || n == trialValues && i < trialValues+trialValues/64 {
		return false
	}
	d.firsts = append(d.firsts, int32(i))
	d.slots[slot] = int32(len(d.firsts))
	return true
}

// numberFixed numbers values by their bits, unless more than limit differ.
func numberFixed[T uint32 | uint64](d *dictionaryBuilder, values []T, limit int) bool {
	shift := d.start(len(values), limit) & 63
	slots, indexes, mask := d.slots, d.indexes[:len(values)], uint64(len(d.slots)-1)
	for i, x := range values {
		key := uint64(x)
		slot := (key ^ key>>32) * hashMultiplier >> shift
		for slots[slot] != 0 && d.keys[slots[slot]-1] != key {
			slot = (slot + 1) & mask
		}
		if slots[slot] == 0 {
			if !d.add(slot, i, limit) {
				return false
			}
			d.keys = append(d.keys, key)
		}
		indexes[i] = slots[slot] - 1
	}
	return true
}

// numberTexts numbers strings, unless more than limit differ or those that do are too long.
func numberTexts(d *dictionaryBuilder, v *column.Vector, limit int) bool {
	shift := d.start(v.Len, limit) & 63
	slots, indexes, mask, size := d.slots, d.indexes, uint64(len(d.slots)-1), 0
	for i := range indexes {
		text := v.Bytes(i)
		key := textKey{size: len(text)}
		switch n := len(text); {
		case n > dictionaryBytes:
			return false
		case n > 16:
			key.head = xxhash.Sum64(text)
		case n >= 8:
			key.head, key.tail = binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[n-8:])
		case n >= 4:
			key.head, key.tail = uint64(binary.LittleEndian.Uint32(text)), uint64(binary.LittleEndian.Uint32(text[n-4:]))
		case n > 0:
			key.head = uint64(text[0]) | uint64(text[n/2])<<8 | uint64(text[n-1])<<16
		}
		hi, lo := bits.Mul64(key.head^hashMultiplier, key.tail^0xc2b2ae3d27d4eb4f)
		slot := (hi ^ lo) * hashMultiplier >> shift
		for ; slots[slot] != 0; slot = (slot + 1) & mask {
			entry := slots[slot] - 1
			if known := &d.texts[entry]; known.head == key.head && known.tail == key.tail && known.size == key.size &&
				(key.size <= 16 || bytes.Equal(text, v.Bytes(int(d.firsts[entry])))) {
				break
			}
		}
		if slots[slot] == 0 {
			size += 4 + len(text)
			if size > dictionaryBytes || !d.add(slot, i, limit) {
				return false
			}
			d.texts = append(d.texts, key)
		}
		indexes[i] = slots[slot] - 1
	}
	return true
}

// indexWidth is the bits that an index into a dictionary takes.
func indexWidth(entries int) uint { return uint(max(1, bits.Len(uint(entries-1)))) }
