//go:build !purego

package page

import "golang.org/x/sys/cpu"

// The kernels take 32 symbols at a time, from the end of the text.
const vectorSymbols = 32

// vectorPack packs some of the last symbols of text into dst, which has Padding, and returns how many.
func vectorPack(f *fixedCode, dst, text []byte) (done int, ok bool) {
	if done = len(text) &^ (vectorSymbols - 1); done == 0 || !cpu.X86.HasAVX2 {
		return 0, true
	}
	return done, packSymbols(&dst[0], &text[len(text)-done], done, uint64(f.width), &f.codes) == 0
}

// vectorUnpack fills some of the last symbols of text, and returns how many. It reads nothing past the stream.
func vectorUnpack(f *fixedCode, text, stream []byte) (done int) {
	const overread = 16
	if done = min(len(text), (len(stream)-overread)*8/int(f.width)) &^ (vectorSymbols - 1); done <= 0 || !cpu.X86.HasAVX2 {
		return 0
	}
	unpackSymbols(&text[len(text)-done], &stream[0], done, uint64(f.width), &f.symbols)
	return done
}

// packSymbols returns 0 unless a byte has no code.
//
//go:noescape
func packSymbols(dst, text *byte, n int, width uint64, codes *[256]byte) uint32

//go:noescape
func unpackSymbols(text, stream *byte, n int, width uint64, symbols *[1 << widestCode]byte)
