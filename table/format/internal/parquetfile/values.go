package parquetfile

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
)

// valueReader appends the next n values of a page to dst. A page has none for its NULLs.
type valueReader func(dst *column.Vector, n int) error

// valuesOf returns a reader of p's values, and the size to expect of each. That is the longest where a few bytes of
// the page can stand for a long value, and otherwise it may be the mean.
func (c *leafReader) valuesOf(p page) (_ valueReader, valueBytes int, _ error) {
	physical := c.leaf.physical
	if p.encoding == format.DeltaBinaryPacked || p.encoding == format.DeltaLengthByteArray || p.encoding == format.DeltaByteArray {
		// The numbers of such a page are decoded at once, and a few bytes can stand for any count of equal steps.
		if err := c.pages.file.charge(&c.pages.charged.decoded, 16*p.entries); err != nil {
			return nil, 0, err
		}
	}
	switch {
	case len(p.data) == 0: // all are NULL
		return func(*column.Vector, int) error { return errShortPage }, 0, nil
	case p.encoding == format.Plain && p.long != nil:
		values, err := findLongValues(p.long.from(p.data), p.entries)
		next := 0
		return func(dst *column.Vector, n int) error {
			next += n
			return values.appendRows(dst, column.AppendCount(nil, next-n, n))
		}, int(values.page.Size()) / max(1, p.entries), err
	case p.encoding == format.Plain && physical == format.ByteArray:
		values, err := c.plainByteArrays(p.data)
		return vectorReader(values), len(p.data) / max(1, p.entries), err
	case p.encoding == format.Plain && physical == format.Boolean:
		return c.booleans(runs{data: p.data, width: 1, packed: 8 * len(p.data)}), 0, nil
	case p.encoding == format.Plain:
		return fixedWidthReader(p.data, c.leaf.width), c.leaf.width, nil
	case p.encoding == format.PlainDictionary || p.encoding == format.RLEDictionary: //nolint:staticcheck // old files have it
		if c.dictionary.appendRows == nil || p.data[0] > 32 {
			return nil, 0, damaged("a page refers to a dictionary that is missing")
		}
		return c.dictionaryReader(runs{data: p.data[1:], width: uint(p.data[0])}), c.dictionary.longest, nil
	case p.encoding == format.RLE && physical == format.Boolean:
		bits, _, err := prefixedRuns(p.data, 1)
		return c.booleans(bits), 0, err
	case p.encoding == format.ByteStreamSplit && c.leaf.width > 0:
		joined, err := parquet.ByteStreamSplit.DecodeFixedLenByteArray(nil, p.data, c.leaf.width)
		return fixedWidthReader(joined, c.leaf.width), c.leaf.width, undecodable(err)
	case p.encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		numbers, _, err := decodeDeltas(p.data, p.entries)
		return integerReader(numbers), 0, err
	case (p.encoding == format.DeltaLengthByteArray || p.encoding == format.DeltaByteArray) && c.leaf.stored.Width() == 0:
		return deltaByteArrayReader(p)
	default:
		return nil, 0, fault.Invalidf("the Parquet encoding %s (%d) is not supported for %s; write the file with PLAIN", p.encoding, p.encoding, physical)
	}
}

// undecodable reports any error of parquet-go's decoders as damage.
func undecodable(err error) error {
	if err != nil {
		return damaged("a page cannot be decoded: %v", err)
	}
	return nil
}

// plainByteArrays decodes a page in place.
func (c *leafReader) plainByteArrays(data []byte) (*column.Vector, error) {
	data, offsets, err := parquet.Plain.DecodeByteArray(data, slices.Clip(data), c.offsets)
	if err != nil { // the bytes after the last whole value may be padding; if not, a read will run short
		offsets = append(offsets, uint32(len(data)))
	}
	c.offsets = offsets
	values := &column.Vector{Type: c.leaf.stored, Len: len(offsets) - 1, Data: data}
	values.Offsets = arrow.GetData[int32](arrow.GetBytes(offsets))
	return values, c.pages.file.charge(&c.pages.charged.decoded, 4*len(offsets))
}

func vectorReader(values *column.Vector) valueReader {
	next := 0
	return func(dst *column.Vector, n int) error {
		if next+n > values.Len {
			return errShortPage
		}
		dst.AppendRange(values, next, next+n)
		next += n
		return nil
	}
}

func fixedWidthReader(data []byte, width int) valueReader {
	return func(dst *column.Vector, n int) error {
		size, start := n*width, len(dst.Data)
		if size > len(data) {
			return errShortPage
		}
		at := dst.Extend(n, size)
		data = data[copy(dst.Data[start:], data):]
		for i := 1; len(dst.Offsets) > 0 && i <= n; i++ {
			dst.Offsets[at+i] = int32(start + i*width)
		}
		return nil
	}
}

func (c *leafReader) booleans(bits runs) valueReader {
	return func(dst *column.Vector, n int) error {
		if err := bits.read(grow(&c.indexes, n)); err != nil {
			return err
		}
		at := dst.Extend(n, 0)
		for i, bit := range c.indexes {
			dst.Data[at+i] = byte(bit & 1)
		}
		return nil
	}
}

// grow returns n elements of *scratch, of unspecified value.
func grow(scratch *[]int32, n int) []int32 {
	*scratch = slices.Grow((*scratch)[:0], n)[:n]
	return *scratch
}
