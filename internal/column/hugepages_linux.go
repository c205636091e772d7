package column

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// preferHugePages asks for the whole huge pages within a buffer's capacity. They spare a large vector nearly all
// of its page faults, and a gather from it its misses in the page table.
func preferHugePages(buffer []byte) {
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) % hugePage)
	if size := (cap(buffer) - skip) / hugePage * hugePage; size > 0 {
		_ = unix.Madvise(buffer[skip:skip+size], unix.MADV_HUGEPAGE) // only a hint
	}
}
