//go:build !linux && !darwin

package wire

func peerProcess(int) int { return 0 }
