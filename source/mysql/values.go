package mysql

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/source/internal/vector"
)

const binaryCollation = 63

// encoder adds values to vectors. A copy and the log both go through it, so a value is the same either way. A vector is of its
// column's own type, or takes the value's text.
type encoder struct{ text []byte }

func (e *encoder) addText(v *vector.Vector, text []byte) {
	e.text = text
	v.Bytes(text)
}

func (e *encoder) addInteger(v *vector.Vector, r *reader, size int, unsigned bool) {
	if unsigned {
		e.addUnsigned(v, r.little(size))
		return
	}
	switch x := r.signed(size); v.Kind {
	case arrow.INT32:
		v.Int32(int32(x))
	case arrow.INT64:
		v.Int64(x)
	default:
		e.addText(v, strconv.AppendInt(e.text[:0], x, 10))
	}
}

func (e *encoder) addUnsigned(v *vector.Vector, x uint64) {
	switch v.Kind {
	case arrow.BOOL:
		v.Bool(x != 0)
	case arrow.INT32:
		v.Int32(int32(x))
	case arrow.INT64:
		v.Int64(int64(x))
	case arrow.DECIMAL128:
		v.Decimal(decimal128.FromU64(x))
	default:
		e.addText(v, strconv.AppendUint(e.text[:0], x, 10))
	}
}

func (e *encoder) addFloat(v *vector.Vector, x float64, size int) {
	switch v.Kind {
	case arrow.FLOAT32:
		v.Float32(float32(x))
	case arrow.FLOAT64:
		v.Float64(x)
	default:
		e.addText(v, strconv.AppendFloat(e.text[:0], x, 'g', -1, size))
	}
}

// addDecimal takes digits, of which as many follow the point as the scale says.
func addDecimal(v *vector.Vector, text []byte) {
	if v.Kind == arrow.STRING {
		for len(text) > 1 && text[0] == '0' && text[1] != '.' { // of ZEROFILL
			text = text[1:]
		}
		v.Bytes(text)
		return
	}
	var high, low uint64
	for _, c := range text {
		if c >= '0' {
			var over, carry uint64
			over, low = bits.Mul64(low, 10)
			low, carry = bits.Add64(low, uint64(c-'0'), 0)
			high = 10*high + over + carry
		}
	}
	x := decimal128.New(int64(high), low)
	if bytes.HasPrefix(text, []byte("-")) {
		x = x.Negate()
	}
	v.Decimal(x)
}

func (e *encoder) addBinary(v *vector.Vector, x []byte) {
	if v.Kind == arrow.BINARY {
		v.Bytes(x)
	} else {
		e.addText(v, hex.AppendEncode(append(e.text[:0], "0x"...), x))
	}
}

// addJSON takes the empty value that a column may be left with as null, as the server does.
func addJSON(v *vector.Vector, text []byte) {
	if len(text) == 0 {
		text = []byte("null")
	}
	v.Bytes(text)
}

func (e *encoder) addVector(v *vector.Vector, x []byte) {
	if v.Kind != arrow.LIST {
		e.addBinary(v, x)
		return
	}
	for r := (reader{rest: x}); len(r.rest) > 0; {
		v.Element.Float32(math.Float32frombits(uint32(r.little(4))))
	}
	v.EndList()
}

// clock is a time of day, or a span of up to 838 hours.
type clock struct{ hour, minute, second, micro int }

// moment is a date with a time. The server may have any of its parts zero, and a day that its month lacks.
type moment struct {
	year, month, day int
	clock
}

// appendPadded appends a number with at least so many digits.
func appendPadded(text []byte, x, digits int) []byte {
	for ; digits > 1 && x < powersOfTen[digits-1]; digits-- {
		text = append(text, '0')
	}
	return strconv.AppendInt(text, int64(x), 10)
}

var powersOfTen = [...]int{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

func (c clock) appendTo(text []byte, digits int) []byte {
	text = appendPadded(text, c.hour, 2)
	text = appendPadded(append(text, ':'), c.minute, 2)
	text = appendPadded(append(text, ':'), c.second, 2)
	if digits = min(digits, 6); digits > 0 {
		text = appendPadded(append(text, '.'), c.micro/powersOfTen[6-digits], digits)
	}
	return text
}

func (m moment) appendTo(text []byte, hasClock bool, digits int) []byte {
	text = appendPadded(text, m.year, 4)
	text = appendPadded(append(text, '-'), m.month, 2)
	text = appendPadded(append(text, '-'), m.day, 2)
	if hasClock {
		text = m.clock.appendTo(append(text, ' '), digits)
	}
	return text
}

func (e *encoder) addTime(v *vector.Vector, negative bool, c clock, digits int) {
	text := e.text[:0]
	if negative {
		text = append(text, '-')
	}
	e.addText(v, c.appendTo(text, digits))
}

// addMoment adds NULL for a date with a zero month or day, and returns errZeroDate.
func (e *encoder) addMoment(v *vector.Vector, m moment, hasClock bool, digits int) error {
	if v.Kind == arrow.STRING {
		e.addText(v, m.appendTo(e.text[:0], hasClock, digits))
		return nil
	} else if m.month == 0 || m.day == 0 {
		v.Null()
		return errZeroDate
	}
	t := time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second, 1000*m.micro, time.UTC)
	switch {
	case m.day > 28 && t.Day() != m.day:
		return fmt.Errorf("%s is not in the calendar", m.appendTo(nil, false, 0))
	case v.Kind == arrow.DATE32:
		v.Int32(int32(t.Unix() / (24 * 60 * 60)))
	default:
		v.Int64(t.UnixMicro())
	}
	return nil
}
