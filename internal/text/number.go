package text

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func (p *Parser) parseInt(dst *column.Vector, text []byte) error {
	n, ok := PlainInt(text)
	if !ok {
		x, err := p.scaled(text, dst.Type)
		if err != nil {
			return err
		}
		if n = int64(x.Lo); x.Hi != n>>63 {
			return outOfRange(text, dst.Type)
		}
	}
	if dst.Type.Kind == schema.Int32 && n != int64(int32(n)) {
		return outOfRange(text, dst.Type)
	}
	dst.AppendInt(n)
	return nil
}

func (p *Parser) parseFloat(dst *column.Vector, text []byte) error {
	x, ok := NotFinite(text)
	if !ok {
		number, err := p.Number(text, dst.Type)
		if err != nil {
			return err
		}
		if x, err = strconv.ParseFloat(asString(number), 8*dst.Type.Width()); err != nil {
			return outOfRange(text, dst.Type)
		}
	}
	dst.AppendFloat(x)
	return nil
}

// NotFinite reads NaN, Inf and Infinity, in any case and with any sign.
func NotFinite(text []byte) (x float64, ok bool) {
	switch word, sign := cutSign(asString(text)); {
	case strings.EqualFold(word, "nan"):
		return math.NaN(), true
	case strings.EqualFold(word, "inf"), strings.EqualFold(word, "infinity"):
		return math.Inf(sign), true
	}
	return 0, false
}

// Number respells a number for a column of type t as [-]digits[.digits][e[-]digits], where either of the
// first two runs of digits may be empty. The result is valid until p's next call.
func (p *Parser) Number(text []byte, t schema.Type) ([]byte, error) {
	both, pointOK := appendNumber(p.scratch[:0], asString(text), '.', ",")
	split := len(both)
	both, commaOK := appendNumber(both, asString(text), ',', ".")
	p.scratch = both
	point, comma := both[:split], both[split:]
	switch {
	case !pointOK && !commaOK:
		return nil, isNot(text, t)
	case pointOK && commaOK && bytes.Equal(point, comma):
		return point, nil
	}
	pointOK, commaOK = pointOK && p.RuledOut&Point == 0, commaOK && p.RuledOut&Comma == 0
	usual := bytes.IndexByte(text, '.') >= 0 || t.IsInteger()
	switch {
	case pointOK && commaOK && (p.NoDefaults || !usual):
		return nil, ambiguous(Ambiguity{Among: Marks, Open: true, Usual: usual}, text, "could mean %s or %s", point, comma)
	case pointOK:
		p.RuledOut |= Comma
		return point, nil
	case commaOK:
		p.RuledOut |= Point
		return comma, nil
	case p.RuledOut&Comma != 0:
		return nil, ambiguous(Ambiguity{Among: Marks}, text, "is not %s in a column that has decimal points", WithArticle(t))
	default:
		return nil, ambiguous(Ambiguity{Among: Marks}, text, "is not %s in a column that has decimal commas", WithArticle(t))
	}
}

// appendNumber respells text, if it is a number with that decimal mark.
func appendNumber(dst []byte, text string, mark byte, separator string) ([]byte, bool) {
	text, sign := cutSign(text)
	if sign < 0 {
		dst = append(dst, '-')
	}
	start := len(dst)
	dst, text, ok := appendGroups(dst, text, separator)
	count := len(dst) - start
	if text != "" && text[0] == mark {
		var fraction string
		fraction, text = cutDigits(text[1:])
		dst, count = append(append(dst, '.'), fraction...), count+len(fraction)
	}
	if text != "" && text[0]|0x20 == 'e' {
		dst, text = append(dst, 'e'), text[1:]
		if text != "" && (text[0] == '-' || text[0] == '+') {
			dst, text = append(dst, strings.TrimPrefix(text[:1], "+")...), text[1:]
		}
		var exponent string
		exponent, text = cutDigits(text)
		dst, ok = append(dst, exponent...), ok && exponent != ""
	}
	return dst, ok && count > 0 && text == ""
}

// appendGroups appends the digits that text starts with, which may be set apart in thousands by the given
// separator, a space or an apostrophe. As in India, groups before the last may have two digits.
func appendGroups(dst []byte, text, separator string) (_ []byte, rest string, ok bool) {
	group, rest := cutDigits(text)
	dst = append(dst, group...)
	if rest == "" || group == "" || len(group) > 3 || group[0] == '0' {
		return dst, rest, true
	}
	for _, s := range [...]string{separator, " ", "'", "\u00a0", "\u202f", "\u2009", "’"} {
		if !strings.HasPrefix(rest, s) {
			continue
		}
		for strings.HasPrefix(rest, s) {
			group, rest = cutDigits(rest[len(s):])
			dst = append(dst, group...)
			if len(group) != 3 && (len(group) != 2 || s != ",") {
				return dst, rest, false
			}
		}
		return dst, rest, len(group) == 3
	}
	return dst, rest, true
}

// cutSign takes off a plus, a minus, or what accountants write for one: parentheses, or a minus at the end.
func cutSign(text string) (rest string, sign int) {
	switch {
	case text == "":
		return text, 1
	case text[0]-'0' <= 9 && text[len(text)-1] == '-':
		return text[:len(text)-1], -1
	case text[0]-'0' <= 9:
		return text, 1
	case text[0] == '-':
		return text[1:], -1
	case text[0] == '(' && text[len(text)-1] == ')':
		return text[1 : len(text)-1], -1
	case strings.HasPrefix(text, "−"):
		return text[len("−"):], -1
	}
	return strings.TrimPrefix(text, "+"), 1
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}
