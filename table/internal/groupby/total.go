package groupby

import (
	"math"
	"math/big"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
)

// total is a sum of integers or floats with no rounding at all, so that taking a value back undoes adding it.
//
// It is a fixed-point number in base 2³², of only as many digits as its terms have reached. The digits are held
// in 64 bits, so carrying can wait for a billion terms.
type total struct {
	digits []int64 // digit i counts 2^(32·(low+i))
	low    int32
	terms  int32 // since the last carry

	nans, highs, lows int64 // how many terms are NaN, +Inf and -Inf
}

// window returns n digits for one more term to be added to, the first of which counts 2^(32·at).
func (t *total) window(at int32, n int) []int64 {
	if t.terms++; t.terms == 1<<30 {
		t.carry()
	}
	if len(t.digits) == 0 {
		t.low = at
	}
	if at < t.low {
		t.digits, t.low = slices.Insert(t.digits, 0, make([]int64, t.low-at)...), at
	}
	from := int(at - t.low)
	if lacking := from + n - len(t.digits); lacking > 0 {
		t.digits = append(t.digits, make([]int64, lacking)...)
	}
	return t.digits[from : from+n]
}

// Each of the three additions takes a sign of 1 or -1.

func (t *total) addInt(x, sign int64) {
	d := t.window(0, 2)
	d[0] += sign * int64(uint32(x))
	d[1] += sign * (x >> 32)
}

func (t *total) addDecimal(x column.Int128, sign int64) {
	d := t.window(0, 4)
	d[0] += sign * int64(uint32(x.Lo))
	d[1] += sign * int64(x.Lo>>32)
	d[2] += sign * int64(uint32(x.Hi))
	d[3] += sign * (x.Hi >> 32)
}

func (t *total) addFloat(x float64, sign int64) {
	switch {
	case x == 0:
	case math.IsNaN(x):
		t.nans += sign
	case math.IsInf(x, 1):
		t.highs += sign
	case math.IsInf(x, -1):
		t.lows += sign
	default:
		fraction, exponent := math.Frexp(x)
		if fraction < 0 {
			fraction, sign = -fraction, -sign
		}
		mantissa, shift := uint64(fraction*(1<<53)), (exponent-53)&31
		d := t.window(int32(exponent-53)>>5, 3)
		d[0] += sign * int64(uint32(mantissa<<shift))
		d[1] += sign * int64(mantissa<<shift>>32)
		d[2] += sign * int64(mantissa>>(64-shift))
	}
}

// carry gives the total its one canonical form: digits that fit an int32, with no zero at either end.
func (t *total) carry() {
	var over int64
	for i := 0; i < len(t.digits) || over != 0; i++ {
		if i == len(t.digits) {
			t.digits = append(t.digits, 0)
		}
		d := t.digits[i] + over
		t.digits[i] = int64(int32(d))
		over = (d - t.digits[i]) >> 32
	}
	for len(t.digits) > 0 && t.digits[len(t.digits)-1] == 0 {
		t.digits = t.digits[:len(t.digits)-1]
	}
	for len(t.digits) > 0 && t.digits[0] == 0 {
		t.digits, t.low = t.digits[1:], t.low+1
	}
	if t.terms = 0; len(t.digits) == 0 {
		t.low = 0
	}
}

// scaled returns the total of the finite terms as n·2^exponent.
func (t *total) scaled() (n *big.Int, exponent int) {
	n = new(big.Int)
	var digit big.Int
	for _, d := range slices.Backward(t.digits) {
		n.Add(n.Lsh(n, 32), digit.SetInt64(d))
	}
	return n, 32 * int(t.low)
}

// over returns the float nearest to the total divided by a positive number.
func (t *total) over(divisor *big.Int) float64 {
	switch {
	case t.nans > 0 || t.highs > 0 && t.lows > 0:
		return math.NaN()
	case t.highs > 0:
		return math.Inf(1)
	case t.lows > 0:
		return math.Inf(-1)
	}
	n, exponent := t.scaled()
	var dividend, by, quotient big.Float
	dividend.SetMantExp(dividend.SetInt(n), exponent)
	x, _ := quotient.SetPrec(53).Quo(&dividend, by.SetInt(divisor)).Float64()
	return x
}
