package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// These loops test eight bytes at once. A borrow or carry can flag a byte wrongly, but only one that follows
// a byte flagged rightly, and only the first is used.
const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// skipPlain returns the position of the first quote, backslash or control character from at on, or len(src).
func skipPlain(src []byte, at int) int {
	for ; at+8 <= len(src); at += 8 {
		w := binary.LittleEndian.Uint64(src[at:])
		if found := ((w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones) | (w - ' '*ones)) &^ w & highs; found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(src) && src[at] >= ' ' && src[at] != '"' && src[at] != '\\' {
		at++
	}
	return at
}

func skipDigits(src []byte, at int) int {
	for ; at+8 <= len(src); at += 8 {
		w := binary.LittleEndian.Uint64(src[at:]) ^ '0'*ones
		if found := (w + (0x80-10)*ones | w) & highs; found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(src) && src[at]-'0' <= 9 {
		at++
	}
	return at
}
