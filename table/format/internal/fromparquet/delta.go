package fromparquet

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/bitpack"

	"github.com/tarnlake/tarn/internal/column"
)

var errDeltas = damaged("a page of deltas is malformed")

// decodeDeltas decodes DELTA_BINARY_PACKED numbers, of which there may be up to most. Those of 32 bits are
// right in their low half. parquet-go's decoder would allocate whatever count the page claims.
func decodeDeltas(data []byte, most int) (numbers []int64, rest []byte, err error) {
	var header [3]uint64
	for i := range header {
		x, n := binary.Uvarint(data)
		if n <= 0 || x>>31 != 0 {
			return nil, nil, errDeltas
		}
		header[i], data = x, data[n:]
	}
	perBlock, miniblocks, count := int(header[0]), int(header[1]), int(header[2])
	last, n := binary.Varint(data)
	if n <= 0 || miniblocks == 0 || perBlock == 0 || perBlock%(8*miniblocks) != 0 || count > most {
		return nil, nil, errDeltas
	}
	data, numbers = data[n:], append(make([]int64, 0, min(count, 8*len(data))), last)
	for len(numbers) < count {
		least, n := binary.Varint(data)
		if n <= 0 || len(data)-n < miniblocks {
			return nil, nil, errDeltas
		}
		widths := data[n : n+miniblocks]
		for data = data[n+miniblocks:]; len(widths) > 0 && len(numbers) < count; widths = widths[1:] {
			width, used := int(widths[0]), min(perBlock/miniblocks, count-len(numbers))
			if width > 64 || used*width > 8*len(data) {
				return nil, nil, errDeltas
			}
			numbers = slices.Grow(numbers, used)[:len(numbers)+used]
			deltas := numbers[len(numbers)-used:]
			if width == 0 {
				clear(deltas)
			} else {
				bitpack.Unpack(deltas, data, uint(width))
			}
			for i, delta := range deltas {
				last += least + delta
				deltas[i] = last
			}
			data = data[min(len(data), perBlock/miniblocks*width/8):]
		}
	}
	return numbers[:count], data, nil
}

type deltaIntegers struct{ numbers []int64 }

func (d *deltaIntegers) read(dst *column.Vector, n int) error {
	if n > len(d.numbers) {
		return errShortPage
	}
	if at := dst.Extend(n, 0); dst.Type.Width() == 8 {
		copy(column.Values[int64](dst)[at:], d.numbers)
	} else {
		narrow := column.Values[int32](dst)[at:]
		for i := range narrow {
			narrow[i] = int32(d.numbers[i])
		}
	}
	d.numbers = d.numbers[n:]
	return nil
}

// deltaBytes decodes values that are a prefix of the one before, if there are prefixes, and then a suffix.
type deltaBytes struct {
	prefixes, suffixes []int64 // their lengths
	data, value        []byte
	long               *io.SectionReader // if set, it has the suffixes instead of data
}

func newDeltaBytes(data []byte, most int, prefixed bool, long *longPage) (_ values, longest int, err error) {
	d := new(deltaBytes)
	if prefixed {
		if d.prefixes, data, err = decodeDeltas(data, most); err != nil {
			return nil, 0, err
		}
	}
	if d.suffixes, d.data, err = decodeDeltas(data, most); err != nil {
		return nil, 0, err
	}
	if !prefixed {
		d.prefixes = make([]int64, len(d.suffixes))
	}
	if len(d.prefixes) != len(d.suffixes) {
		return nil, 0, errDeltas
	}
	length, left := int64(0), int64(len(d.data))
	if long != nil {
		d.long = long.from(d.data)
		left = d.long.Size()
	}
	for i := range d.suffixes {
		prefix, suffix := int64(int32(d.prefixes[i])), int64(int32(d.suffixes[i]))
		if prefix < 0 || prefix > length || suffix < 0 || suffix > left {
			return nil, 0, errDeltas
		}
		d.prefixes[i], d.suffixes[i], length, left = prefix, suffix, prefix+suffix, left-suffix
		longest = max(longest, int(length))
	}
	return d, longest, nil
}

func (d *deltaBytes) read(dst *column.Vector, n int) error {
	if n > len(d.suffixes) {
		return errShortPage
	}
	for i, suffix := range d.suffixes[:n] {
		if prefix := d.prefixes[i]; d.long == nil {
			d.value, d.data = append(d.value[:prefix], d.data[:suffix]...), d.data[suffix:]
		} else {
			d.value = slices.Grow(d.value[:prefix], int(suffix))[:prefix+suffix]
			if _, err := io.ReadFull(d.long, d.value[prefix:]); err != nil {
				return err
			}
		}
		dst.AppendBytes(d.value)
	}
	d.prefixes, d.suffixes = d.prefixes[n:], d.suffixes[n:]
	return nil
}
