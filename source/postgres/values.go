package postgres

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/source/internal/vector"
)

// decoder reads values from their text, as the server writes it under sessionSettings. The copy and the log both send text, since
// only that is known for every type.
type decoder struct{ binary, element []byte }

// add adds a value to a vector. Nil is NULL.
func (d *decoder) add(v *vector.Vector, text []byte) error {
	if text == nil {
		v.Null()
		return nil
	}
	ok := true
	switch v.Kind {
	case arrow.STRING:
		v.Bytes(text)
	case arrow.INT32:
		var n int64
		n, ok = integer(text)
		ok = ok && int64(int32(n)) == n
		v.Int32(int32(n))
	case arrow.INT64:
		var n int64
		n, ok = integer(text)
		v.Int64(n)
	case arrow.BOOL:
		ok = string(text) == "t" || string(text) == "f"
		v.Bool(string(text) == "t")
	case arrow.FLOAT32:
		x, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 32)
		ok = err == nil
		v.Float32(float32(x))
	case arrow.FLOAT64:
		x, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 64)
		ok = err == nil
		v.Float64(x)
	case arrow.DECIMAL128:
		var x decimal128.Num
		x, ok = decimal(text, int(v.Scale))
		v.Decimal(x)
	case arrow.DATE32:
		var days int32
		days, ok = date(text)
		v.Int32(days)
	case arrow.TIMESTAMP:
		var micros int64
		micros, ok = timestamp(text)
		v.Int64(micros)
	case arrow.TIME64:
		var micros int64
		micros, ok = clock(text)
		v.Int64(micros)
	case arrow.BINARY:
		value, err := d.bytea(text)
		ok = err == nil
		v.Bytes(value)
	case arrow.FIXED_SIZE_BINARY:
		var id [16]byte
		id, ok = uuid(text)
		v.Bytes(id[:])
	case arrow.LIST:
		defer v.EndList()
		return d.elements(text, func(element []byte) error { return d.add(v.Element, element) })
	default:
		ok = false
	}
	if !ok {
		return fmt.Errorf("its type in the lake cannot hold %.60q", text)
	}
	return nil
}

// digits reads up to 19 digits.
func digits(text []byte) (n uint64, ok bool) {
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + uint64(c)
	}
	return n, len(text) > 0 && len(text) <= 19
}

func integer(text []byte) (int64, bool) {
	if len(text) > 0 && text[0] == '-' {
		n, ok := digits(text[1:])
		return -int64(n), ok && n <= 1<<63
	}
	n, ok := digits(text)
	return int64(n), ok && n <= math.MaxInt64
}

// decimal reads a number that has exactly scale digits after its point. The lake checks its precision.
func decimal(text []byte, scale int) (x decimal128.Num, _ bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	point := len(text) - scale - 1
	if len(text) == 0 || len(text) > 40 || scale > 0 && (point < 1 || text[point] != '.') {
		return x, false
	}
	var low, pending uint64
	for i, c := range text {
		if scale > 0 && i == point {
			continue
		}
		if c -= '0'; c > 9 {
			return x, false
		}
		if pending == 18 {
			x, low, pending = x.Mul(decimal128.GetScaleMultiplier(18)).Add(decimal128.FromU64(low)), 0, 0
		}
		low, pending = low*10+uint64(c), pending+1
	}
	if x.Sign() != 0 {
		x = x.Mul(decimal128.GetScaleMultiplier(int(pending)))
	}
	if x = x.Add(decimal128.FromU64(low)); negative {
		x = x.Negate()
	}
	return x, true
}

// infinity returns the sign of an infinite date or time, or 0. Tarn stores the largest count and its negative.
func infinity(text []byte) int64 {
	switch string(text) {
	case "infinity":
		return 1
	case "-infinity":
		return -1
	}
	return 0
}

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1e6
)

// day reads 2024-03-01, whose year may be longer, as days since 1970.
func day(text []byte, beforeChrist bool) (int64, bool) {
	n := len(text)
	if n < 10 || text[n-6] != '-' || text[n-3] != '-' {
		return 0, false
	}
	y, yearOK := digits(text[:n-6])
	m, monthOK := digits(text[n-5 : n-3])
	d, dayOK := digits(text[n-2:])
	year := int(y)
	if beforeChrist {
		year = 1 - year
	}
	return time.Date(year, time.Month(m), int(d), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay, yearOK && monthOK && dayOK
}

func date(text []byte) (int32, bool) {
	if sign := infinity(text); sign != 0 {
		return int32(sign * math.MaxInt32), true
	}
	days, ok := day(bytes.CutSuffix(text, []byte(" BC")))
	return int32(days), ok && int64(int32(days)) == days
}

// clock reads 12:34:56, with up to six more digits, as microseconds.
func clock(text []byte) (int64, bool) {
	if len(text) < 8 || len(text) > 15 || text[2] != ':' || text[5] != ':' {
		return 0, false
	}
	h, hourOK := digits(text[:2])
	m, minuteOK := digits(text[3:5])
	s, secondOK := digits(text[6:8])
	fraction, fractionOK := uint64(0), true
	if len(text) > 8 {
		fraction, fractionOK = digits(text[9:])
		for range 15 - len(text) {
			fraction *= 10
		}
	}
	return int64((h*3600+m*60+s)*1e6 + fraction), hourOK && minuteOK && secondOK && fractionOK
}

func timestamp(text []byte) (int64, bool) {
	if sign := infinity(text); sign != 0 {
		return sign * math.MaxInt64, true
	}
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	space := bytes.IndexByte(text, ' ')
	if space < 0 {
		return 0, false
	}
	days, dayOK := day(text[:space], beforeChrist)
	micros, clockOK := clock(bytes.TrimSuffix(text[space+1:], []byte("+00")))
	return days*microsPerDay + micros, dayOK && clockOK && days < math.MaxInt64/int64(microsPerDay)
}

// bytea returns bytes that are valid until its next call.
func (d *decoder) bytea(text []byte) (_ []byte, err error) {
	text, ok := bytes.CutPrefix(text, []byte(`\x`))
	if !ok {
		return nil, hex.ErrLength
	}
	d.binary, err = hex.AppendDecode(d.binary[:0], text)
	return d.binary, err
}

func uuid(text []byte) (id [16]byte, ok bool) {
	if len(text) != 36 {
		return id, false
	}
	var plain [32]byte
	_, err := hex.Decode(id[:], append(append(append(append(append(plain[:0], text[:8]...), text[9:13]...), text[14:18]...), text[19:23]...), text[24:]...))
	return id, err == nil
}

// elements calls use with each element of an array such as {1,NULL,"a \"b\""}, which is valid during the call.
func (d *decoder) elements(array []byte, use func([]byte) error) error {
	if len(array) < 2 || array[0] != '{' || array[1] == '{' || array[len(array)-1] != '}' {
		return fmt.Errorf("a list has one dimension and begins at 1, unlike %.60q", array)
	}
	for rest := array[1 : len(array)-1]; len(rest) > 0; {
		var element []byte
		if rest[0] != '"' {
			if element, rest, _ = bytes.Cut(rest, []byte(",")); string(element) == "NULL" {
				element = nil
			}
		} else {
			i := 1
			for element = append(d.element[:0], 0)[:0]; i < len(rest) && rest[i] != '"'; i++ {
				if rest[i] == '\\' && i+1 < len(rest) {
					i++
				}
				element = append(element, rest[i])
			}
			if i == len(rest) {
				return errors.New("an array's text is cut short")
			}
			d.element, rest = element, rest[min(i+2, len(rest)):]
		}
		if err := use(element); err != nil {
			return err
		}
	}
	return nil
}
