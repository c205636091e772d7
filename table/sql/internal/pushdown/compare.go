package pushdown

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/schema"
)

// operator is the set of outcomes that a comparison accepts. Both engines order all values, NaN above the rest.
type operator uint8

const (
	less operator = 1 << iota
	equal
	greater
)

var operators = map[string]operator{
	"COMPARE_EQUAL": equal, "COMPARE_NOTEQUAL": less | greater, "COMPARE_LESSTHAN": less, "COMPARE_GREATERTHAN": greater,
	"COMPARE_LESSTHANOREQUALTO": less | equal, "COMPARE_GREATERTHANOREQUALTO": greater | equal,
}

var symbols = [...]string{less: "<", equal: "=", greater: ">", less | equal: "<=", greater | equal: ">=", less | greater: "<>"}

func (op operator) negated() operator { return op ^ (less | equal | greater) }

func (op operator) mirrored() operator { return op&equal | op&less<<2 | op&greater>>2 }

func compare(c Column, op operator, constant any) Filter {
	if c.Type.IsFloat() {
		return compareRoughly(c, op, constant)
	}
	if value := exactly(c.Type, constant); value != nil {
		return test(c, symbols[op]+" ?", value)
	}
	return Filter{}
}

// compareRoughly leaves a margin, because DuckDB rounds a number to one of the two float types, and tarn does not.
func compareRoughly(c Column, op operator, constant any) (f Filter) {
	x := math.NaN()
	switch constant := constant.(type) {
	case int64:
		x = float64(constant)
	case decimal:
		x, _ = strconv.ParseFloat(string(constant), 64)
	case float64:
		x = constant
	}
	switch margin := math.Abs(x)*1e-5 + 1e-30; {
	case !(math.Abs(x) < 1e30), op == less|greater:
	case op == equal:
		f = test(c, "BETWEEN ? AND ?", x-margin, x+margin)
	case op&less != 0:
		f = test(c, "<= ?", x+margin)
	default:
		f = test(c, ">= ?", x-margin)
	}
	f.Exact = false
	return f
}

// exactly returns a constant as a parameter for tarn, if DuckDB compares it with a column of type t without rounding
// either. Otherwise it returns nil. A string is cast to the column's type: to DuckDB, '1.4' equals the integer 1.
func exactly(t schema.Type, constant any) any {
	text, isText := constant.(string)
	switch t.Kind {
	case schema.Bool:
		return only[bool](constant)
	case schema.Int32, schema.Int64:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if d, ok := constant.(decimal); ok {
			return d.within(18, 18)
		}
		return only[int64](constant)
	case schema.Decimal:
		if n, ok := constant.(int64); ok {
			text = strconv.FormatInt(n, 10)
		} else if d, ok := constant.(decimal); ok {
			text = string(d)
		}
		return decimal(text).within(int(t.Precision-t.Scale), int(t.Scale))
	case schema.String:
		return only[string](constant)
	case schema.Binary:
		if isText {
			return blob(text)
		}
		return only[[]byte](constant)
	case schema.Date, schema.Timestamp, schema.TimestampTZ:
		if isText {
			constant = moment(text, t.Kind)
		}
		if at, ok := constant.(time.Time); ok && at.Year() >= 1 && at.Year() <= 9999 {
			return at
		}
	}
	return nil
}

func only[T any](constant any) any {
	if _, ok := constant.(T); ok {
		return constant
	}
	return nil
}

// within returns a plain number that has at most so many digits before and after its point, or else nil.
func (d decimal) within(whole, fraction int) any {
	before, after, _ := strings.Cut(strings.TrimPrefix(string(d), "-"), ".")
	if strings.Trim(before+after, "0123456789") != "" || len(strings.TrimLeft(before, "0")) > whole || len(after) > fraction {
		return nil
	}
	if r, ok := new(big.Rat).SetString(string(d)); ok {
		return r
	}
	return nil
}
