package column

import (
	"slices"
	"unsafe"
)

// AppendRows adds the given rows of src, another vector of the same width, in the order given. A negative
// row gives NULL.
func (v *Vector) AppendRows(src *Vector, rows []int32) {
	var at int
	var absent bool
	switch v.Type.Width() {
	case 0:
		if v.Children != nil {
			at, absent = gatherNested(v, src, rows)
		} else {
			at, absent = gatherBytes(v, src, rows)
		}
	case 1:
		at, absent = gather[uint8](v, src, rows)
	case 4:
		at, absent = gather[uint32](v, src, rows)
	case 8:
		at, absent = gather[uint64](v, src, rows)
	default:
		at, absent = gather[Int128](v, src, rows)
	}
	if len(rows) == 0 || !absent && !src.HasNulls() {
		return
	}
	v.SetNull(at)
	v.Valid.ClearRange(at, v.Len)
	for i, row := range rows {
		if row >= 0 {
			valid := uint64(1)
			if src.HasNulls() {
				valid = src.Valid[row>>6] >> (row & 63) & 1
			}
			v.Valid[(at+i)>>6] |= valid << ((at + i) & 63)
		}
	}
}

func gather[T Fixed](v, src *Vector, rows []int32) (at int, absent bool) {
	at = v.Extend(len(rows), 0)
	to, from := Values[T](v)[at:][:len(rows)], Values[T](src)
	for i, row := range rows {
		if row < 0 {
			var zero T
			to[i], absent = zero, true
			continue
		}
		to[i] = from[row]
	}
	return at, absent
}

func gatherBytes(v, src *Vector, rows []int32) (at int, absent bool) {
	// The first pass leaves each value's start in a list, so the second misses the cache only for its bytes.
	var starts [1024]int32
	at = v.Len
	if src.Len > 0 {
		v.Reserve(len(rows), min(src.Size(), len(rows)*(1+(len(src.Data)-int(src.Offsets[0]))/src.Len)+shortValue))
	}
	for len(rows) > 0 {
		part := rows[:min(len(rows), len(starts))]
		rows = rows[len(part):]
		first, offsets := v.Extend(len(part), 0), src.Offsets
		ends, end := v.Offsets[first+1:][:len(part)], int32(len(v.Data))
		for i, row := range part {
			if row < 0 {
				starts[i], absent = 0, true
			} else {
				starts[i] = offsets[row]
				end += offsets[row+1] - offsets[row]
			}
			ends[i] = end
		}
		position := len(v.Data)
		v.Extend(0, int(end)-position)
		to, from := v.Data[:cap(v.Data)], src.Data
		for i, end := range ends {
			start, n := int(starts[i]), int(end)-position
			if n <= shortValue && start+shortValue <= len(from) && position+shortValue <= len(to) {
				copyShort(&to[position], &from[start])
			} else {
				copy(to[position:end], from[start:])
			}
			position = int(end)
		}
	}
	return at, absent
}

// shortValue is the longest string that is copied at this fixed length, which needs no call to memmove. The next
// string overwrites the surplus.
const shortValue = 32

func copyShort(to, from *byte) {
	t, f := (*[2][16]byte)(unsafe.Pointer(to)), (*[2][16]byte)(unsafe.Pointer(from))
	t[0], t[1] = f[0], f[1]
}

// Keep drops all but the given rows, which ascend. v must own its memory.
func (v *Vector) Keep(rows []int32) {
	if len(rows) == v.Len {
		return
	}
	if v.Children != nil {
		v.Reorder(rows)
		return
	}
	switch v.Type.Width() {
	case 0:
		keepBytes(v, rows)
	case 1:
		keep(Values[uint8](v), rows)
	case 4:
		keep(Values[uint32](v), rows)
	case 8:
		keep(Values[uint64](v), rows)
	default:
		keep(Values[Int128](v), rows)
	}
	for i := 0; v.HasNulls() && i < len(rows); i++ {
		valid := v.Valid[rows[i]>>6] >> (rows[i] & 63) & 1
		v.Valid[i>>6] = v.Valid[i>>6]&^(1<<(i&63)) | valid<<(i&63)
	}
	v.Truncate(len(rows))
}

func keep[T Fixed](values []T, rows []int32) {
	to := values[:len(rows)]
	for i, row := range rows {
		to[i] = values[row]
	}
}

func keepBytes(v *Vector, rows []int32) {
	offsets, position := v.Offsets, v.Offsets[0]
	for i := 0; i < len(rows); {
		start := offsets[rows[i]]
		shift, end := start-position, start
		for first := rows[i] - int32(i); i < len(rows) && rows[i]-int32(i) == first; i++ {
			end = offsets[rows[i]+1]
			offsets[i+1] = end - shift
		}
		position += int32(copy(v.Data[position:], v.Data[start:end]))
	}
}

// AppendCount appends to a list of rows n more, counting up from first.
func AppendCount(dst []int32, first, n int) []int32 {
	at := len(dst)
	dst = slices.Grow(dst, n)[:at+n]
	for i := range dst[at:] {
		dst[at+i] = int32(first + i)
	}
	return dst
}
