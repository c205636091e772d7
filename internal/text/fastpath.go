package text

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// The Plain functions are fast paths for the commonest spellings. Where one reports true, Parse gives the same
// value and learns nothing; where it reports false, Parse decides. They may read, but do not use, the bytes
// between the length of text and its capacity.

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
	1e16, 1e17, 1e18, 1e19}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// leadingDigits reads the digits that text starts with, eight at a time, onto the end of n, which may wrap.
func leadingDigits(n uint64, text []byte) (_ uint64, count int) {
	for count+8 <= cap(text) {
		w := binary.LittleEndian.Uint64(text[count:count+8]) ^ '0'*ones
		found := min(bits.TrailingZeros64((w+(0x80-10)*ones|w)&highs)>>3, len(text)-count)
		w <<= uint(64 - 8*found)
		w = (w * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
		w = (w * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
		n = n*powersOfTen[found] + w*(10000<<32+1)>>32
		count += found
		if found < 8 {
			return n, count
		}
	}
	for ; count < len(text) && text[count]-'0' <= 9; count++ {
		n = n*10 + uint64(text[count]-'0')
	}
	return n, count
}

// PlainInt reads [-]digits.
func PlainInt(text []byte) (int64, bool) {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		text, sign = text[1:], -1
	}
	n, count := leadingDigits(0, text)
	return sign * int64(n), count == len(text) && uint(count-1) < 19 && int64(n) >= 0
}

// Mark returns the decimal mark that p has settled on, or 0.
func (p *Parser) Mark() byte {
	switch p.RuledOut & Marks {
	case Comma:
		return '.'
	case Point:
		return ','
	}
	return 0
}

// plainNumber reads [-]digits[mark digits], of up to 19 digits, as ±n × 10^-scale.
func plainNumber(text []byte, mark byte) (n uint64, scale int, negative, ok bool) {
	if negative = len(text) > 0 && text[0] == '-'; negative {
		text = text[1:]
	}
	n, whole := leadingDigits(0, text)
	if whole == len(text) {
		return n, 0, negative, uint(whole-1) < 19
	}
	if text[whole] != mark || mark == 0 {
		return 0, 0, false, false
	}
	if n == 0 && whole == 1 {
		whole, text = 0, text[1:]
	}
	n, scale = leadingDigits(n, text[whole+1:])
	return n, scale, negative, whole+1+scale == len(text) && uint(whole+scale-1) < 19
}

// PlainFloat reads a number with no exponent, as the nearest value of type T. mark is Parser.Mark.
func PlainFloat[T float32 | float64](text []byte, mark byte) (T, bool) {
	n, scale, negative, ok := plainNumber(text, mark)
	if !ok {
		return 0, false
	}
	var x T
	if n == 0 || n < 1<<24 && scale <= 10 {
		x = T(int64(n)) / T(int64(powersOfTen[min(scale, 10)])) // both are exact, so it rounds once
	} else {
		// Divide to 62 or 63 bits, and let the last one stand for any remainder: the conversion then rounds as
		// it would the exact quotient.
		divisor := powersOfTen[scale]
		up, down := bits.LeadingZeros64(n), bits.LeadingZeros64(divisor)
		n <<= up
		quotient, remainder := bits.Div64(n>>2, n<<62, divisor<<down)
		x = T(float64(T(int64(quotient|min(remainder, 1)))) * math.Float64frombits(uint64(1023-62-up+down)<<52))
	}
	if negative {
		x = -x
	}
	return x, true
}

// PlainDecimal reads a number with no exponent that fits both 64 bits and the type t. mark is Parser.Mark.
func PlainDecimal(text []byte, mark byte, t schema.Type) (x column.Int128, ok bool) {
	n, scale, negative, ok := plainNumber(text, mark)
	zeros := int(t.Scale) - scale
	if !ok || uint(zeros) >= uint(len(powersOfTen)) {
		return x, false
	}
	overflow, n := bits.Mul64(n, powersOfTen[zeros])
	x.Lo = n
	if negative {
		x = Negate(x)
	}
	return x, overflow == 0 && (int(t.Precision) >= len(powersOfTen) || n < powersOfTen[t.Precision])
}

// twoDigits reads two digits. Anything else gives a number too large for any part of a date.
func twoDigits(tens, units byte) int {
	if tens-'0' > 9 || units-'0' > 9 {
		return 1 << 20
	}
	return int(tens-'0')*10 + int(units-'0')
}

// PlainDate reads 2024-03-01, as days since 1970.
func PlainDate(text []byte) (int64, bool) {
	if len(text) != 10 || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year := 100*twoDigits(text[0], text[1]) + twoDigits(text[2], text[3])
	days, ok := epochDay(year, twoDigits(text[5], text[6]), twoDigits(text[8], text[9]))
	return days, ok && year <= 9999
}

// PlainTimestamp reads 2024-03-01T10:00:00.5, with a T or a space and up to six decimals, as microseconds since
// 1970. If zoned, Z, +02 or +02:00 must follow.
func PlainTimestamp(text []byte, zoned bool) (int64, bool) {
	if len(text) < 19 || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return 0, false
	}
	days, ok := PlainDate(text[:10])
	hour, minute, second := twoDigits(text[11], text[12]), twoDigits(text[14], text[15]), twoDigits(text[17], text[18])
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	micros := days*microsPerDay + int64(hour*3600+minute*60+second)*1e6
	if text = text[19:]; len(text) > 0 && text[0] == '.' {
		fraction, count := leadingDigits(0, text[1:])
		if count == 0 || count > 6 {
			return 0, false
		}
		micros, text = micros+int64(fraction*powersOfTen[6-count]), text[1+count:]
	}
	switch {
	case !zoned:
		return micros, len(text) == 0
	case len(text) == 1:
		return micros, text[0] == 'Z'
	case len(text) == 3:
		minute = 0
	case len(text) == 6 && text[3] == ':':
		minute = twoDigits(text[4], text[5])
	default:
		return 0, false
	}
	hour = twoDigits(text[1], text[2])
	offset := int64(hour*60+minute) * 60e6
	if text[0] == '-' {
		offset = -offset
	}
	return micros - offset, (text[0] == '+' || text[0] == '-') && hour <= 23 && minute <= 59
}

// IsASCII reports whether text has no byte above 0x7F.
func IsASCII(text []byte) bool {
	var seen uint64
	for le := binary.LittleEndian; len(text) >= 32 && seen&highs == 0; text = text[32:] {
		seen |= le.Uint64(text) | le.Uint64(text[8:]) | le.Uint64(text[16:]) | le.Uint64(text[24:])
	}
	for _, b := range text[:min(len(text), 32)] {
		seen |= uint64(b)
	}
	return seen&highs == 0
}
