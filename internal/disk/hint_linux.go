package disk

import (
	"golang.org/x/sys/unix"
)

// StartWriteback hints that a range of f is final, so that the disk can take it while the rest is being
// produced. It makes nothing durable, and a failure shows at the next Sync.
func StartWriteback(f File, offset, size int64) {
	hint(f, func(fd int) { _ = unix.SyncFileRange(fd, offset, size, unix.SYNC_FILE_RANGE_WRITE) })
}

// StartReading asks for all of a file to be read into the system's cache, without waiting for that.
func StartReading(f File, size int64) {
	const step = 128 << 10 // the least to which the kernel may cut a request
	hint(f, func(fd int) {
		for offset := int64(0); offset < size; offset += step {
			_ = unix.Fadvise(fd, offset, step, unix.FADV_WILLNEED)
		}
	})
}

// hint calls give with the descriptor of a real file.
func hint(f File, give func(fd int)) {
	if file, ok := f.(osFile); ok {
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { give(int(fd)) })
		}
	}
}
