package value

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const mostDigits = 38

// decimal is a number by its digits before and after the point. It has no leading zeros.
type decimal struct {
	negative        bool
	whole, fraction string
}

// decimalOf returns the number that some digits are with so many of them after the point, which may be fewer than none.
func decimalOf(negative bool, digits string, scale int) decimal {
	digits = strings.Repeat("0", max(scale-len(digits), 0)) + digits + strings.Repeat("0", max(-scale, 0))
	point := len(digits) - max(scale, 0)
	return decimal{negative, strings.TrimLeft(digits[:point], "0"), digits[point:]}
}

func decimalAt(a *array.Decimal128, row int) decimal {
	n := a.Value(row)
	var digits string
	if size := n.Abs(); size.HighBits() == 0 {
		digits = strconv.FormatUint(size.LowBits(), 10)
	} else {
		digits = size.BigInt().String()
	}
	return decimalOf(n.Sign() < 0, digits, int(a.DataType().(*arrow.Decimal128Type).Scale))
}

func parseDecimal(text string) (decimal, bool) {
	const mostExponent = 1000
	text, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	exponent := 0
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.Atoi(text[at+1:]); err != nil || exponent < -mostExponent || exponent > mostExponent {
			return decimal{}, false
		}
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	return decimalOf(negative, digits, len(fraction)-exponent), digits != "" && !strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' })
}

func (d decimal) appendText(dst []byte) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	if dst = append(dst, cmp.Or(d.whole, "0")...); d.fraction != "" {
		dst = append(append(dst, '.'), d.fraction...)
	}
	return dst
}

// appendBinary appends the count of groups of four digits, the power of 10,000 of the first, the sign, the scale and the groups.
func (d decimal) appendBinary(dst []byte) []byte {
	digits := "000"[:-len(d.whole)&3] + d.whole + d.fraction + "000"[:-len(d.fraction)&3]
	weight, sign := (len(d.whole)+3)/4-1, 0
	for ; strings.HasPrefix(digits, "0000"); weight-- {
		digits = digits[4:]
	}
	for strings.HasSuffix(digits, "0000") {
		digits = digits[:len(digits)-4]
	}
	if digits == "" {
		weight = 0
	} else if d.negative {
		sign = 0x4000
	}
	for _, n := range []int{len(digits) / 4, weight, sign, len(d.fraction)} {
		dst = be.AppendUint16(dst, uint16(n))
	}
	for ; digits != ""; digits = digits[4:] {
		group, _ := strconv.Atoi(digits[:4])
		dst = be.AppendUint16(dst, uint16(group))
	}
	return dst
}

// decimalText returns the text of a numeric in binary.
func decimalText(src []byte) (string, bool) {
	const mostGroups = 250 // far more than any value that is then taken
	if len(src) < 8 || len(src) != 8+2*int(be.Uint16(src)) {
		return "", false
	}
	groups, weight, sign, scale := int(be.Uint16(src)), int(int16(be.Uint16(src[2:]))), be.Uint16(src[4:]), int(be.Uint16(src[6:]))
	if special, ok := map[uint16]string{0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}[sign]; ok {
		return special, true
	} else if sign&^0x4000 != 0 || max(groups, weight, -weight, scale/4) > mostGroups {
		return "", false
	}
	var digits []byte
	for i := range groups {
		group := be.Uint16(src[8+2*i:])
		if digits = appendPadded(digits, int64(group), 1000); group > 9999 {
			return "", false
		}
	}
	d := decimalOf(sign != 0, string(digits), 4*(groups-1-weight))
	d.fraction = (d.fraction + strings.Repeat("0", scale))[:scale]
	return string(d.appendText(nil)), true
}
