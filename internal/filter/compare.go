package filter

import (
	"cmp"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// operator is a comparison, as the outcomes for which it is TRUE.
type operator uint8

const (
	below operator = 1 << iota
	equal
	above
	anyOrder = below | equal | above
)

// has reports whether the operator is TRUE for a result of -1, 0 or 1.
func (o operator) has(comparison int) bool { return o>>(comparison+1)&1 != 0 }

// mirror returns the operator for swapped operands.
func (o operator) mirror() operator { return o&equal | o&below<<2 | o&above>>2 }

// negateIf returns the operator that is TRUE where o is FALSE, or else o.
func (o operator) negateIf(negated bool) operator {
	if negated {
		return o ^ anyOrder
	}
	return o
}

// category is a set of types whose values can be compared with each other.
type category uint8

const (
	booleans category = iota
	numbers
	texts
	times
	timesOfDay
	uuids
)

func categoryOf(t schema.Type) category {
	switch t.Kind {
	case schema.Bool:
		return booleans
	case schema.String, schema.Binary, schema.JSON:
		return texts
	case schema.Date, schema.Timestamp, schema.TimestampTZ:
		return times
	case schema.Time:
		return timesOfDay
	case schema.UUID:
		return uuids
	default:
		return numbers
	}
}

// columnComparison compares two columns of one category.
type columnComparison struct {
	left, right schema.ColumnID
	operator    operator
}

func (p *columnComparison) reads() (a, b schema.ColumnID) { return p.left, p.right }

func (p *columnComparison) possible(stats statsOf) bool {
	return !allNull(stats, p.left) && !allNull(stats, p.right)
}

func (p *columnComparison) narrow(rows column.Bitmap, vector vectorOf) {
	a, b := vector(p.left).Strings(), vector(p.right).Strings()
	dropNulls(rows, a)
	dropNulls(rows, b)
	compare := comparator(a, b)
	keepRows(rows, func(row int) bool { return p.operator.has(compare(row)) })
}

// comparator returns an exact comparison of two vectors' values in one row.
func comparator(a, b *column.Vector) func(row int) int {
	s, t := a.Type, b.Type
	switch {
	case s.Kind == schema.Date && t.Kind != schema.Date:
		return func(row int) int {
			if x, y := text.Infinite(a, row), text.Infinite(b, row); x != 0 || y != 0 {
				return cmp.Compare(x, y)
			}
			day, rest := floorDivide(b.Int(row), microsPerDay)
			return cmp.Or(cmp.Compare(a.Int(row), day), cmp.Compare(0, rest))
		}
	case s.Kind != schema.Date && t.Kind == schema.Date, s.IsFloat() && t.IsInteger():
		mirrored := comparator(b, a)
		return func(row int) int { return -mirrored(row) }
	case s.IsInteger() && t.IsFloat():
		return func(row int) int {
			// Rounding keeps order, so only a tie needs the exact values.
			if x, y := float64(a.Int(row)), b.Float(row); x < y {
				return -1
			} else if x > y {
				return 1
			}
			return numberAt(a, row).compare(numberAt(b, row))
		}
	case categoryOf(s) == numbers && (s.IsInteger() != t.IsInteger() || s.IsFloat() != t.IsFloat() || s.Scale != t.Scale):
		return func(row int) int { return numberAt(a, row).compare(numberAt(b, row)) }
	default:
		return func(row int) int { return column.Compare(a, row, b, row) }
	}
}

func numberAt(v *column.Vector, row int) number {
	switch {
	case v.Type.IsInteger():
		return number{value: new(big.Rat).SetInt64(v.Int(row))}
	case v.Type.IsFloat():
		return floatNumber(v.Float(row))
	}
	x := column.Values[column.Int128](v)[row]
	unscaled := decimal128.New(x.Hi, x.Lo).BigInt()
	return number{value: new(big.Rat).SetFrac(unscaled, powerOfTen(int(v.Type.Scale)))}
}

const microsPerDay = 86_400_000_000

func floorDivide(x, by int64) (quotient, rest int64) {
	if quotient, rest = x/by, x%by; rest < 0 {
		return quotient - 1, rest + by
	}
	return quotient, rest
}
