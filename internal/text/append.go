package text

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Append appends the canonical text of a row that is not NULL.
func Append(dst []byte, v *column.Vector, row int) []byte {
	switch t := v.Type; t.Kind {
	case schema.Bool:
		return strconv.AppendBool(dst, v.Data[row] != 0)
	case schema.Int32, schema.Int64:
		return strconv.AppendInt(dst, v.Int(row), 10)
	case schema.Float32, schema.Float64:
		return AppendFloat(dst, v.Float(row), 8*t.Width())
	case schema.Decimal:
		return AppendDecimal(dst, column.Values[column.Int128](v)[row], int(t.Scale))
	case schema.List, schema.Struct, schema.Map:
		return appendNested(dst, v, row)
	case schema.Binary:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes(row))
	case schema.Date:
		return AppendDate(dst, v.Int(row))
	case schema.Time:
		return AppendTime(dst, v.Int(row))
	case schema.UUID:
		return AppendUUID(dst, column.Values[column.Int128](v)[row])
	case schema.Timestamp:
		return AppendTimestamp(dst, v.Int(row))
	case schema.TimestampTZ:
		dst = AppendTimestamp(dst, v.Int(row))
		if Infinite(v, row) != 0 {
			return dst
		}
		return append(dst, 'Z')
	default:
		return append(dst, v.Bytes(row)...)
	}
}

// AppendFloat appends the fewest digits that read back as a float of 32 or 64 bits, or NaN, Inf or -Inf.
// As in JavaScript, only very large and very small numbers get an exponent.
func AppendFloat(dst []byte, x float64, bits int) []byte {
	switch size := math.Abs(x); {
	case math.IsInf(x, 1):
		return append(dst, "Inf"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, x, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, x, 'f', -1, bits)
	}
}

// AppendDate appends the date that lies so many days after 1970-01-01. A year outside 0 to 9999 has a sign.
func AppendDate(dst []byte, days int64) []byte {
	if sign := infiniteSign(days, schema.Date); sign != 0 {
		return appendInfinity(dst, sign)
	}
	year, month, day := dateOf(days)
	switch {
	case year < 0:
		dst, year = append(dst, '-'), -year
	case year > 9999:
		dst = append(dst, '+')
	}
	if year > 9999 {
		dst = strconv.AppendInt(dst, int64(year/10000), 10)
	}
	dst = appendTwoDigits(appendTwoDigits(dst, year/100%100), year%100)
	return appendTwoDigits(append(appendTwoDigits(append(dst, '-'), month), '-'), day)
}

// AppendTimestamp appends a time, given in microseconds since 1970, with no zone.
func AppendTimestamp(dst []byte, micros int64) []byte {
	if sign := infiniteSign(micros, schema.Timestamp); sign != 0 {
		return appendInfinity(dst, sign)
	}
	days, rest := micros/microsPerDay, micros%microsPerDay
	if rest < 0 {
		days, rest = days-1, rest+microsPerDay
	}
	return AppendTime(append(AppendDate(dst, days), 'T'), rest)
}

// AppendTime appends a time of day, given in microseconds since midnight.
func AppendTime(dst []byte, micros int64) []byte {
	seconds, fraction := int(micros/1e6), int(micros%1e6)
	dst = appendTwoDigits(dst, seconds/3600)
	dst = appendTwoDigits(append(appendTwoDigits(append(dst, ':'), seconds/60%60), ':'), seconds%60)
	if fraction == 0 {
		return dst
	}
	dst = appendTwoDigits(appendTwoDigits(appendTwoDigits(append(dst, '.'), fraction/10000), fraction/100%100), fraction%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
