package column

import (
	"iter"
	"math/bits"
)

// isScrubbed reports whether scrub would change nothing.
func (v *Vector) isScrubbed() bool {
	for _, child := range v.Children {
		if !child.isScrubbed() {
			return false
		}
	}
	if !v.HasNulls() {
		return true
	}
	if v.Valid.Count(v.Len, 64*len(v.Valid)) > 0 {
		return false
	}
	switch v.Type.Width() {
	case 0:
		return v.Children != nil || nullsAreEmpty(v)
	case 1:
		return nullsAreZero(Values[uint8](v), v.Valid)
	case 4:
		return nullsAreZero(Values[uint32](v), v.Valid)
	case 8:
		return nullsAreZero(Values[uint64](v), v.Valid)
	default:
		return nullsAreZero(Values[Int128](v), v.Valid)
	}
}

// scrub removes what belongs to none of v's values, and so may be left from other rows: the content of each NULL's
// slot, and the bits of Valid past the last row. v must own its memory.
func (v *Vector) scrub() {
	for _, child := range v.Children {
		child.scrub()
	}
	if v.Nulls() == 0 {
		return
	}
	v.Valid.ClearRange(v.Len, 64*len(v.Valid))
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
}

// nullRows yields the rows below n that are not in valid.
func nullRows(valid Bitmap, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for w, word := range valid[:Words(n)] {
			for nulls := ^word & rangeMask(w, 0, n); nulls != 0; nulls &= nulls - 1 {
				if !yield(w<<6 + bits.TrailingZeros64(nulls)) {
					return
				}
			}
		}
	}
}

func nullsAreZero[T Fixed](values []T, valid Bitmap) bool {
	var zero T
	for i := range nullRows(valid, len(values)) {
		if values[i] != zero {
			return false
		}
	}
	return true
}

func zeroNulls[T Fixed](values []T, valid Bitmap) {
	var zero T
	for i := range nullRows(valid, len(values)) {
		values[i] = zero
	}
}

func nullsAreEmpty(v *Vector) bool {
	for i := range nullRows(v.Valid, v.Len) {
		if v.Offsets[i+1] != v.Offsets[i] {
			return false
		}
	}
	return true
}

func emptyNulls(v *Vector) {
	if v.Children != nil || nullsAreEmpty(v) { // as they nearly always are
		return
	}
	start, size := v.Offsets[0], int32(0)
	for i, end := range v.Offsets[1:] {
		v.Offsets[i] = size
		if v.Valid.Has(i) {
			size += int32(copy(v.Data[size:], v.Data[start:end]))
		}
		start = end
	}
	v.Offsets[v.Len], v.Data = size, v.Data[:size]
}
