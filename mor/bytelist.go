package mor

import (
	"math"
	"sync/atomic"
)

// byteList is a section that is a series of byte strings: a column's bounds, or a file's fences.
type byteList struct {
	data    []byte
	offsets []uint32
}

func (l *byteList) at(i int) []byte { return l.data[l.offsets[i]:l.offsets[i+1]:l.offsets[i+1]] }

// list returns a section of n strings, which it keeps in loaded.
func (f *File) list(loaded *atomic.Pointer[byteList], s section, n int) (*byteList, error) {
	if l := loaded.Load(); l != nil {
		return l, nil
	}
	data, err := f.readSection(s, nil)
	if err != nil {
		return nil, err
	}
	if n > len(data) || len(data) > math.MaxUint32 {
		return nil, f.corrupt("its index is malformed at byte %d", s.offset)
	}
	l, values := &byteList{make([]byte, 0, len(data)-n), make([]uint32, n+1)}, fields{rest: data}
	for i := range n {
		l.data = append(l.data, values.bytes()...)
		l.offsets[i+1] = uint32(len(l.data))
	}
	if !values.done() {
		return nil, f.corrupt("its index is malformed at byte %d", s.offset)
	}
	if loaded.CompareAndSwap(nil, l) {
		f.retain(int64(cap(l.data) + 4*len(l.offsets)))
	}
	return l, nil
}
