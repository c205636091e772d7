package page

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// boundBytes is the length to which the bound of a string is cut.
const boundBytes = 64

// appendBounds adds to c.Min and c.Max the bounds of values [from, to).
func (e *Encoder) appendBounds(c *Chunk, from, to int) {
	switch v := &e.values; {
	case from == to:
		c.Min.AppendNulls(1)
		c.Max.AppendNulls(1)
	case v.Type.Kind == schema.Float32:
		appendFloatBounds(c, column.Values[float32](v)[from:to])
	case v.Type.Kind == schema.Float64:
		appendFloatBounds(c, column.Values[float64](v)[from:to])
	case v.Type.Width() == 4:
		appendIntegerBounds(c, column.Values[int32](v)[from:to])
	case v.Type.Width() == 8:
		appendIntegerBounds(c, column.Values[int64](v)[from:to])
	case v.Type.Width() == 0:
		least, most := e.textBounds(c.Encoding, from, to)
		appendLowerBound(&c.Min, least)
		appendUpperBound(&c.Max, most)
	case v.Type.Kind == schema.Bool:
		column.Append(&c.Min, slices.Min(v.Data[from:to]))
		column.Append(&c.Max, slices.Max(v.Data[from:to]))
	default:
		values := column.Values[column.Int128](v)[from:to]
		column.Append(&c.Min, slices.MinFunc(values, column.Int128.Compare))
		column.Append(&c.Max, slices.MaxFunc(values, column.Int128.Compare))
	}
}

func appendIntegerBounds[T integer](c *Chunk, values []T) {
	least, most := minMax(values)
	if c.Min.Type.Kind == schema.Decimal {
		column.Append(&c.Min, widen(least))
		column.Append(&c.Max, widen(most))
	} else {
		column.Append(&c.Min, least)
		column.Append(&c.Max, most)
	}
}

// appendFloatBounds puts NaN above every number, as column.Compare does.
func appendFloatBounds[T float32 | float64](c *Chunk, values []T) {
	least, most := T(math.Inf(1)), T(math.Inf(-1))
	for _, x := range values {
		if x >= least && x <= most {
			continue
		}
		if x < least {
			least = x
		}
		if x > most || math.IsNaN(float64(x)) {
			most = x
		}
	}
	column.Append(&c.Min, least)
	column.Append(&c.Max, most)
}

func (e *Encoder) textBounds(encoding Encoding, from, to int) (least, most []byte) {
	v := &e.values
	if encoding == Indexed {
		low, high := int32(math.MaxInt32), int32(0)
		for _, entry := range e.dictionary.indexes[from:to] {
			low, high = min(low, e.ranks[entry]), max(high, e.ranks[entry])
		}
		return e.entries.Bytes(int(e.sorted[low])), e.entries.Bytes(int(e.sorted[high]))
	}
	least, most = v.Bytes(from), v.Bytes(from)
	for i := from + 1; i < to; i++ {
		text := v.Bytes(i)
		if len(text) > 0 && len(least) > 0 && text[0] > least[0] && text[0] < most[0] {
			continue
		}
		if bytes.Compare(text, most) > 0 {
			most = text
		} else if bytes.Compare(text, least) < 0 {
			least = text
		}
	}
	return least, most
}

// rankEntries sorts a dictionary of strings once, so that each page's bounds cost only integer comparisons.
func (e *Encoder) rankEntries() {
	e.sorted, e.ranks = resize(e.sorted, e.entries.Len), resize(e.ranks, e.entries.Len)
	for i := range e.sorted {
		e.sorted[i] = int32(i)
	}
	slices.SortFunc(e.sorted, func(a, b int32) int { return bytes.Compare(e.entries.Bytes(int(a)), e.entries.Bytes(int(b))) })
	for rank, entry := range e.sorted {
		e.ranks[entry] = int32(rank)
	}
}

// prefix cuts a long value short, between characters if it is text.
func prefix(t schema.Type, value []byte) []byte {
	if len(value) <= boundBytes {
		return value
	}
	n := boundBytes
	for t.Kind != schema.Binary && n > 0 && !utf8.RuneStart(value[n]) {
		n--
	}
	return value[:n]
}

func appendLowerBound(dst *column.Vector, value []byte) { dst.AppendBytes(prefix(dst.Type, value)) }

// appendUpperBound adds a short value that is not below the given one, or NULL if there is none.
func appendUpperBound(dst *column.Vector, value []byte) {
	if len(value) <= boundBytes {
		dst.AppendBytes(value)
		return
	}
	var room [boundBytes + utf8.UTFMax]byte
	for bound := append(room[:0], prefix(dst.Type, value)...); len(bound) > 0; {
		last := len(bound) - 1
		if dst.Type.Kind == schema.Binary {
			if bound[last]++; bound[last] != 0 {
				dst.AppendBytes(bound)
				return
			}
			bound = bound[:last]
			continue
		}
		r, size := utf8.DecodeLastRune(bound)
		bound = bound[:len(bound)-size]
		if r != utf8.RuneError && utf8.ValidRune(r+1) {
			dst.AppendBytes(utf8.AppendRune(bound, r+1))
			return
		}
	}
	dst.AppendNulls(1)
}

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
