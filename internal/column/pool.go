package column

import (
	"math/bits"
	"strings"
	"sync"
	"unsafe"

	"github.com/tarnlake/tarn/internal/schema"
)

// pools holds idle vectors, by width.
var pools [6]sync.Pool

// largestPooled keeps one huge vector from staying alive to serve small ones.
const largestPooled = 16 << 20

// Get returns an empty vector, reusing the memory of one that was freed.
func Get(t schema.Type) *Vector {
	v, ok := pools[bits.Len(uint(t.Width()))].Get().(*Vector)
	if !ok {
		v = new(Vector)
	}
	v.Reset(t)
	return v
}

// Free offers v's memory for reuse. It is optional, and only for a vector that owns its memory. A nil v is
// ignored.
func (v *Vector) Free() {
	if v == nil {
		return
	}
	for _, child := range v.Children {
		child.Free()
	}
	v.Children = nil
	if cap(v.Data) <= largestPooled {
		pools[bits.Len(uint(v.Type.Width()))].Put(v)
	}
}

// uninitialised returns an empty buffer with room for n bytes, aligned for any Fixed type. A
// strings.Builder is the one allocator in the standard library that does not clear what it hands out.
func uninitialised(n int) []byte {
	var b strings.Builder
	b.Grow(max(n, 16))
	b.WriteByte(0)
	buffer := unsafe.Slice(unsafe.StringData(b.String()), b.Cap())[:0]
	preferHugePages(buffer)
	return buffer
}
