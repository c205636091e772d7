package source

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/text"
)

// Charset tells UTF-8 from Windows-1252, in text whose encoding is not stated. The first bytes that are not ASCII
// decide, and later text must agree.
type Charset uint8

// The charsets. The zero value means that all text so far was ASCII.
const (
	UTF8 Charset = iota + 1
	Windows1252
	Bytes // left as they are, for a reader that checks each value
)

// longestRun is the most bytes in a row that are not ASCII in the languages of Windows-1252. Other scripts have
// whole words of them.
const longestRun = 4

// Decode returns the next piece of text as UTF-8, or the position of the first byte that it cannot read.
func (c *Charset) Decode(src []byte) (decoded []byte, at int, err error) {
	if *c == Bytes || *c != UTF8 && text.IsASCII(src) {
		return src, 0, nil
	}
	if *c != Windows1252 && utf8.Valid(src) {
		*c = UTF8
		return src, 0, nil
	}
	invalid, multibyte := findUTF8(src)
	switch {
	case *c == UTF8 || *c == 0 && multibyte >= 0:
		return nil, invalid, fault.Invalidf("byte 0x%02X is not UTF-8, unlike the rest of the file; repair it, or give --encoding", src[invalid])
	case multibyte >= 0:
		return nil, multibyte, fault.Invalidf("this is UTF-8, but earlier text was Windows-1252; repair the file, or give --encoding")
	}
	decoded = make([]byte, 0, len(src)+len(src)/8)
	run := 0
	for at, b := range src {
		if b < utf8.RuneSelf {
			decoded, run = append(decoded, b), 0
			continue
		}
		r := charmap.Windows1252.DecodeByte(b)
		run++
		if r == utf8.RuneError || run > longestRun {
			return nil, at, fault.Invalidf("the text is neither UTF-8 nor Windows-1252; name its encoding with --encoding")
		}
		decoded = utf8.AppendRune(decoded, r)
	}
	*c = Windows1252
	return decoded, 0, nil
}

// findUTF8 returns the position of the first byte that is not UTF-8, and of the first multibyte character that is
// surely meant as UTF-8; each is -1 if there is none. Some pairs in Windows-1252 are valid UTF-8 by chance, such as an
// accented letter before a closing quote or a no-break space, and those do not count.
func findUTF8(src []byte) (invalid, multibyte int) {
	invalid, multibyte = -1, -1
	for at := 0; at < len(src); {
		b := src[at]
		if b < utf8.RuneSelf {
			at++
			continue
		}
		r, size := utf8.DecodeRune(src[at:])
		cutOff := !utf8.FullRune(src[at:]) && (b == 0xc3 || at+1 < len(src))
		byChance := size == 2 && b > 0xc5 && (at+2 == len(src) || src[at+2] < utf8.RuneSelf) || size == 3 && src[at+1] == 0xa0 && b != 0xe2
		if r == utf8.RuneError && size == 1 && invalid < 0 {
			invalid = at
		}
		if (size > 1 && !byChance || cutOff) && multibyte < 0 {
			multibyte = at
		}
		at += size
	}
	return invalid, multibyte
}
