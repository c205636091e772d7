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
		c.Min.AppendBytes(prefix(c.Min.Type, least))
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
	e.sorted, e.ranks = column.AppendCount(e.sorted[:0], 0, e.entries.Len), resize(e.ranks, e.entries.Len)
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
			bound[last]++
			if bound[last] != 0 {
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

// AppendBound appends the ordered encoding of page i's entry in a chunk's Min or Max, if it has one.
func AppendBound(dst []byte, bounds *column.Vector, i int) []byte {
	if bounds.IsNull(i) {
		return dst
	}
	return column.AppendOrdered(dst, bounds, i)
}
