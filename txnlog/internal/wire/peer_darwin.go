package wire

import "golang.org/x/sys/unix"

func peerProcess(fd int) int {
	pid, _ := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // 0 if it fails
	return pid
}
