package column

import "math/bits"

// scrub removes what belongs to none of v's values, and so may be left from other rows: the content of each NULL's
// slot, and the bits of Valid past the last row. v must own its memory, and have a NULL.
func (v *Vector) scrub() {
	end := 64 * len(v.Valid)
	v.Valid.SetRange(v.Len, end) // so that every clear bit is a row
	switch v.Type.Width() {
	case 0:
		emptyNulls(v)
	case 1:
		zeroNulls(Values[uint8](v), v.Valid)
	case 4:
		zeroNulls(Values[uint32](v), v.Valid)
	case 8:
		zeroNulls(Values[uint64](v), v.Valid)
	default:
		zeroNulls(Values[Int128](v), v.Valid)
	}
	v.Valid.ClearRange(v.Len, end)
}

func zeroNulls[T Fixed](values []T, valid Bitmap) {
	var zero T
	for w, word := range valid {
		if word == 0 {
			clear(values[w<<6:][:64])
			continue
		}
		for nulls := ^word; nulls != 0; nulls &= nulls - 1 {
			values[w<<6+bits.TrailingZeros64(nulls)] = zero
		}
	}
}

// emptyNulls gives each NULL a length of 0. Nearly always they have that already.
func emptyNulls(v *Vector) {
	var lengths int32
	for w, word := range v.Valid {
		if word == 0 {
			lengths |= v.Offsets[w<<6+64] - v.Offsets[w<<6]
			continue
		}
		for nulls := ^word; nulls != 0; nulls &= nulls - 1 {
			i := w<<6 + bits.TrailingZeros64(nulls)
			lengths |= v.Offsets[i+1] - v.Offsets[i]
		}
	}
	if lengths == 0 {
		return
	}
	var start, size int32 = v.Offsets[0], 0
	for i, end := range v.Offsets[1:] {
		v.Offsets[i] = size
		if v.Valid.Has(i) {
			size += int32(copy(v.Data[size:], v.Data[start:end]))
		}
		start = end
	}
	v.Offsets[v.Len], v.Data = size, v.Data[:size]
}
