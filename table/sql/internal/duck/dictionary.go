//go:build cgo

package duck

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
)

const (
	mostEntries  = 512 // with more, a dictionary saves DuckDB little in a vector of 2,048 rows
	slotBits     = 12
	longestEntry = 256
	shortBytes   = 15 // the longest string that is its own key
)

// dictionary hands DuckDB a column of few distinct strings as those strings and an index for each row. DuckDB then
// hashes, compares and evaluates each string once a vector and not once a row, as it does for Parquet. It is for one
// thread, and once it is full it is no longer tried.
type dictionary struct {
	entries *column.Vector // the first is NULL
	slots   [1 << slotBits]struct {
		key   key // zero if the slot is free
		entry uint32
	}
	full bool

	// DuckDB takes a dictionary's size from the vector that holds it, and only a chunk can set that. The chunk has
	// the first `shared` entries. DuckDB may keep its vector, so it is replaced and never changed.
	chunk  api.DataChunk
	shared int
}

func newDictionary(like *column.Vector) *dictionary {
	d := &dictionary{entries: column.New(like.Type)}
	d.entries.AppendNulls(1)
	return d
}

// fill does what fillVector does, as a dictionary vector. It reports false, and fills nothing, if the dictionary is
// full.
func (d *dictionary) fill(dst api.Vector, src *column.Vector, from, n int) bool {
	if d.full {
		return false
	}
	selection := api.CreateSelectionVector(api.IdxT(n))
	defer api.DestroySelectionVector(&selection)
	if d.full = !d.encode(unsafe.Slice((*uint32)(unsafe.Pointer(api.SelectionVectorGetDataPtr(selection))), n), src, from); d.full {
		return false
	}
	if d.shared < d.entries.Len {
		d.share()
	}
	api.VectorReferenceVector(dst, api.DataChunkGetVector(d.chunk, 0))
	api.SliceVector(dst, selection, api.IdxT(n))
	return true
}

// encode reports false if the dictionary has no room for a row.
func (d *dictionary) encode(indexes []uint32, src *column.Vector, from int) bool {
	offsets := src.Offsets[from : from+len(indexes)+1]
	for i := 0; i < len(indexes); i++ {
		if i += d.encodeShort(indexes[i:], src.Data, offsets[i:]); i < len(indexes) {
			if indexes[i] = d.find(src.Data[offsets[i]:offsets[i+1]]); indexes[i] == 0 {
				return false
			}
		}
	}
	if src.HasNulls() {
		for i := range indexes {
			if !src.Valid.Has(from + i) {
				indexes[i] = 0
			}
		}
	}
	return true
}

// encodeShort is the fast path: it encodes strings until one is long or is not in its first slot, and returns how many.
func (d *dictionary) encodeShort(indexes []uint32, data []byte, offsets []int32) int {
	start, ends := int(offsets[0]), offsets[1:][:len(indexes)]
	for i, end := range ends {
		length := int(end) - start
		if length > shortBytes || start+16 > len(data) {
			return i
		}
		k := shortKey((*[16]byte)(data[start:]), length)
		slot := &d.slots[k.slot()]
		if slot.key != k {
			return i
		}
		indexes[i], start = slot.entry, int(end)
	}
	return len(indexes)
}

// key is the bytes of a short string, or a hash of a longer one. Its top byte tells which, and the length, and is not
// 0.
type key struct{ low, high uint64 }

// masks has, for each length, the bits of a short string's bytes.
var masks = func() (all [shortBytes + 1]key) {
	for n := range all {
		all[n] = key{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return all
}()

func shortKey(b *[16]byte, length int) key {
	le, mask := binary.LittleEndian, masks[length&shortBytes]
	return key{le.Uint64(b[:]) & mask.low, le.Uint64(b[8:])&mask.high | uint64(length+1)<<56}
}

func keyOf(value []byte) key {
	if len(value) > shortBytes {
		return key{xxhash.Sum64(value), 1 << 63}
	}
	var padded [16]byte
	return shortKey(&padded, copy(padded[:], value))
}

func (k key) slot() uint64 {
	return (k.low*0x9e3779b97f4a7c15 + k.high*0xc2b2ae3d27d4eb4f) >> (64 - slotBits)
}

// find returns the entry of a value, which it adds if need be, or 0 if that is not worth while.
func (d *dictionary) find(value []byte) uint32 {
	k := keyOf(value)
	for at := k.slot(); ; at = (at + 1) % (1 << slotBits) {
		switch slot := &d.slots[at]; {
		case slot.key == k && (len(value) <= shortBytes || bytes.Equal(d.entries.Bytes(int(slot.entry)), value)):
			return slot.entry
		case slot.key != key{}:
		case d.entries.Len == mostEntries || len(value) > longestEntry:
			return 0
		default:
			slot.key, slot.entry = k, uint32(d.entries.Len)
			d.entries.AppendBytes(value)
			return slot.entry
		}
	}
}

// share copies the entries into a new chunk, for DuckDB to refer to.
func (d *dictionary) share() {
	d.release()
	t := logicalType(d.entries.Type)
	defer api.DestroyLogicalType(&t)
	d.chunk, d.shared = api.CreateDataChunk([]api.LogicalType{t}), d.entries.Len
	fillVector(api.DataChunkGetVector(d.chunk, 0), d.entries, 0, d.shared)
	api.DataChunkSetSize(d.chunk, api.IdxT(d.shared))
}

func (d *dictionary) release() { api.DestroyDataChunk(&d.chunk) }
