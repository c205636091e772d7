package filter

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// number is an exact number, an infinity or NaN.
type number struct {
	value  *big.Rat // nil if not finite
	rank   int      // the rank of what is not finite: -1 for -Inf, 1 for +Inf, 2 for NaN
	digits int      // how many significant digits it was written with
}

func floatNumber(x float64) number {
	switch {
	case math.IsNaN(x):
		return number{rank: 2}
	case math.IsInf(x, 0):
		return number{rank: cmp.Compare(x, 0)}
	}
	return number{value: new(big.Rat).SetFloat64(x)}
}

// parseNumber reads a decimal number with an optional sign and exponent, NaN, Inf or Infinity.
func parseNumber(text string) (number, bool) {
	// No column tells numbers apart past these bounds, which keep the arithmetic small.
	const mostDigits, widestExponent = 1100, 400

	unsigned, negative := strings.CutPrefix(strings.ToLower(text), "-")
	if !negative {
		unsigned = strings.TrimPrefix(unsigned, "+")
	}
	switch {
	case unsigned == "nan":
		return floatNumber(math.NaN()), true
	case (unsigned == "inf" || unsigned == "infinity") && negative:
		return floatNumber(math.Inf(-1)), true
	case unsigned == "inf" || unsigned == "infinity":
		return floatNumber(math.Inf(1)), true
	}
	mantissa, power, scaled := strings.Cut(unsigned, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.ParseInt(power, 10, 32) // saturates
	if scaled && len(power) > 1 && (power[0] == '+' || power[0] == '-') {
		power = power[1:]
	}
	if !allDigits(whole+fraction) || scaled && !allDigits(power) {
		return number{}, false
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	magnitude := min(max(int(exponent)+len(digits)-len(fraction), -widestExponent), widestExponent)
	if digits = strings.TrimRight(digits, "0"); len(digits) > mostDigits {
		digits = digits[:mostDigits] + "1"
	}
	unscaled, _ := new(big.Int).SetString("0"+digits, 10)
	if negative {
		unscaled.Neg(unscaled)
	}
	shift := magnitude - len(digits)
	unscaled.Mul(unscaled, powerOfTen(max(shift, 0)))
	return number{value: new(big.Rat).SetFrac(unscaled, powerOfTen(max(-shift, 0))), digits: len(digits)}, true
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func (n number) compare(m number) int {
	if n.value == nil || m.value == nil {
		return cmp.Compare(n.rank, m.rank)
	}
	return n.value.Cmp(m.value)
}

// numberSpan places a number, given as text, among the values of a numeric type.
func numberSpan(t schema.Type, text string) (span, bool) {
	if t.IsInteger() {
		if x, err := strconv.ParseInt(text, 10, 64); err == nil {
			return integerSpan(x, true), true
		}
	}
	n, ok := parseNumber(text)
	switch {
	case !ok:
		return span{}, false
	case t.IsFloat():
		return n.floatSpan(t), true
	default:
		return n.scaledSpan(t), true
	}
}

// integerSpan places a value that is floor, or if not exact lies between floor and the next integer.
func integerSpan(floor int64, exact bool) span {
	return floorSpan(schema.Of(schema.Int64), wordKey(column.OrderedInt(floor)), exact)
}

func floorSpan(t schema.Type, floor string, exact bool) span {
	s := spanOf(t, floor)
	if !exact {
		s.from = s.to
	}
	return s
}

// scaledSpan places n among integers or decimals.
func (n number) scaledSpan(t schema.Type) span {
	if n.rank < 0 {
		return span{bottom, bottom}
	} else if n.rank > 0 {
		return span{top, top}
	}
	size := max(t.Width(), 8)
	floor := new(big.Int).Mul(n.value.Num(), powerOfTen(int(t.Scale)))
	floor, rest := floor.DivMod(floor, n.value.Denom(), new(big.Int))
	floor.Add(floor, new(big.Int).Lsh(big.NewInt(1), uint(8*size-1)))
	switch {
	case floor.Sign() < 0:
		return span{bottom, bottom}
	case floor.BitLen() > 8*size:
		return span{top, top}
	}
	return floorSpan(t, string(floor.FillBytes(make([]byte, size))), rest.Sign() == 0)
}

// floatSpan places n among floats. Few decimals are floats exactly, so n also equals the nearest float if it
// is a way to write that float: 0.1 is one, but 16777217 is no way to write the float32 16777216.
func (n number) floatSpan(t schema.Type) span {
	nearest := math.NaN()
	switch {
	case n.value != nil && t.Kind == schema.Float32:
		narrow, _ := n.value.Float32()
		nearest = float64(narrow)
	case n.value != nil:
		nearest, _ = n.value.Float64()
	case n.rank < 2:
		nearest = math.Inf(n.rank)
	}
	s := spanOf(t, wordKey(floatWord(nearest)))
	switch order := n.compare(floatNumber(nearest)); {
	case order == 0 || n.isSpellingOf(nearest, n.digits-1, 64) || n.isSpellingOf(nearest, -1, 64) || n.isSpellingOf(nearest, -1, 8*t.Width()):
		return s
	case order < 0:
		return span{s.from, s.from}
	default:
		return span{s.to, s.to}
	}
}

// isSpellingOf reports whether n is what strconv prints for x.
func (n number) isSpellingOf(x float64, precision, bits int) bool {
	printed, _ := parseNumber(strconv.FormatFloat(x, 'e', precision, bits))
	return n.compare(printed) == 0
}
