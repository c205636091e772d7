package jsonscan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/limit"
)

// Kind is the type of a JSON value.
type Kind uint8

// The kinds. Missing is that of the zero Value.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Object
	Array
)

// Value is one valid JSON value. It points into the text that was scanned.
type Value struct {
	Raw     []byte // as written, a string's quotes included
	Kind    Kind
	Escaped bool // a string that holds a backslash
}

// Text returns a string's content, and any other value as it is written. It allocates only for an escaped
// string.
func (v Value) Text() ([]byte, error) {
	switch {
	case v.Kind != String:
		return v.Raw, nil
	case v.Escaped:
		return AppendUnescaped(nil, v.Raw[1:len(v.Raw)-1])
	default:
		return v.Raw[1 : len(v.Raw)-1], nil
	}
}

// Members yields an object's names, which are strings, and values. Other kinds have none.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		for at := v.first(Object); at < len(v.Raw)-1; {
			name, start, _ := ScanName(v.Raw, at)
			value, end, _ := Scan(v.Raw, start)
			if !yield(name, value) {
				return
			}
			at = v.next(end)
		}
	}
}

// Elements yields an array's values. Other kinds have none.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for at := v.first(Array); at < len(v.Raw)-1; {
			value, end, _ := Scan(v.Raw, at)
			if !yield(value) {
				return
			}
			at = v.next(end)
		}
	}
}

func (v Value) first(kind Kind) int {
	if v.Kind != kind {
		return len(v.Raw)
	}
	return SkipSpace(v.Raw, 1)
}

// next steps over the comma or closing bracket that follows a member or element.
func (v Value) next(end int) int { return SkipSpace(v.Raw, SkipSpace(v.Raw, end)+1) }

// AppendCompact appends valid JSON without the white space between its tokens.
func AppendCompact(dst, src []byte) []byte {
	from := 0
	for at := 0; at < len(src); {
		switch c := src[at]; {
		case c == '"':
			at, _, _ = ScanString(src, at)
		case c <= ' ':
			dst = append(dst, src[from:at]...)
			at++
			from = at
		default:
			at++
		}
	}
	return append(dst, src[from:]...)
}

// ErrCutOff means that the text ended within a value.
var ErrCutOff = errors.New("the JSON is cut off")

var errDeep = fmt.Errorf("the JSON is nested more than %d levels deep", limit.JSONDepth)

// Unexpected describes finding src[at], or the end of src, where something else was wanted.
func Unexpected(src []byte, at int, want string) error {
	if at >= len(src) {
		return ErrCutOff
	}
	found, _ := utf8.DecodeRune(src[at:])
	return fmt.Errorf("invalid JSON: found %q, expected %s", found, want)
}

// SkipSpace returns the position of the first byte from at on that is not white space, or len(src).
func SkipSpace(src []byte, at int) int {
	for at < len(src) && src[at] <= ' ' && (src[at] == ' ' || src[at] == '\n' || src[at] == '\t' || src[at] == '\r') {
		at++
	}
	return at
}

// Parse returns the one value that src holds.
func Parse(src []byte) (Value, error) {
	v, end, err := Scan(src, SkipSpace(src, 0))
	if end = SkipSpace(src, end); err == nil && end < len(src) {
		err = Unexpected(src, end, "nothing more")
	}
	return v, err
}

// Scan returns the value that starts at src[at], and the position after it or, with an error, of the fault.
func Scan(src []byte, at int) (v Value, end int, err error) {
	if at >= len(src) {
		return v, at, ErrCutOff
	}
	switch src[at] {
	case '"':
		v.Kind = String
		end, v.Escaped, err = ScanString(src, at)
	case '{':
		v.Kind = Object
		end, err = scanNested(src, at, 1, false)
	case '[':
		v.Kind = Array
		end, err = scanNested(src, at, 1, false)
	case 't':
		v.Kind = Bool
		end, err = scanWord(src, at, "true")
	case 'f':
		v.Kind = Bool
		end, err = scanWord(src, at, "false")
	case 'n':
		v.Kind = Null
		end, err = scanWord(src, at, "null")
	default:
		v.Kind = Number
		end, err = ScanNumber(src, at)
	}
	v.Raw = src[at:end]
	return v, end, err
}

// ScanLenient is Scan for a value that may be or hold NaN, Infinity or -Infinity, as Python writes the floats that JSON lacks.
func ScanLenient(src []byte, at int) (end int, err error) {
	if at < len(src) && (src[at] == '{' || src[at] == '[') {
		return scanNested(src, at, 1, true)
	}
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(src[at:], []byte(word)) {
			return at + len(word), nil
		}
	}
	_, end, err = Scan(src, at)
	return end, err
}

func scanWord(src []byte, at int, word string) (int, error) {
	for i := range len(word) {
		if at+i == len(src) || src[at+i] != word[i] {
			return at + i, Unexpected(src, at+i, word)
		}
	}
	return at + len(word), nil
}

// ScanNumber is Scan for a number.
func ScanNumber(src []byte, at int) (end int, err error) {
	if at < len(src) && src[at] == '-' {
		at++
	}
	end = skipDigits(src, at)
	switch {
	case end == at:
		return at, Unexpected(src, at, "a value")
	case src[at] == '0' && end > at+1:
		return at, errors.New("invalid JSON: a number starts with 0; put it in quotes")
	}
	if end < len(src) && src[end] == '.' {
		if at, end = end+1, skipDigits(src, end+1); end == at {
			return at, Unexpected(src, at, "a digit")
		}
	}
	if end < len(src) && src[end]|0x20 == 'e' {
		if at = end + 1; at < len(src) && (src[at] == '+' || src[at] == '-') {
			at++
		}
		if end = skipDigits(src, at); end == at {
			return at, Unexpected(src, at, "a digit")
		}
	}
	return end, nil
}

// ScanName reads a member's name and colon at src[at]. It returns the position of the member's value.
func ScanName(src []byte, at int) (name Value, next int, err error) {
	if at >= len(src) || src[at] != '"' {
		return name, at, Unexpected(src, at, "a name in double quotes")
	}
	if name, next, err = Scan(src, at); err != nil {
		return name, next, err
	}
	if next = SkipSpace(src, next); next == len(src) || src[next] != ':' {
		return name, next, Unexpected(src, next, "':'")
	}
	return name, SkipSpace(src, next+1), nil
}

func scanNested(src []byte, at, depth int, lenient bool) (end int, err error) {
	if depth > limit.JSONDepth {
		return at, errDeep
	}
	closer := src[at] + 2 // '[' and '{' are each two below their closer
	if at = SkipSpace(src, at+1); at < len(src) && src[at] == closer {
		return at + 1, nil
	}
	for {
		if closer == '}' {
			if _, at, err = ScanName(src, at); err != nil {
				return at, err
			}
		}
		if at < len(src) && (src[at] == '{' || src[at] == '[') {
			at, err = scanNested(src, at, depth+1, lenient)
		} else if lenient {
			at, err = ScanLenient(src, at)
		} else {
			_, at, err = Scan(src, at)
		}
		if err != nil {
			return at, err
		}
		at = SkipSpace(src, at)
		switch {
		case at < len(src) && src[at] == closer:
			return at + 1, nil
		case at == len(src) || src[at] != ',':
			return at, Unexpected(src, at, fmt.Sprintf("',' or %q", closer))
		}
		at = SkipSpace(src, at+1)
	}
}

// skipPlain and skipDigits test eight bytes at once. A borrow or carry can flag a byte wrongly, but only one that follows
// a byte flagged rightly, and only the first flag is used.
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
