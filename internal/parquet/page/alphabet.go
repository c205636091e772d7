package page

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// alphabet is a Huffman code whose codes all have one length. For hashes, identifiers and other text that uses
// a few characters evenly it is nearly as short as the best code, and several times faster both ways, because
// no symbol's place depends on the one before. To any other reader it is ordinary Zstandard.
//
// A stream holds its last symbol in its lowest bits, and a single set bit above its first.
type alphabet struct {
	width   uint                  // of a code; 0 if there is no alphabet
	table   []byte                // the code as Zstandard describes it
	codes   [256]byte             // by symbol, for encoding
	symbols [1 << widestCode]byte // by code, for decoding
}

const (
	widestCode = 6
	foreign    = 0x80 // in codes, marks a symbol that the alphabet lacks
	// A table of up to 128 weights may be written plainly: this plus their number, and then 4 bits for each. The
	// last symbol's weight is left out.
	plainWeights = 127
	jumpTable    = 6 // the sizes of the first three of four streams
)

// fit makes a the narrowest alphabet that has every byte of text, if there is one.
func (a *alphabet) fit(text []byte) bool {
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
	if a.width = uint(bits.Len(uint(max(symbols, 2) - 1))); a.width > widestCode || last >= 128 {
		a.width = 0
		return false
	}
	for b := 0; symbols < 1<<a.width; b++ { // a Huffman code leaves no code unused
		if !has[b] {
			has[b], symbols, last = true, symbols+1, max(last, b)
		}
	}
	a.table = append(append(a.table[:0], byte(plainWeights+last)), make([]byte, (last+1)/2)...)
	var code byte
	for b := range has {
		if a.codes[b] = foreign; has[b] {
			a.codes[b], code = code, code+1
		}
		if has[b] && b < last {
			a.table[1+b/2] |= 0x10 >> (b % 2 * 4)
		}
	}
	return true
}

// quarter returns the part of text that goes in one of four streams.
func quarter(text []byte, stream int) []byte {
	size := (len(text) + 3) / 4
	return text[min(len(text), stream*size):min(len(text), (stream+1)*size)]
}

func (a *alphabet) streamSize(text []byte) int { return len(text)*int(a.width)/8 + 1 }

// encode appends the table and the streams for text, or reports that it has a foreign symbol.
func (a *alphabet) encode(dst, text []byte) ([]byte, bool) {
	dst = append(dst, a.table...)
	for stream := range 3 {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(a.streamSize(quarter(text, stream))))
	}
	for stream := range 4 {
		part := quarter(text, stream)
		at, size := len(dst), a.streamSize(part)
		if dst = slices.Grow(dst, size+Padding)[:at+size]; !a.pack(dst[at:cap(dst)], part) {
			return dst, false
		}
	}
	return dst, true
}

// pack writes one stream to dst, which has Padding after it.
func (a *alphabet) pack(dst, text []byte) bool {
	done, ok := vectorPack(a, dst, text)
	dst, text = dst[done/8*int(a.width):], text[:len(text)-done]
	for {
		var word uint64
		n := min(len(text), 8)
		if n < 8 {
			word = 1
		}
		for _, b := range text[len(text)-n:] {
			word, ok = word<<a.width|uint64(a.codes[b]), ok && a.codes[b] != foreign
		}
		if binary.LittleEndian.PutUint64(dst, word); n < 8 {
			return ok
		}
		dst, text = dst[a.width:], text[:len(text)-8]
	}
}

// read makes a the alphabet whose table src starts with, and returns the rest. It reports false for any other
// Huffman code.
func (a *alphabet) read(src []byte) (streams []byte, ok bool) {
	if a.width > 0 && bytes.HasPrefix(src, a.table) {
		return src[len(a.table):], true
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
	a.width, a.table = width, append(a.table[:0], src[:size]...)
	copy(a.symbols[:], symbols)
	return src[size:], true
}

// decode fills text from four streams.
func (a *alphabet) decode(text, streams []byte) bool {
	if len(streams) < jumpTable {
		return false
	}
	streams = streams[jumpTable:]
	for stream := range 4 {
		part := quarter(text, stream)
		size := a.streamSize(part)
		if size > len(streams) {
			return false
		}
		a.unpack(part, streams[:size])
		streams = streams[size:]
	}
	return len(streams) == 0
}

func (a *alphabet) unpack(text, stream []byte) {
	done := vectorUnpack(a, text, stream)
	text, stream = text[:len(text)-done], stream[done/8*int(a.width):]
	var word uint64
	var held uint
	for i := len(text) - 1; i >= 0; i-- {
		if held < a.width {
			word, held, stream = word|uint64(stream[0])<<held, held+8, stream[1:]
		}
		text[i] = a.symbols[word&(1<<a.width-1)]
		word, held = word>>a.width, held-a.width
	}
}
