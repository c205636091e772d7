package model

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// value is nil for NULL, or a bool, an int64 (for integers, dates and times), a float64, a *big.Int (a
// decimal without its point) or a string (for string, binary and json).
type value any

// row holds values by column id. A column that it lacks is NULL.
type row map[int]value

// valueType is a column's type.
type valueType struct {
	name             string
	precision, scale int
}

func (t valueType) String() string {
	if t.name == "decimal" {
		return fmt.Sprintf("decimal(%d,%d)", t.precision, t.scale)
	}
	return t.name
}

func (t valueType) isFloat() bool { return t.name == "float32" || t.name == "float64" }

// compare orders two values of one column that are not NULL.
func compare(a, b value) int {
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		if b := b.(float64); math.IsNaN(a) || math.IsNaN(b) {
			return cmp.Compare(b, a) // cmp has NaN below everything
		}
		return cmp.Compare(a, b.(float64))
	case *big.Int:
		return a.Cmp(b.(*big.Int))
	default:
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	}
}

// appendValue appends a text that is the same only for values that no reader can tell apart.
func appendValue(dst []byte, v value) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "NULL"...)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case string:
		return strconv.AppendQuote(dst, v)
	default:
		return fmt.Append(dst, v)
	}
}

// text shows some columns of a row.
func (r row) text(columns []column) string {
	var out []byte
	for i, c := range columns {
		if i > 0 {
			out = append(out, ' ')
		}
		out = appendValue(append(append(out, c.name...), '='), r[c.id])
	}
	return string(out)
}

// goValue returns a value that is not NULL as a caller gives it in a key or a parameter.
func (t valueType) goValue(v value) any {
	switch t.name {
	case "decimal":
		return new(big.Rat).SetFrac(v.(*big.Int), powerOfTen(t.scale))
	case "binary":
		return []byte(v.(string))
	case "date":
		return time.Unix(v.(int64)*24*60*60, 0).UTC()
	case "timestamp", "timestamptz":
		return time.UnixMicro(v.(int64)).UTC()
	default:
		return v
	}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
