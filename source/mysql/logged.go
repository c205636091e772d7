package mysql

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tarnlake/tarn/source/internal/vector"
)

// loggedColumn says how a column's values are laid out in the log.
type loggedColumn struct {
	typ      byte
	size     int // of each value, unless prefix gives it
	prefix   int // the size of the length that is before each value
	unsigned bool
	// precision is that of a decimal, and scale the digits after the point of that or of a time.
	precision, scale int
	isBinary         bool
	padTo            int      // the length of a BINARY, which the log gives without its trailing zeros
	charset          *charset // nil for UTF-8
	labels           [][]byte // in UTF-8
}

// take returns the bytes of a value, which are never nil.
func (c *loggedColumn) take(r *reader) []byte {
	if c.prefix > 0 {
		return r.bytes(int(r.little(c.prefix)))
	}
	return r.bytes(c.size)
}

// addLogged adds a value of the log, which is nil for NULL.
func (e *encoder) addLogged(ctx context.Context, v *vector.Vector, c *loggedColumn, value []byte) (err error) {
	if value == nil {
		v.Null()
		return nil
	}
	switch r := (reader{rest: value}); c.typ {
	case protocol.MYSQL_TYPE_TINY, protocol.MYSQL_TYPE_SHORT, protocol.MYSQL_TYPE_INT24, protocol.MYSQL_TYPE_LONG, protocol.MYSQL_TYPE_LONGLONG:
		e.addInteger(v, &r, c.size, c.unsigned)
	case protocol.MYSQL_TYPE_YEAR:
		year := r.little(1)
		e.addUnsigned(v, year+1900*min(year, 1))
	case protocol.MYSQL_TYPE_BIT:
		e.addUnsigned(v, r.big(c.size))
	case protocol.MYSQL_TYPE_FLOAT:
		e.addFloat(v, float64(math.Float32frombits(uint32(r.little(4)))), 32)
	case protocol.MYSQL_TYPE_DOUBLE:
		e.addFloat(v, math.Float64frombits(r.little(8)), 64)
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		e.text = appendDecimal(e.text[:0], value, c.precision, c.scale)
		addDecimal(v, e.text)
	case protocol.MYSQL_TYPE_DATE:
		x := int(r.little(3))
		return e.addMoment(v, moment{year: x >> 9, month: x >> 5 & 15, day: x & 31}, false, 0)
	case protocol.MYSQL_TYPE_DATETIME2:
		return e.addMoment(v, unpackMoment(r.big(5)&(1<<39-1), microseconds(r.rest)), true, c.scale)
	case protocol.MYSQL_TYPE_TIMESTAMP2:
		var m moment
		if seconds := int64(r.big(4)); seconds != 0 && v.Kind == arrow.TIMESTAMP {
			v.Int64(seconds*1e6 + int64(microseconds(r.rest)))
			break
		} else if seconds != 0 {
			t := time.Unix(seconds, 0).UTC()
			year, month, day := t.Date()
			m = moment{year, int(month), day, clock{t.Hour(), t.Minute(), t.Second(), microseconds(r.rest)}}
		}
		return e.addMoment(v, m, true, c.scale)
	case protocol.MYSQL_TYPE_TIME2:
		// The whole value, with its fraction, is one number with an offset.
		x, fraction := int64(r.big(c.size))-1<<(8*c.size-1), c.size-3
		magnitude := uint64(max(x, -x))
		e.addTime(v, x < 0, unpackClock(magnitude>>(8*fraction), int(magnitude&(1<<(8*fraction)-1))*powersOfTen[6-2*fraction]), c.scale)
	case protocol.MYSQL_TYPE_ENUM:
		if n := int(r.little(c.size)); n > 0 && n <= len(c.labels) {
			v.Bytes(c.labels[n-1])
		} else {
			v.Bytes(nil) // what the server keeps in place of a wrong label
		}
	case protocol.MYSQL_TYPE_SET:
		text := e.text[:0]
		for members := r.little(c.size) & (1<<len(c.labels) - 1); members != 0; members &= members - 1 {
			if len(text) > 0 {
				text = append(text, ',')
			}
			text = append(text, c.labels[bits.TrailingZeros64(members)]...)
		}
		e.addText(v, text)
	case protocol.MYSQL_TYPE_VECTOR:
		e.addVector(v, value)
	case protocol.MYSQL_TYPE_JSON:
		if e.text = e.text[:0]; len(value) > 0 {
			e.text, err = appendJSON(e.text, value[0], value[1:], 0)
		}
		addJSON(v, e.text)
	default:
		switch {
		case len(value) < c.padTo:
			e.addBinary(v, append(value, make([]byte, c.padTo-len(value))...)) // it has no room to grow into the next value
		case c.isBinary:
			e.addBinary(v, value)
		case c.charset == nil:
			v.Bytes(value)
		default:
			e.text, err = c.charset.appendUTF8(ctx, e.text[:0], value)
			v.Bytes(e.text)
		}
	}
	return err
}

// microseconds reads the fraction of a second, which has a byte for every two digits.
func microseconds(fraction []byte) int {
	r := reader{rest: fraction}
	return int(r.big(len(fraction))) * powersOfTen[6-2*len(fraction)]
}

func unpackClock(x uint64, micro int) clock {
	return clock{int(x >> 12), int(x >> 6 & 63), int(x & 63), micro}
}

func unpackMoment(x uint64, micro int) moment {
	months := int(x >> 22)
	return moment{months / 13, months % 13, int(x >> 17 & 31), unpackClock(x&(1<<17-1), micro)}
}

// digitBytes has the bytes that a group of so many digits of a decimal takes.
var digitBytes = [...]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalSize(precision, scale int) int {
	whole := precision - scale
	return whole/9*4 + digitBytes[whole%9] + scale/9*4 + digitBytes[scale%9]
}

// appendDecimal appends the text of a decimal. It is stored in groups of nine digits, counted from the point. Its first bit is set,
// and then all are flipped if it is negative.
func appendDecimal(text, value []byte, precision, scale int) []byte {
	r, flip := reader{rest: value}, uint64(0)
	if value[0]&0x80 == 0 {
		text, flip = append(text, '-'), math.MaxUint64
	}
	group := func(digits int) int {
		size, first := digitBytes[digits], len(r.rest) == len(value)
		x := (r.big(size) ^ flip) & (1<<(8*size) - 1)
		if first {
			x ^= 0x80 << (8 * (size - 1))
		}
		return int(x)
	}
	start := len(text)
	for left := precision - scale; left > 0; {
		digits := (left-1)%9 + 1
		if x := group(digits); len(text) > start {
			text = appendPadded(text, x, digits)
		} else if x != 0 {
			text = appendPadded(text, x, 1)
		}
		left -= digits
	}
	if len(text) == start {
		text = append(text, '0')
	}
	if scale > 0 {
		text = append(text, '.')
	}
	for left := scale; left > 0; left -= 9 {
		text = appendPadded(text, group(min(left, 9)), min(left, 9))
	}
	return text
}

// unknownType is the error for a column whose values cannot even be skipped.
func unknownType(typ byte) error {
	return fmt.Errorf("the log has a column of the server's type %d, which tarn does not understand", typ)
}
