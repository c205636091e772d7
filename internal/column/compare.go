package column

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"

	"github.com/tarnlake/tarn/internal/schema"
)

// Compare orders two values that are neither NULL nor nested, of one type or of a type and its widening. Strings compare
// by bytes. NaN equals itself and is above every other number, and the two zeros are equal.
func Compare(a *Vector, i int, b *Vector, j int) int {
	switch t := a.Type; {
	case t.IsInteger():
		return cmp.Compare(a.Int(i), b.Int(j))
	case t.IsFloat():
		return cmp.Compare(orderedFloat(a.Float(i)), orderedFloat(b.Float(j)))
	case t.IsInt128():
		return Values[Int128](a)[i].Compare(Values[Int128](b)[j])
	case t.Kind == schema.Bool:
		return cmp.Compare(a.Data[i], b.Data[j])
	default:
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	}
}

// Same reports whether a reader could not tell two values apart: both are NULL, or they compare equal and
// are not the two zeros.
func Same(a *Vector, i int, b *Vector, j int) bool {
	if an, bn := a.IsNull(i), b.IsNull(j); an || bn {
		return an == bn
	}
	if a.Children != nil {
		return sameNested(a, i, b, j)
	}
	if a.Type.IsFloat() && a.Float(i) == 0 && math.Signbit(a.Float(i)) != math.Signbit(b.Float(j)) {
		return false
	}
	return Compare(a, i, b, j) == 0
}

// Compare orders two decimals of one scale, or two UUIDs.
func (x Int128) Compare(y Int128) int {
	return cmp.Or(cmp.Compare(x.Hi, y.Hi), cmp.Compare(x.Lo, y.Lo))
}

// Plus returns the sum of two decimals of one scale.
func (x Int128) Plus(y Int128) Int128 {
	lo, carry := bits.Add64(x.Lo, y.Lo, 0)
	return Int128{Lo: lo, Hi: x.Hi + y.Hi + int64(carry)}
}
