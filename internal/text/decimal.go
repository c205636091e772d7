package text

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// AppendDecimal appends x × 10^-scale, with scale digits after the point. The scale is not negative.
func AppendDecimal(dst []byte, x column.Int128, scale int) []byte {
	if x.Hi < 0 {
		dst, x = append(dst, '-'), Negate(x)
	}
	var buffer [40]byte
	digits, hi, lo := buffer[:0], uint64(x.Hi), x.Lo // the least significant first
	for hi != 0 {
		var digit uint64
		lo, digit = bits.Div64(hi%10, lo, 10)
		digits, hi = append(digits, byte('0'+digit)), hi/10
	}
	for ; lo != 0 || len(digits) <= scale; lo /= 10 {
		digits = append(digits, byte('0'+lo%10))
	}
	for i := len(digits) - 1; i >= 0; i-- {
		dst = append(dst, digits[i])
		if i == scale && i > 0 {
			dst = append(dst, '.')
		}
	}
	return dst
}

// Negate returns -x.
func Negate(x column.Int128) column.Int128 {
	lo, borrow := bits.Sub64(0, x.Lo, 0)
	return column.Int128{Lo: lo, Hi: -x.Hi - int64(borrow)}
}

func (p *Parser) parseDecimal(dst *column.Vector, text []byte) error {
	x, err := p.scaled(text, dst.Type)
	if err == nil {
		column.Append(dst, x)
	}
	return err
}

// Digits is a number as its significant digits: ±(Whole followed by Fraction) × 10^Exponent. Together they
// neither start nor end with 0, and zero has none.
type Digits struct {
	Negative        bool
	Whole, Fraction string
	Exponent        int
}

// Count is the number of significant digits.
func (d Digits) Count() int { return len(d.Whole) + len(d.Fraction) }

// DigitsOf takes apart what Parser.Number returned, and points into it.
func DigitsOf(number []byte) Digits {
	var d Digits
	rest, exponent, _ := strings.Cut(asString(number), "e")
	if exponent != "" {
		n, _ := strconv.ParseInt(exponent, 10, 32) // one that overflows is clamped, and so is still out of every range
		d.Exponent = int(n)
	}
	rest, d.Negative = strings.CutPrefix(rest, "-")
	whole, fraction, _ := strings.Cut(rest, ".")
	d.Whole, d.Fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	d.Exponent -= len(d.Fraction)
	switch {
	case d.Count() == 0:
		d.Exponent = 0
	case d.Whole == "":
		d.Fraction = strings.TrimLeft(d.Fraction, "0")
	case d.Fraction == "":
		whole = strings.TrimRight(d.Whole, "0")
		d.Whole, d.Exponent = whole, d.Exponent+len(d.Whole)-len(whole)
	}
	return d
}

// scaled reads a number for an integer or decimal column, in units of the column's last digit.
func (p *Parser) scaled(text []byte, t schema.Type) (x column.Int128, err error) {
	number, err := p.Number(text, t)
	if err != nil {
		return x, err
	}
	d, precision := DigitsOf(number), int(t.Precision)
	if t.Kind != schema.Decimal {
		precision = schema.MaxPrecision
	}
	zeros := d.Exponent + int(t.Scale)
	switch {
	case zeros < 0 && t.Kind != schema.Decimal:
		return x, isNot(text, t)
	case zeros < 0:
		return x, fault.Invalidf("%s has more decimal places than %s holds; round it first", Quote(text), WithArticle(t))
	case d.Count()+zeros > precision:
		return x, outOfRange(text, t)
	}
	for _, digits := range [...]string{d.Whole, d.Fraction} {
		for i := range len(digits) {
			x = appendDigit(x, digits[i]-'0')
		}
	}
	for range zeros {
		x = appendDigit(x, 0)
	}
	if d.Negative {
		x = Negate(x)
	}
	return x, nil
}

// appendDigit returns 10x + digit.
func appendDigit(x column.Int128, digit byte) column.Int128 {
	hi, lo := bits.Mul64(x.Lo, 10)
	lo, carry := bits.Add64(lo, uint64(digit), 0)
	return column.Int128{Lo: lo, Hi: x.Hi*10 + int64(hi+carry)}
}
