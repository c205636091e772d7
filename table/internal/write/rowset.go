package write

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// rowSetBytes is about the memory that a RowSet takes for a row.
const rowSetBytes = 50

// RowSet counts rows by their values in some columns, which is all that tells the rows of a table without a key apart. It keeps
// 128 bits of hash for each distinct row. It is for one goroutine.
type RowSet struct {
	columns []schema.ColumnID
	counts  map[[2]uint64]int64
	rows    int64
	seeds   [2]maphash.Seed
	encoded []byte
}

// NewRowSet returns an empty set, whose rows have the given columns.
func NewRowSet(columns []schema.ColumnID) *RowSet {
	return &RowSet{columns: columns, counts: map[[2]uint64]int64{}, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

// Add adds the rows of a batch.
func (s *RowSet) Add(b *column.Batch) {
	for row := range b.Rows {
		s.counts[s.hash(b, row)]++
	}
	s.rows += int64(b.Rows)
}

// take takes one such row out of the set, if there is one.
func (s *RowSet) take(b *column.Batch, row int) bool {
	hash := s.hash(b, row)
	if s.counts[hash] == 0 {
		return false
	}
	s.counts[hash]--
	s.rows--
	return true
}

// Count returns how many rows of a batch are in the set.
func (s *RowSet) Count(b *column.Batch) (n int) {
	for row := range b.Rows {
		if s.counts[s.hash(b, row)] > 0 {
			n++
		}
	}
	return n
}

// Bytes returns about how much memory the set takes.
func (s *RowSet) Bytes() int64 { return int64(len(s.counts)) * rowSetBytes }

func (s *RowSet) hash(b *column.Batch, row int) [2]uint64 {
	s.encoded = s.encoded[:0]
	for _, v := range b.Columns {
		s.encoded = appendValue(s.encoded, v, row)
	}
	return [2]uint64{maphash.Bytes(s.seeds[0], s.encoded), maphash.Bytes(s.seeds[1], s.encoded)}
}

// appendValue appends an encoding that two values share just if column.Same holds for them.
func appendValue(dst []byte, v *column.Vector, row int) []byte {
	switch {
	case v.IsNull(row):
		return append(dst, 0)
	case v.Type.IsFloat() && v.Float(row) == 0:
		return append(dst, 2+bit(1/v.Float(row) < 0))
	case !v.Type.IsNested():
		return column.AppendOrdered(append(dst, 1), v, row)
	}
	first, end := v.Span(row, row+1)
	dst = binary.AppendUvarint(append(dst, 1), uint64(end-first))
	for _, child := range v.Children {
		for i := first; i < end; i++ {
			dst = appendValue(dst, child, i)
		}
	}
	return dst
}
