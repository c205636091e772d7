package parquetfile

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
)

var errDeltas = damaged("a page of deltas is malformed")

// decodeDeltas decodes the DELTA_BINARY_PACKED numbers that data starts with, of which there may be up to most.
// Those of 32 bits are right in their low half.
func decodeDeltas(data []byte, most int) (numbers []int64, rest []byte, err error) {
	// parquet-go allocates whatever count the header claims, and does not say where the numbers end, so walk them first.
	rest = data
	varint := func() int {
		x, n := binary.Uvarint(rest)
		if n <= 0 {
			err = errDeltas
			return 0
		}
		rest = rest[n:]
		return int(min(x, 1<<31))
	}
	perBlock, miniblocks, count := varint(), varint(), varint()
	varint() // the first number
	if err != nil || miniblocks == 0 || perBlock < miniblocks || count > most {
		return nil, nil, errDeltas
	}
	perMiniblock := perBlock / miniblocks
	for left := count - 1; left > 0; {
		varint() // the block's least delta
		if err != nil || len(rest) < miniblocks {
			return nil, nil, errDeltas
		}
		widths := rest[:miniblocks]
		rest = rest[miniblocks:]
		for ; len(widths) > 0 && left > 0; widths, left = widths[1:], left-perMiniblock {
			width := int(widths[0])
			if width > 64 || min(left, perMiniblock)*width > 8*len(rest) {
				return nil, nil, errDeltas
			}
			rest = rest[min(len(rest), perMiniblock*width/8):]
		}
	}
	numbers, err = parquet.DeltaBinaryPacked.DecodeInt64(nil, data)
	return numbers, rest, undecodable(err)
}

func integerReader(numbers []int64) valueReader {
	return func(dst *column.Vector, n int) error {
		if n > len(numbers) {
			return errShortPage
		}
		at := dst.Extend(n, 0)
		if dst.Type.Width() == 8 {
			copy(column.Values[int64](dst)[at:], numbers)
		} else {
			narrow := column.Values[int32](dst)[at:]
			for i := range narrow {
				narrow[i] = int32(numbers[i])
			}
		}
		numbers = numbers[n:]
		return nil
	}
}

// deltaByteArrayReader reads values that are each a prefix of the one before, and then a suffix. In
// DELTA_LENGTH_BYTE_ARRAY all prefixes are empty.
func deltaByteArrayReader(p page) (_ valueReader, longest int, err error) {
	var prefixes, suffixes []int64 // their lengths
	data := p.data
	if p.encoding == format.DeltaByteArray {
		if prefixes, data, err = decodeDeltas(data, p.entries); err != nil {
			return nil, 0, err
		}
	}
	if suffixes, data, err = decodeDeltas(data, p.entries); err != nil {
		return nil, 0, err
	}
	if p.encoding == format.DeltaLengthByteArray {
		prefixes = make([]int64, len(suffixes))
	}
	if len(prefixes) != len(suffixes) {
		return nil, 0, errDeltas
	}
	var long *io.SectionReader // if set, it has the suffixes instead of data
	length, left := int64(0), int64(len(data))
	if p.long != nil {
		long = p.long.from(data)
		left = long.Size()
	}
	for i := range suffixes {
		prefix, suffix := int64(int32(prefixes[i])), int64(int32(suffixes[i]))
		if prefix < 0 || prefix > length || suffix < 0 || suffix > left {
			return nil, 0, errDeltas
		}
		prefixes[i], suffixes[i] = prefix, suffix
		length, left = prefix+suffix, left-suffix
		longest = max(longest, int(length))
	}
	var value []byte
	return func(dst *column.Vector, n int) error {
		if n > len(suffixes) {
			return errShortPage
		}
		for i, suffix := range suffixes[:n] {
			prefix := prefixes[i]
			value = slices.Grow(value[:prefix], int(suffix))[:prefix+suffix]
			if long == nil {
				data = data[copy(value[prefix:], data):]
			} else if _, err := io.ReadFull(long, value[prefix:]); err != nil {
				return err
			}
			dst.AppendBytes(value)
		}
		prefixes, suffixes = prefixes[n:], suffixes[n:]
		return nil
	}, longest, nil
}
