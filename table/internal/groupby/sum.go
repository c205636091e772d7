package groupby

import (
	"math"
	"math/big"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
)

// exactSum is a sum of integers or floats with no rounding at all, so that taking a value back undoes adding it.
//
// It is a fixed-point number in base 2³², of only as many digits as its terms have reached. The digits are held
// in 64 bits, so carrying can wait for a billion terms.
type exactSum struct {
	digits []int64 // digit i counts 2^(32·(low+i))
	low    int32
	terms  int32 // since the last carry

	nans, plusInfs, minusInfs int64 // how many terms are NaN, +Inf and -Inf
}

// digitsAt makes room for one more term, and returns the n digits to add it to. The first of them counts 2^(32·at).
func (s *exactSum) digitsAt(at int32, n int) []int64 {
	s.terms++
	if s.terms == 1<<30 {
		s.carry()
	}
	if len(s.digits) == 0 {
		s.low = at
	}
	if at < s.low {
		s.digits, s.low = slices.Insert(s.digits, 0, make([]int64, s.low-at)...), at
	}
	from := int(at - s.low)
	if lacking := from + n - len(s.digits); lacking > 0 {
		s.digits = append(s.digits, make([]int64, lacking)...)
	}
	return s.digits[from : from+n]
}

// Each of the three additions takes a sign of 1 or -1.

func (s *exactSum) addInt(x, sign int64) {
	d := s.digitsAt(0, 2)
	d[0] += sign * int64(uint32(x))
	d[1] += sign * (x >> 32)
}

func (s *exactSum) addDecimal(x column.Int128, sign int64) {
	d := s.digitsAt(0, 4)
	d[0] += sign * int64(uint32(x.Lo))
	d[1] += sign * int64(x.Lo>>32)
	d[2] += sign * int64(uint32(x.Hi))
	d[3] += sign * (x.Hi >> 32)
}

func (s *exactSum) addFloat(x float64, sign int64) {
	switch {
	case x == 0:
	case math.IsNaN(x):
		s.nans += sign
	case math.IsInf(x, 1):
		s.plusInfs += sign
	case math.IsInf(x, -1):
		s.minusInfs += sign
	default:
		fraction, exponent := math.Frexp(x)
		if fraction < 0 {
			fraction, sign = -fraction, -sign
		}
		mantissa, shift := uint64(fraction*(1<<53)), (exponent-53)&31
		d := s.digitsAt(int32(exponent-53)>>5, 3)
		d[0] += sign * int64(uint32(mantissa<<shift))
		d[1] += sign * int64(mantissa<<shift>>32)
		d[2] += sign * int64(mantissa>>(64-shift))
	}
}

// carry gives the sum its one canonical form: digits that fit an int32, with no zero at either end.
func (s *exactSum) carry() {
	var over int64
	for i := 0; i < len(s.digits) || over != 0; i++ {
		if i == len(s.digits) {
			s.digits = append(s.digits, 0)
		}
		d := s.digits[i] + over
		s.digits[i] = int64(int32(d))
		over = (d - s.digits[i]) >> 32
	}
	for len(s.digits) > 0 && s.digits[len(s.digits)-1] == 0 {
		s.digits = s.digits[:len(s.digits)-1]
	}
	for len(s.digits) > 0 && s.digits[0] == 0 {
		s.digits, s.low = s.digits[1:], s.low+1
	}
	s.terms = 0
	if len(s.digits) == 0 {
		s.low = 0
	}
}

// scaled returns the sum of the finite terms as n·2^exponent.
func (s *exactSum) scaled() (n *big.Int, exponent int) {
	n = new(big.Int)
	var digit big.Int
	for _, d := range slices.Backward(s.digits) {
		n.Add(n.Lsh(n, 32), digit.SetInt64(d))
	}
	return n, 32 * int(s.low)
}

// dividedBy returns the float nearest to the sum divided by a positive number.
func (s *exactSum) dividedBy(divisor *big.Int) float64 {
	switch {
	case s.nans > 0 || s.plusInfs > 0 && s.minusInfs > 0:
		return math.NaN()
	case s.plusInfs > 0:
		return math.Inf(1)
	case s.minusInfs > 0:
		return math.Inf(-1)
	}
	n, exponent := s.scaled()
	var dividend, by, quotient big.Float
	dividend.SetMantExp(dividend.SetInt(n), exponent)
	x, _ := quotient.SetPrec(53).Quo(&dividend, by.SetInt(divisor)).Float64()
	return x
}
