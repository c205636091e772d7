// Package prefetch asks the processor for memory that will soon be read. A miss of its caches takes as long as hundreds
// of instructions, and ten misses at once take little longer than one.
package prefetch

import "unsafe"

// Line starts to fetch the cache line that holds the first byte of *p. It does not wait, and p may be nil.
func Line[T any](p *T) { line(unsafe.Pointer(p)) }

// Bytes starts to fetch all of some bytes.
func Bytes(data []byte) {
	const lineSize = 64
	for at := 0; at < len(data); at += lineSize {
		Line(&data[at])
	}
}
