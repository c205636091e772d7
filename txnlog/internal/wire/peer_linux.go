package wire

import "golang.org/x/sys/unix"

// peerProcess returns the id of the process at the other end of a socket, or 0. That process need not be running.
func peerProcess(fd int) int {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}
