package infer

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// numbers summarises values that were read as numbers.
type numbers struct {
	traits
	whole    int    // the most digits before the point
	fraction int    // the most after it, without the zeros at their end
	scale    uint64 // bit n is set if some value has n digits after it, or bit 63 if that is unknown or too many
}

// traits is a set of properties, each true of at least one of the numbers.
type traits uint8

const (
	unreadable traits = 1 << iota // not a number under the decimal mark being tried
	code                          // such as 00501 or +4930123, which would lose its zeros or sign as a number
	fractional                    // written with a point or an exponent, or not finite
	beyondInt32
	beyondInt64
	lossyFloat32 // a float32 would give other digits back
	lossyFloat64
)

// noScale is the bit of numbers.scale for a number that no decimal type holds as written.
const noScale = 1 << 63

func (n *numbers) merge(m numbers) {
	n.traits, n.whole, n.scale = n.traits|m.traits, max(n.whole, m.whole), n.scale|m.scale
	n.fraction = max(n.fraction, m.fraction)
}

// Every number of up to so many digits roundTrips in a float.
const (
	float32Digits = 6
	float64Digits = 15
)

// describe summarises one number, as text.Parser.Number spells it. It sets lossyFloat32, which is costly, only if checkFloat32.
func describe(number []byte, checkFloat32 bool) numbers {
	d := text.DigitsOf(number)
	n := numbers{whole: max(0, d.Count()+d.Exponent), fraction: max(0, -d.Exponent), scale: 1}
	point := bytes.IndexByte(number, '.')
	switch {
	case bytes.IndexByte(number, 'e') >= 0:
		n.traits, n.scale = fractional, noScale
	case point >= 0:
		n.traits, n.scale = fractional, 1<<min(len(number)-point-1, 63)
	case d.Negative && d.Count() == 0:
		n.traits = fractional
	}
	if digits := bytes.TrimPrefix(number, []byte("-")); len(digits) > 1 && digits[0] == '0' && digits[1]-'0' <= 9 {
		n.traits |= code
	}
	if n.whole > 9 {
		whole, _, _ := bytes.Cut(number, []byte("."))
		if x, ok := text.PlainInt(whole); !ok && string(whole) != "-9223372036854775808" {
			n.traits |= beyondInt32 | beyondInt64
		} else if x != int64(int32(x)) {
			n.traits |= beyondInt32
		}
	}
	if (d.Count() > float64Digits || max(d.Exponent, -d.Exponent) > 290) && !roundTrips(number, d, 64) {
		n.traits |= lossyFloat64
	}
	if checkFloat32 && (d.Count() > float32Digits || max(d.Exponent, -d.Exponent) > 30) && !roundTrips(number, d, 32) {
		n.traits |= lossyFloat32
	}
	return n
}

// describePlain is a fast describe for most of what is written as [-]digits[.digits] and has few digits.
func describePlain(value []byte) (numbers, bool) {
	digits := bytes.TrimPrefix(value, []byte("-"))
	point := len(digits)
	for i, c := range digits {
		if c == '.' && point == len(digits) {
			point = i
		} else if c-'0' > 9 {
			return numbers{}, false
		}
	}
	n := numbers{whole: point, scale: 1}
	switch {
	case point == 0 || point == len(digits)-1 || len(digits) > float64Digits || digits[0] == '0' && (point > 1 || len(digits) < len(value)):
		return n, false
	case digits[0] == '0':
		n.whole = 0
	case point > 9:
		if x, _ := text.PlainInt(value[:len(value)-len(digits)+point]); x != int64(int32(x)) {
			n.traits = beyondInt32
		}
	}
	if point < len(digits) {
		n.traits, n.scale = n.traits|fractional, 1<<(len(digits)-point-1)
		n.fraction = len(bytes.TrimRight(digits[point+1:], "0"))
	}
	return n, true
}

// roundTrips reports whether the nearest float of so many bits gives d back: as its shortest text or, for a fraction,
// when it is written to as many digits, which is how C programs print floats.
func roundTrips(number []byte, d text.Digits, bits int) bool {
	x, err := strconv.ParseFloat(string(number), bits)
	if err != nil || math.IsInf(x, 0) {
		return false
	}
	gives := func(precision int) bool {
		var buffer [40]byte
		back := text.DigitsOf(strconv.AppendFloat(buffer[:0], x, 'e', precision, bits))
		return back.Exponent == d.Exponent && back.Whole+back.Fraction == d.Whole+d.Fraction
	}
	const maxPrinted = 19 // as by NumPy's savetxt
	return gives(-1) || d.Exponent < 0 && d.Count() <= maxPrinted && (d.Count() <= 17 || bytes.IndexByte(number, 'e') >= 0) && gives(d.Count()-1)
}

// best returns the type that holds the numbers as they are written.
func (n numbers) best() schema.Type {
	switch {
	case n.traits&(unreadable|code) != 0:
	case n.traits&(fractional|beyondInt64) == 0:
		return schema.Of(schema.Int64)
	case n.traits&(fractional|lossyFloat64) == fractional:
		return schema.Of(schema.Float64)
	default:
		for scale := 0; n.whole+scale <= schema.MaxPrecision; scale++ {
			if n.scale == 1<<scale {
				return schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision, Scale: uint8(scale)}
			}
		}
	}
	return schema.Of(schema.String)
}

// widen returns t, or the type that it widens to if the numbers need that.
func (n numbers) widen(t schema.Type) schema.Type {
	switch {
	case t.Kind == schema.Int32 && n.traits&beyondInt32 != 0:
		return schema.Of(schema.Int64)
	case t.Kind == schema.Float32 && n.traits&lossyFloat32 != 0:
		return schema.Of(schema.Float64)
	case t.Kind == schema.Decimal:
		t.Precision = max(t.Precision, uint8(min(n.whole+int(t.Scale), schema.MaxPrecision)))
	}
	return t
}

// convert returns t, or the type that a column of whole numbers or decimals must be converted to for the numbers.
func (n numbers) convert(t schema.Type) schema.Type {
	isWhole := t.Kind == schema.Int32 || t.Kind == schema.Int64
	switch {
	case n.traits&unreadable != 0, n.fraction <= int(t.Scale) && (!isWhole || n.traits&beyondInt64 == 0):
	case isWhole && n.traits&(fractional|lossyFloat64) == fractional:
		return schema.Of(schema.Float64)
	case n.whole+n.fraction <= schema.MaxPrecision:
		t, _ = t.EvolvedFor(schema.Type{Kind: schema.Decimal, Precision: uint8(n.whole + n.fraction), Scale: uint8(n.fraction)})
	}
	return t
}
