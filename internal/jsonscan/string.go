package jsonscan

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The letters that may follow a backslash, and what each stands for.
const (
	escapes   = `"\bfnrt/`
	unescaped = "\"\\\b\f\n\r\t/"
	hexDigits = "0123456789abcdef"
)

var errSurrogate = errors.New(`a \u escape is half of a surrogate pair, which is no character`)

// ScanString is Scan for a string. It also reports whether the string holds a backslash.
func ScanString(src []byte, at int) (end int, escaped bool, err error) {
	for at++; ; escaped = true {
		at = skipPlain(src, at)
		switch {
		case at < len(src) && src[at] == '"':
			return at + 1, escaped, nil
		case at == len(src) || src[at] != '\\':
			return at, escaped, Unexpected(src, at, "the string's closing quote")
		case at+1 < len(src) && strings.IndexByte(escapes, src[at+1]) >= 0:
			at += 2
		case at+1 < len(src) && src[at+1] == 'u':
			_, n := hex4(src[at+2:])
			at += 2 + n
			if n < 4 {
				return at, escaped, Unexpected(src, at, "a hexadecimal digit")
			}
		default:
			return at + 1, escaped, Unexpected(src, at+1, `an escape such as \n or \\`)
		}
	}
}

// hex4 reads up to four hexadecimal digits, and says how many it found.
func hex4(src []byte) (r rune, n int) {
	for ; n < min(4, len(src)); n++ {
		switch c := src[n]; {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return r, n
		}
	}
	return r, n
}

// AppendUnescaped appends what body, the text between the quotes of a scanned string, stands for.
func AppendUnescaped(dst, body []byte) ([]byte, error) {
	for {
		at := bytes.IndexByte(body, '\\')
		if at < 0 {
			return append(dst, body...), nil
		}
		dst, body = append(dst, body[:at]...), body[at+1:]
		if body[0] != 'u' {
			dst, body = append(dst, unescaped[strings.IndexByte(escapes, body[0])]), body[1:]
			continue
		}
		r, _ := hex4(body[1:])
		body = body[5:]
		if utf16.IsSurrogate(r) {
			if !bytes.HasPrefix(body, []byte(`\u`)) {
				return dst, errSurrogate
			}
			low, _ := hex4(body[2:])
			r, body = utf16.DecodeRune(r, low), body[6:]
			if r == utf8.RuneError {
				return dst, errSurrogate
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// AppendQuoted appends text, which is UTF-8, as a JSON string.
func AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		at := skipPlain(text, 0)
		dst = append(dst, text[:at]...)
		if at == len(text) {
			return append(dst, '"')
		}
		if c := text[at]; strings.IndexByte(unescaped, c) >= 0 {
			dst = append(dst, '\\', escapes[strings.IndexByte(unescaped, c)])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
		text = text[at+1:]
	}
}
