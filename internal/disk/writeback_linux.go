package disk

import (
	"golang.org/x/sys/unix"
)

// StartWriteback hints that a range of f is final, so that the disk can take it while the rest is being
// produced. It makes nothing durable, and a failure shows at the next Sync.
func StartWriteback(f File, offset, size int64) {
	file, ok := f.(osFile)
	if !ok {
		return
	}
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), offset, size, unix.SYNC_FILE_RANGE_WRITE) })
	}
}
