package cast

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

func isNumber(t schema.Type) bool { return t.Kind >= schema.Bool && t.Kind <= schema.Decimal }

// convertNumber converts among booleans and numbers. Its results are those of mapRows.
func convertNumber(v *column.Vector, to schema.Type) (*column.Vector, int) {
	whole := wholeNumbers(v)
	switch to.Kind {
	case schema.Bool:
		return mapRows(v, to, func(i int) (bool, bool) { x, ok := whole(i); return x == 1, ok && uint64(x) <= 1 })
	case schema.Int32:
		return mapRows(v, to, func(i int) (int32, bool) { x, ok := whole(i); return int32(x), ok && x == int64(int32(x)) })
	case schema.Int64:
		return mapRows(v, to, whole)
	case schema.Float32:
		return mapRows(v, to, floats[float32](v))
	case schema.Float64:
		return mapRows(v, to, floats[float64](v))
	}
	if v.Type.Kind == schema.Decimal && v.Type.Scale == to.Scale {
		return retyped(v, to), FirstTooLong(v, to.Precision)
	}
	return mapRows(v, to, decimals(v, to))
}

// wholeNumbers returns a function that gives a row of v if it is a whole number within 64 bits.
func wholeNumbers(v *column.Vector) func(row int) (int64, bool) {
	switch v.Type.Kind {
	case schema.Bool:
		return func(i int) (int64, bool) { return int64(v.Data[i]), true }
	case schema.Int32, schema.Int64:
		return func(i int) (int64, bool) { return v.Int(i), true }
	case schema.Decimal:
		return func(i int) (int64, bool) {
			x, ok := rescale(column.Values[column.Int128](v)[i], -int(v.Type.Scale))
			return int64(x.Lo), ok && x.Hi == int64(x.Lo)>>63
		}
	default:
		return func(i int) (int64, bool) {
			x := v.Float(i)
			return int64(x), x == math.Trunc(x) && x >= -(1<<63) && x < 1<<63
		}
	}
}

// floats returns a function that gives a row of v as F. A fraction is rounded; an integer must be exact.
func floats[F float32 | float64](v *column.Vector) func(row int) (F, bool) {
	switch {
	case v.Type.IsFloat():
		return func(i int) (F, bool) {
			x := v.Float(i)
			return F(x), !math.IsInf(float64(F(x)), 0) || math.IsInf(x, 0)
		}
	case v.Type.Kind == schema.Decimal:
		size := 64
		if _, narrow := any(F(0)).(float32); narrow {
			size = 32
		}
		var digits, back []byte
		return func(i int) (F, bool) {
			digits = text.AppendJSON(digits[:0], v, i)
			x, err := strconv.ParseFloat(string(digits), size)
			if v.Type.Scale == 0 {
				back = strconv.AppendFloat(back[:0], x, 'f', 0, 64)
				return F(x), bytes.Equal(back, digits)
			}
			return F(x), err == nil
		}
	default:
		whole := wholeNumbers(v)
		return func(i int) (F, bool) {
			x, _ := whole(i)
			return F(x), F(x) < 1<<63 && int64(F(x)) == x
		}
	}
}

// decimals returns a function that gives a row of v as a decimal. A float counts as its shortest text.
func decimals(v *column.Vector, to schema.Type) func(row int) (column.Int128, bool) {
	whole := wholeNumbers(v)
	return func(i int) (column.Int128, bool) {
		var x column.Int128
		scale := 0
		switch {
		case v.Type.Kind == schema.Decimal:
			x, scale = column.Values[column.Int128](v)[i], int(v.Type.Scale)
		case v.Type.IsFloat():
			if math.IsNaN(v.Float(i)) || math.IsInf(v.Float(i), 0) {
				return x, false
			}
			x, scale = shortest(v.Float(i), 8*v.Type.Width())
		default:
			n, _ := whole(i)
			x = column.Int128{Lo: uint64(n), Hi: n >> 63}
		}
		x, ok := rescale(x, int(to.Scale)-scale)
		return x, ok && magnitudeBelow(x, powerOfTen(to.Precision))
	}
}

// shortest returns the decimal of fewest digits that reads back as x, a finite float of the given bits.
func shortest(x float64, size int) (unscaled column.Int128, scale int) {
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], math.Abs(x), 'e', -1, size), []byte("e"))
	power, _ := strconv.Atoi(string(exponent))
	for _, c := range mantissa {
		if c != '.' {
			unscaled.Lo, scale = unscaled.Lo*10+uint64(c-'0'), scale+1
		}
	}
	if x < 0 {
		unscaled = text.Negate(unscaled)
	}
	return unscaled, scale - 1 - power
}

// rescale multiplies x by ten to the given power, if the result is whole and within 128 bits.
func rescale(x column.Int128, power int) (column.Int128, bool) {
	const step = 19 // the largest power of ten within 64 bits
	negative := x.Hi < 0
	if negative {
		x = text.Negate(x)
	}
	hi, lo := uint64(x.Hi), x.Lo
	for ; power > 0; power -= min(power, step) {
		factor := powerOfTen(uint8(min(power, step))).Lo
		over, upper := bits.Mul64(hi, factor)
		hi, lo = bits.Mul64(lo, factor)
		var carry uint64
		if hi, carry = bits.Add64(hi, upper, 0); over|carry|hi>>63 != 0 {
			return x, false
		}
	}
	for ; power < 0; power += min(-power, step) {
		divisor := powerOfTen(uint8(min(-power, step))).Lo
		var rest uint64
		lo, rest = bits.Div64(hi%divisor, lo, divisor)
		hi /= divisor
		if rest != 0 {
			return x, false
		}
	}
	x = (column.Int128{Lo: lo, Hi: int64(hi)})
	if negative {
		x = text.Negate(x)
	}
	return x, true
}

func powerOfTen(n uint8) column.Int128 {
	x := decimal128.GetScaleMultiplier(int(n))
	return column.Int128{Lo: x.LowBits(), Hi: x.HighBits()}
}

func magnitudeBelow(x, bound column.Int128) bool {
	if x.Hi < 0 {
		x = text.Negate(x)
	}
	return uint64(x.Hi) < uint64(bound.Hi) || x.Hi == bound.Hi && x.Lo < bound.Lo
}

// FirstTooLong returns the first decimal of v that has more digits than precision, or -1.
func FirstTooLong(v *column.Vector, precision uint8) int {
	bound := powerOfTen(precision)
	for i, x := range column.Values[column.Int128](v) {
		if !magnitudeBelow(x, bound) && !v.IsNull(i) {
			return i
		}
	}
	return -1
}

// AppendScaled appends, as a JSON number, unscaled divided by ten to the power of scale.
func AppendScaled(dst []byte, unscaled *big.Int, scale int) []byte {
	const maxZeros = 100 // the scale comes from a file, and must not decide how much memory is used
	if scale < -maxZeros || scale > maxZeros {
		return strconv.AppendInt(append(unscaled.Append(dst, 10), 'e'), -int64(scale), 10)
	}
	digits := unscaled.Append(nil, 10)
	if unscaled.Sign() < 0 {
		dst, digits = append(dst, '-'), digits[1:]
	}
	if scale <= 0 && unscaled.Sign() == 0 {
		return append(dst, '0')
	}
	if scale <= 0 {
		return append(append(dst, digits...), bytes.Repeat([]byte("0"), -scale)...)
	}
	digits = append(bytes.Repeat([]byte("0"), max(0, scale+1-len(digits))), digits...)
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

// Unscaled reads a big-endian integer in two's complement, the form of a decimal in Parquet and in Kafka Connect.
func Unscaled(b []byte) *big.Int {
	x := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] >= 0x80 {
		x.Sub(x, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return x
}
