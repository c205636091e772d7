package value

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

const (
	mostDimensions = 6       // as in PostgreSQL
	mostElements   = 1 << 20 // each takes far more memory as a parameter than in a message
	spaces         = " \t\n\v\f\r"
)

var errLongArray = sqlstate.LimitExceeded.Errorf("an array has more than %d elements; send many values with COPY", mostElements)

// parseArray reads text such as {1,NULL,"a b"}.
func (t *Type) parseArray(text string) (any, error) {
	p := arrayParser{of: t, rest: text}
	list, err := p.list(1)
	if err == nil && (list == nil || strings.Trim(p.rest, spaces) != "") {
		err = t.errText(text)
	}
	return list, err
}

type arrayParser struct {
	of       *Type
	rest     string
	elements int
}

func (p *arrayParser) accept(symbol string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimLeft(p.rest, spaces), symbol)
	return ok
}

// list returns nil if the text is malformed.
func (p *arrayParser) list(depth int) ([]any, error) {
	list := []any{}
	if depth > mostDimensions || !p.accept("{") {
		return nil, nil
	}
	for !p.accept("}") {
		if len(list) > 0 && !p.accept(",") {
			return nil, nil
		} else if p.elements++; p.elements > mostElements {
			return nil, errLongArray
		}
		var element any
		var err error
		if p.rest = strings.TrimLeft(p.rest, spaces); strings.HasPrefix(p.rest, "{") {
			var inner []any
			if inner, err = p.list(depth + 1); inner == nil {
				return nil, err
			}
			element = inner
		} else if text, null, ok := p.element(); !ok {
			return nil, nil
		} else if !null {
			element, err = p.of.Element.parse(text)
		}
		if list = append(list, element); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (p *arrayParser) element() (_ string, null, ok bool) {
	quoted, escaped := p.accept(`"`), false
	var text []byte
	for i := 0; i < len(p.rest); i++ {
		switch c := p.rest[i]; {
		case c == '\\' && i+1 < len(p.rest):
			i++
			text, escaped = append(text, p.rest[i]), true
		case quoted && c == '"':
			p.rest = p.rest[i+1:]
			return string(text), false, true
		case !quoted && strings.IndexByte(`,{}"`, c) >= 0:
			bare := strings.TrimRight(string(text), spaces)
			p.rest = p.rest[i:]
			return bare, !escaped && strings.EqualFold(bare, "NULL"), bare != ""
		default:
			text = append(text, c)
		}
	}
	return "", false, false
}

// decodeArray reads the number of dimensions, a flag, the elements' type, each dimension's length and first subscript, and the elements.
func (t *Type) decodeArray(src []byte) (any, error) {
	if len(src) < 12 || be.Uint32(src) > mostDimensions || len(src) < 12+8*int(be.Uint32(src)) {
		return nil, t.errBinary()
	}
	if given := byOID[be.Uint32(src[8:])]; given != t.Element && (given == nil || given.Category != "S" || t.Element.Category != "S") {
		return nil, t.errBinary()
	}
	lengths := make([]int, be.Uint32(src))
	count := min(len(lengths), 1)
	for i := range lengths {
		lengths[i] = int(be.Uint32(src[12+8*i:]))
		if count *= lengths[i]; count > mostElements {
			return nil, errLongArray
		}
	}
	list := []any{}
	for src = src[12+8*len(lengths):]; len(src) > 0; {
		if len(src) < 4 || len(list) == count {
			return nil, t.errBinary()
		}
		var cell []byte
		size := int(int32(be.Uint32(src)))
		if src = src[4:]; size < -1 || size > len(src) {
			return nil, t.errBinary()
		} else if size >= 0 {
			cell, src = src[:size], src[size:]
		}
		element, err := t.Element.Decode(cell, true)
		if list = append(list, element); err != nil {
			return nil, err
		}
	}
	if len(list) != count {
		return nil, t.errBinary()
	}
	for i := len(lengths) - 1; i > 0 && count > 0; i-- {
		var outer []any
		for inner := range slices.Chunk(list, lengths[i]) {
			outer = append(outer, inner)
		}
		list = outer
	}
	return list, nil
}
