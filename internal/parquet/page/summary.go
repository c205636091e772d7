package page

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/column"
)

// Summary combines the statistics of pages. The zero value covers no rows.
type Summary struct{ column.Stats }

// Add takes in a page whose bounds are in the ordered encoding, and empty where it has none. It keeps them.
func (s *Summary) Add(h *Header, least, most []byte) {
	if h.Nulls < h.Rows {
		first := s.Nulls == s.Rows
		if first || bytes.Compare(least, s.Min) < 0 {
			s.Min = least
		}
		if first || len(most) == 0 || len(s.Max) > 0 && bytes.Compare(most, s.Max) > 0 {
			s.Max = most
		}
	}
	s.Rows, s.Nulls = s.Rows+int(h.Rows), s.Nulls+int(h.Nulls)
}

// AddChunk takes in every page of a chunk that has bounds.
func (s *Summary) AddChunk(c *Chunk) {
	for i := range c.Pages {
		s.Add(&c.Pages[i].Header, AppendBound(nil, &c.Min, i), AppendBound(nil, &c.Max, i))
	}
}

// AppendBound appends the ordered encoding of page i's entry in a chunk's Min or Max, if it has one.
func AppendBound(dst []byte, bounds *column.Vector, i int) []byte {
	if bounds.IsNull(i) {
		return dst
	}
	return column.AppendOrdered(dst, bounds, i)
}
