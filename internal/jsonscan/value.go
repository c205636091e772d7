package jsonscan

import "iter"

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
