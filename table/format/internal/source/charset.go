package source

import (
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/tarnlake/tarn/internal/fault"
)

// Charset is what text has shown of its encoding so far. The first bytes that are not ASCII settle it.
type Charset uint8

// The charsets that content can settle. The zero value is unsettled.
const (
	UTF8 Charset = iota + 1
	Windows1252
)

// longestRun is the most bytes in a row that are not ASCII in the languages of Windows-1252. Other scripts have
// whole words of them.
const longestRun = 4

// Decode returns the next piece of text as UTF-8, or the position of the first byte that it cannot read.
func (c *Charset) Decode(text []byte) (decoded []byte, at int, err error) {
	if *c != UTF8 && isASCII(text) {
		return text, 0, nil
	}
	if *c != Windows1252 && utf8.Valid(text) {
		*c = UTF8
		return text, 0, nil
	}
	invalid, multibyte := survey(text)
	switch {
	case *c == UTF8 || *c == 0 && multibyte >= 0:
		return nil, invalid, fault.Invalidf("byte 0x%02X is not UTF-8, unlike the rest of the file; repair it, or give --encoding", text[invalid])
	case multibyte >= 0:
		return nil, multibyte, fault.Invalidf("this is UTF-8, but earlier text was Windows-1252; repair the file, or give --encoding")
	}
	decoded = make([]byte, 0, len(text)+len(text)/8)
	run := 0
	for at, b := range text {
		if b < utf8.RuneSelf {
			decoded, run = append(decoded, b), 0
			continue
		}
		r := charmap.Windows1252.DecodeByte(b)
		if run++; r == utf8.RuneError || run > longestRun {
			return nil, at, fault.Invalidf("the text is neither UTF-8 nor Windows-1252; name its encoding with --encoding")
		}
		decoded = utf8.AppendRune(decoded, r)
	}
	*c = Windows1252
	return decoded, 0, nil
}

// survey returns the position of the first byte that is not UTF-8, and of the first character that must be meant as
// UTF-8, or -1. Windows-1252 forms a few by chance, as a letter before a closing quote or a no-break space.
func survey(text []byte) (invalid, multibyte int) {
	invalid, multibyte = -1, -1
	for at := 0; at < len(text); {
		b := text[at]
		if b < utf8.RuneSelf {
			at++
			continue
		}
		r, size := utf8.DecodeRune(text[at:])
		cutOff := !utf8.FullRune(text[at:]) && (b == 0xc3 || at+1 < len(text))
		byChance := size == 2 && b > 0xc5 && (at+2 == len(text) || text[at+2] < utf8.RuneSelf) || size == 3 && text[at+1] == 0xa0 && b != 0xe2
		if bad := r == utf8.RuneError && size == 1; bad && invalid < 0 {
			invalid = at
		}
		if (size > 1 && !byChance || cutOff) && multibyte < 0 {
			multibyte = at
		}
		at += size
	}
	return invalid, multibyte
}

func isASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 32 && seen&highs == 0; text = text[32:] {
		seen |= word(text) | word(text[8:]) | word(text[16:]) | word(text[24:])
	}
	for _, b := range text[:min(len(text), 32)] {
		seen |= uint64(b)
	}
	return seen&highs == 0
}

const highs = 0x8080808080808080

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }
