package page

import (
	"math"
	"unsafe"

	"github.com/tarnlake/tarn/internal/column"
)

// gather sets dst[i] to src[picks[i]-base], or reports that one of those is out of range.
func gather[T integer](dst, src []T, picks []int32, base int32) bool {
	dst = dst[:len(picks)]
	for i, p := range picks {
		at := uint(uint32(p - base))
		if at >= uint(len(src)) {
			return false
		}
		dst[i] = src[at]
	}
	return true
}

// A short string is copied at a fixed length, which needs no call. The next one overwrites the surplus.
type short = [2][16]byte

// gatherTexts appends string picks[i]-base of those that offsets cuts from data, which has Padding.
func gatherTexts(dst *column.Vector, data []byte, offsets, picks []int32, base int32) error {
	at, position := dst.Extend(len(picks), 0), len(dst.Data)
	ends, end := dst.Offsets[at+1:][:len(picks)], position
	starts, limits := offsets[:len(offsets)-1], offsets[1:]
	for i, p := range picks {
		j := uint(uint32(p - base))
		if j >= uint(len(starts)) {
			return ErrMalformed
		}
		end += int(limits[j] - starts[j])
		ends[i] = int32(end)
	}
	if end > math.MaxInt32 {
		return ErrTooLarge
	}
	dst.Reserve(0, end-position+Padding)
	dst.Extend(0, end-position)
	to, from := unsafe.Pointer(unsafe.SliceData(dst.Data)), unsafe.Pointer(unsafe.SliceData(data))
	for i, p := range picks {
		start, end := starts[p-base], int(ends[i])
		if end-position <= int(unsafe.Sizeof(short{})) {
			t, f := (*short)(unsafe.Add(to, position)), (*short)(unsafe.Add(from, start))
			t[0], t[1] = f[0], f[1]
		} else {
			copy(dst.Data[position:end], data[start:])
		}
		position = end
	}
	return nil
}
