package page

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// fixedCode is a Huffman code whose codes all have one length. For hashes, identifiers and other text that uses
// a few characters evenly it is nearly as short as the optimal code, and several times faster both ways (see
// zstdframe.go), because no symbol's place depends on the one before. To any other reader it is ordinary Zstandard.
//
// A stream holds its last symbol in its lowest bits, and a single set bit above its first.
type fixedCode struct {
	width   uint                  // of each code, in bits; 0 if no fixed code is in use
	table   []byte                // the code as Zstandard describes it
	codes   [256]byte             // by symbol, for encoding
	symbols [1 << widestCode]byte // by code, for decoding
}

const (
	widestCode = 6
	noCode     = 0x80 // in codes, marks a byte that has no code
	// A table of up to 128 weights may be written plainly: this plus their number, and then 4 bits for each. The
	// last symbol's weight is left out.
	plainWeights = 127
	jumpTable    = 6 // the sizes of the first three of four streams
)

// fit makes f the narrowest code that has every byte of text, and reports whether there is one.
func (f *fixedCode) fit(text []byte) bool {
	var has [256]bool
	for _, b := range text {
		has[b] = true
	}
	symbols, last := 0, 0
	for b := range has {
		if has[b] {
			symbols, last = symbols+1, b
		}
	}
	f.width = uint(bits.Len(uint(max(symbols, 2) - 1)))
	if f.width > widestCode || last >= 128 {
		f.width = 0
		return false
	}
	for b := 0; symbols < 1<<f.width; b++ { // a Huffman code leaves no code unused
		if !has[b] {
			has[b], symbols, last = true, symbols+1, max(last, b)
		}
	}
	f.table = append(append(f.table[:0], byte(plainWeights+last)), make([]byte, (last+1)/2)...)
	var code byte
	for b := range has {
		f.codes[b] = noCode
		if has[b] {
			f.codes[b], code = code, code+1
		}
		if has[b] && b < last {
			f.table[1+b/2] |= 0x10 >> (b % 2 * 4)
		}
	}
	return true
}

// quarter returns the part of text that goes in one of four streams.
func quarter(text []byte, stream int) []byte {
	size := (len(text) + 3) / 4
	return text[min(len(text), stream*size):min(len(text), (stream+1)*size)]
}

func (f *fixedCode) streamSize(text []byte) int { return len(text)*int(f.width)/8 + 1 }

// encode appends the table and the streams for text. It reports false if a byte has no code.
func (f *fixedCode) encode(dst, text []byte) ([]byte, bool) {
	dst = append(dst, f.table...)
	for stream := range 3 {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(f.streamSize(quarter(text, stream))))
	}
	for stream := range 4 {
		part := quarter(text, stream)
		at, size := len(dst), f.streamSize(part)
		dst = slices.Grow(dst, size+Padding)[:at+size]
		if !f.pack(dst[at:cap(dst)], part) {
			return dst, false
		}
	}
	return dst, true
}

// pack writes one stream to dst, which has Padding after it.
func (f *fixedCode) pack(dst, text []byte) bool {
	done, ok := vectorPack(f, dst, text)
	dst, text = dst[done/8*int(f.width):], text[:len(text)-done]
	for {
		var word uint64
		n := min(len(text), 8)
		if n < 8 {
			word = 1
		}
		for _, b := range text[len(text)-n:] {
			word, ok = word<<f.width|uint64(f.codes[b]), ok && f.codes[b] != noCode
		}
		binary.LittleEndian.PutUint64(dst, word)
		if n < 8 {
			return ok
		}
		dst, text = dst[f.width:], text[:len(text)-8]
	}
}

// read makes f the code whose table src starts with, and returns the rest. It reports false for a Huffman code
// that is not fixed.
func (f *fixedCode) read(src []byte) (streams []byte, ok bool) {
	if f.width > 0 && bytes.HasPrefix(src, f.table) {
		return src[len(f.table):], true
	}
	if len(src) == 0 || src[0] <= plainWeights {
		return nil, false
	}
	last := int(src[0]) - plainWeights
	size, symbols := 1+(last+1)/2, make([]byte, 0, 129)
	if size > len(src) {
		return nil, false
	}
	for b := range last {
		if weight := src[1+b/2] << (b % 2 * 4) >> 4; weight == 1 {
			symbols = append(symbols, byte(b))
		} else if weight != 0 {
			return nil, false
		}
	}
	symbols = append(symbols, byte(last))
	width := uint(bits.Len(uint(len(symbols) - 1)))
	if width == 0 || width > widestCode || len(symbols) != 1<<width {
		return nil, false
	}
	f.width, f.table = width, append(f.table[:0], src[:size]...)
	copy(f.symbols[:], symbols)
	return src[size:], true
}

// decode fills text from four streams.
func (f *fixedCode) decode(text, streams []byte) bool {
	if len(streams) < jumpTable {
		return false
	}
	streams = streams[jumpTable:]
	for stream := range 4 {
		part := quarter(text, stream)
		size := f.streamSize(part)
		if size > len(streams) {
			return false
		}
		f.unpack(part, streams[:size])
		streams = streams[size:]
	}
	return len(streams) == 0
}

// unpack fills text from one stream.
func (f *fixedCode) unpack(text, stream []byte) {
	done := vectorUnpack(f, text, stream)
	text, stream = text[:len(text)-done], stream[done/8*int(f.width):]
	var word uint64
	var inWord uint
	for i := len(text) - 1; i >= 0; i-- {
		if inWord < f.width {
			word, inWord, stream = word|uint64(stream[0])<<inWord, inWord+8, stream[1:]
		}
		text[i] = f.symbols[word&(1<<f.width-1)]
		word, inWord = word>>f.width, inWord-f.width
	}
}
