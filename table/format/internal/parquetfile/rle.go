package parquetfile

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack"
)

// runs decodes the hybrid of run lengths and bit packing, which holds levels and dictionary indexes. It
// expands only as much of a run as is asked for.
type runs struct {
	data     []byte
	width    uint
	repeats  int // how many more times value comes
	value    int32
	packed   int      // how many more values are packed at the start of data
	unpacked [8]int32 // eight values are unpacked together
	leftover int      // how many at the end of unpacked are unread
}

func (r *runs) read(dst []int32) error {
	for len(dst) > 0 {
		var n int
		switch {
		case r.leftover > 0:
			n = copy(dst, r.unpacked[len(r.unpacked)-r.leftover:])
			r.leftover -= n
		case r.repeats > 0:
			n = min(len(dst), r.repeats)
			for i, value := 0, r.value; i < n; i++ {
				dst[i] = value
			}
			r.repeats -= n
		case r.packed >= 8 && len(dst) >= 8:
			n = min(len(dst), r.packed) &^ 7
			r.unpack(dst[:n])
		case r.packed > 0:
			r.leftover = min(8, r.packed)
			r.unpack(r.unpacked[len(r.unpacked)-r.leftover:])
		default:
			if err := r.nextRun(); err != nil {
				return err
			}
		}
		dst = dst[n:]
	}
	return nil
}

// skipRepeats passes over the next n values if one run says that they all are the given one.
func (r *runs) skipRepeats(value int32, n int) bool {
	if r.leftover+r.repeats+r.packed == 0 && r.nextRun() != nil || r.leftover > 0 || r.value != value || r.repeats < n {
		return false
	}
	r.repeats -= n
	return true
}

func (r *runs) unpack(dst []int32) {
	bitpack.Unpack(dst, r.data, r.width)
	r.data, r.packed = r.data[bitpack.ByteCount(uint(len(dst))*r.width):], r.packed-len(dst)
}

func (r *runs) nextRun() error {
	header, n := binary.Uvarint(r.data)
	if n <= 0 || header>>32 != 0 {
		return errShortPage
	}
	count, rest := int(header>>1), r.data[n:]
	switch size := bitpack.ByteCount(r.width); {
	case header&1 == 0 && len(rest) < size:
		return errShortPage
	case header&1 == 0:
		var value [4]byte
		copy(value[:], rest[:size])
		r.data, r.repeats, r.value = rest[size:], count, int32(binary.LittleEndian.Uint32(value[:]))
	case r.width == 0:
		r.data, r.repeats, r.value = rest, 8*count, 0
	default: // some writers leave out the padding of the last eight values
		r.data, r.packed = rest, min(8*count, 8*len(rest)/int(r.width))
	}
	return nil
}

// prefixedRuns cuts runs that follow their length in bytes from the start of data.
func prefixedRuns(data []byte, width uint) (_ runs, rest []byte, _ error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return runs{}, nil, errShortPage
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return runs{data: data[4:end], width: width}, data[end:], nil
}
