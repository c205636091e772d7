package mor

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
)

// Each range of a file's rows has a blocked bloom filter, with 16 bits for a row. A value sets one bit in each
// of the eight words of one block.
//
// The filters of a segment of ranges are stored transposed: a row of the bloom file holds the same block of
// each. So one value is tested against the whole segment by reading one short row, not all the filters.
const (
	bloomRows      = 4096 // in a range
	bloomBlocks    = 256  // in a range's filter
	blockBytes     = 32
	segmentRows    = 64 * bloomRows
	bloomPageBytes = 512
)

// bloomBits is the block of a filter that a value falls in, and the bits that it sets there.
type bloomBits struct {
	block int
	bits  [blockBytes / 8]uint64
}

// hasher hashes values in the ordered encoding, which widening does not change.
type hasher struct{ encoded []byte }

func (h *hasher) bitsOf(v *column.Vector, row int) (b bloomBits) {
	h.encoded = column.AppendOrdered(h.encoded[:0], v, row)
	hash := xxhash.Sum64(h.encoded)
	b.block, hash = int(hash%bloomBlocks), hash/bloomBlocks
	for i := range b.bits {
		b.bits[i], hash = 1<<(hash&31)|1<<(32+hash>>5&31), hash>>10
	}
	return b
}

func (b *bloomBits) setIn(block []byte) {
	for i, bits := range b.bits {
		binary.LittleEndian.PutUint64(block[8*i:], binary.LittleEndian.Uint64(block[8*i:])|bits)
	}
}

func (b *bloomBits) allSetIn(block []byte) bool {
	for i, bits := range b.bits {
		if binary.LittleEndian.Uint64(block[8*i:])&bits != bits {
			return false
		}
	}
	return true
}

// BuildBloom writes a file of bloom filters for some columns of all of source. As after Writer.Finish,
// Store.SyncDir must follow.
func (s *Store) BuildBloom(t manifest.TableID, id manifest.FileID, source manifest.File, columns []schema.ColumnID) (manifest.File, error) {
	f, err := s.Open(t, source)
	if err != nil {
		return manifest.File{}, err
	}
	o := WriterOptions{Table: t, ID: id, Kind: manifest.Bloom}
	for _, id := range columns {
		c := Column{ID: id, Type: schema.Of(schema.Binary)}
		if at := f.columnIndex(id); at >= 0 {
			c.Name = f.columns[at].Name
		}
		o.Columns = append(o.Columns, c)
	}
	w, err := s.Create(o)
	if err != nil {
		return manifest.File{}, err
	}
	defer w.Abort()
	for from := 0; from < f.rows; from += segmentRows {
		err := w.Append(bloomBlocks, []change.Shape{{}}, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			return dst, f.buildSegment(dst, id, from, min(f.rows, from+segmentRows))
		})
		if err != nil {
			return manifest.File{}, err
		}
	}
	ref, _, err := w.Finish()
	return ref, err
}

// buildSegment fills dst with the filters for rows [from, to) of a column.
func (f *File) buildSegment(dst *column.Vector, id schema.ColumnID, from, to int) error {
	size := (to - from + bloomRows - 1) / bloomRows * blockBytes
	dst.Extend(bloomBlocks, bloomBlocks*size)
	clear(dst.Data)
	for i := range dst.Offsets {
		dst.Offsets[i] = int32(i * size)
	}
	at := f.columnIndex(id)
	if at < 0 {
		return nil
	}
	list, err := f.pageList(at, nil)
	if err != nil {
		return err
	}
	values := column.Get(f.columns[at].Type)
	defer values.Free()
	var h hasher
	for row := from; row < to; row += values.Len {
		values.Reset(values.Type)
		if err := f.ReadRange(values, id, row, min(to, list.batchEnd(row)), Read{}); err != nil {
			return err
		}
		for i := range values.Len {
			if !values.IsNull(i) {
				b := h.bitsOf(values, i)
				b.setIn(dst.Data[b.block*size+(row+i-from)/bloomRows*blockBytes:])
			}
		}
	}
	return nil
}

// MayContain reports whether rows [from, to) of a block's file may have any of the values in a column. It is
// false only if the block has a bloom filter for the column, and that rules them all out.
func (s *Store) MayContain(t manifest.TableID, b *manifest.Block, id schema.ColumnID, values *column.Vector, from, to int) (bool, error) {
	if !slices.Contains(b.BloomOn, id) || values.Nulls() > 0 {
		return true, nil
	}
	f, err := s.Open(t, b.Bloom)
	if err != nil || !f.Has(id) {
		return true, err
	}
	blocks := column.Get(schema.Of(schema.Binary))
	defer blocks.Free()
	var h hasher
	for i := range values.Len {
		bits := h.bitsOf(values, i)
		for row := from; row < to; {
			segment := row / segmentRows
			at := segment*bloomBlocks + bits.block
			blocks.Reset(blocks.Type)
			if err := f.ReadRange(blocks, id, at, at+1, Read{Cache: true}); err != nil {
				return true, err
			}
			for ; row < min(to, (segment+1)*segmentRows); row += bloomRows - row%bloomRows {
				start := row % segmentRows / bloomRows * blockBytes
				if start+blockBytes > len(blocks.Data) {
					return true, f.corrupt("it has no filter for row %d", row)
				}
				if bits.allSetIn(blocks.Data[start:]) {
					return true, nil
				}
			}
		}
	}
	return false, nil
}
