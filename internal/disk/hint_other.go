//go:build !linux

package disk

// StartWriteback is a hint that only Linux takes.
func StartWriteback(File, int64, int64) {}

// StartReading is a hint that only Linux takes.
func StartReading(File, int64) {}
