package page

import (
	"math"
	"unsafe"

	"github.com/tarnlake/tarn/internal/column"
)

// gather sets dst[i] to src[picks[i]-base], or reports that one of those is out of range.
func gather[T integer](dst, src []T, picks []int32, base int32) bool {
	if len(picks) == 0 {
		return true
	}
	if least, most := minMax(picks); least < base || int(most)-int(base) >= len(src) {
		return false
	}
	// With the range checked once, a value costs two loads and a store. A plain loop takes a fifth longer.
	from := unsafe.Pointer(unsafe.SliceData(src))
	value := func(pick int32) T { return *(*T)(unsafe.Add(from, uintptr(uint32(pick-base))*unsafe.Sizeof(src[0]))) }
	dst = dst[:len(picks)]
	i := 0
	for ; i+8 <= len(picks); i += 8 {
		d, p := (*[8]T)(dst[i:i+8]), (*[8]int32)(picks[i:i+8])
		d[0], d[1], d[2], d[3] = value(p[0]), value(p[1]), value(p[2]), value(p[3])
		d[4], d[5], d[6], d[7] = value(p[4]), value(p[5]), value(p[6]), value(p[7])
	}
	for ; i < len(picks); i++ {
		dst[i] = value(picks[i])
	}
	return true
}

// shortString is the size at which strings up to that long are copied, since a fixed size needs no call to memmove.
// The next string overwrites the surplus.
type shortString = [2][16]byte

// gatherTexts appends string picks[i]-base of those that offsets cuts from data, which has Padding. With that to read
// into, it takes two thirds of the time of Vector.AppendRows on short strings.
func gatherTexts(dst *column.Vector, data []byte, offsets, picks []int32, base int32) error {
	at := dst.Extend(len(picks), 0)
	ends := dst.Offsets[at+1:][:len(picks)]
	for len(picks) > 0 {
		n, end := gatherShort(dst.Data, ends, data, offsets, picks, base)
		dst.Data, ends, picks = dst.Data[:end], ends[n:], picks[n:]
		if len(picks) == 0 {
			break
		}
		j := uint(uint32(picks[0] - base))
		if j >= uint(len(offsets)-1) {
			return ErrMalformed
		}
		text := data[offsets[j]:offsets[j+1]]
		if end+len(text) > math.MaxInt32 {
			return ErrTooLarge
		}
		dst.Reserve(0, len(text)+Padding)
		dst.Data = append(dst.Data, text...)
		ends[0] = int32(len(dst.Data))
		ends, picks = ends[1:], picks[1:]
	}
	return nil
}

// gatherShort is gatherTexts up to the first string that is long, out of range or without room in dst. It
// returns how many it took, and the length that dst then has.
func gatherShort(dst []byte, ends []int32, data []byte, offsets, picks []int32, base int32) (n, end int) {
	const size = int(unsafe.Sizeof(shortString{}))
	to, from := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(data))
	cuts, count := unsafe.Pointer(unsafe.SliceData(offsets)), uint32(len(offsets)-1)
	end, picks = len(dst), picks[:min(len(picks), (min(cap(dst), math.MaxInt32)-len(dst))/size)]
	ends = ends[:len(picks)]
	for i, p := range picks {
		j := uint32(p - base)
		if j >= count {
			return i, end
		}
		cut := (*[2]int32)(unsafe.Add(cuts, 4*uintptr(j)))
		length := int(cut[1] - cut[0])
		if length > size {
			return i, end
		}
		t, f := (*shortString)(unsafe.Add(to, end)), (*shortString)(unsafe.Add(from, cut[0]))
		t[0], t[1] = f[0], f[1]
		end += length
		ends[i] = int32(end)
	}
	return len(picks), end
}

// gatherPadded appends the strings that picks name in Dictionary.padded, in 60% of the time of gatherTexts.
func gatherPadded(dst *column.Vector, padded [][16]byte, picks []int32) error {
	if least, most := minMax(picks); least < 0 || int(most) >= len(padded) {
		return ErrMalformed
	}
	if len(dst.Data)+16*len(picks) > math.MaxInt32 {
		return ErrTooLarge
	}
	at := dst.Extend(len(picks), 0)
	for ends := dst.Offsets[at+1:]; len(picks) > 0; {
		dst.Reserve(0, 16)
		n := min(len(picks), (cap(dst.Data)-len(dst.Data))/16)
		dst.Data = dst.Data[:copyPadded(dst.Data, ends[:n], padded, picks)]
		ends, picks = ends[n:], picks[n:]
	}
	return nil
}

// copyPadded puts a string after dst for each of ends, and returns where the last one ends. There must be room.
func copyPadded(dst []byte, ends []int32, padded [][16]byte, picks []int32) int {
	to, from, end := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(padded)), len(dst)
	for i, p := range picks[:len(ends)] {
		text := (*[16]byte)(unsafe.Add(from, 16*uintptr(p)))
		length := int(text[15])
		*(*[16]byte)(unsafe.Add(to, end)) = *text
		end += length
		ends[i] = int32(end)
	}
	return end
}
