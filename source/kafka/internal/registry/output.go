package registry

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The bounds of one message's JSON. A few bytes of Avro can stand for any number of nulls.
const (
	mostBytes = 256 << 20
	mostDepth = 500
)

// output is the JSON of a message, as it is written. It keeps the first error.
type output struct {
	json []byte
	err  error
}

func (o *output) fail(format string, args ...any) {
	if o.err == nil {
		o.err = fmt.Errorf(format, args...)
	}
}

// fieldError is an error in the value of a field.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %.255q: %v", e.path, e.err) }

// blame puts a field's name before the path of the error.
func (o *output) blame(field string) {
	if inner, ok := errors.AsType[*fieldError](o.err); ok {
		inner.path = field + "." + inner.path
	} else {
		o.err = &fieldError{field, o.err}
	}
}

func (o *output) raw(text string) { o.json = append(o.json, text...) }
func (o *output) int(n int64)     { o.json = strconv.AppendInt(o.json, n, 10) }

// close ends an object or an array, each of whose parts was followed by a comma.
func (o *output) close(bracket byte) {
	if last := len(o.json) - 1; o.json[last] == ',' {
		o.json = o.json[:last]
	}
	o.json = append(o.json, bracket)
}

func (o *output) string(text []byte) {
	if !utf8.Valid(text) {
		o.fail("the string %.40q is not UTF-8", text)
	}
	out := append(o.json, '"')
	for _, c := range text {
		switch {
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		default:
			out = append(out, c)
		}
	}
	o.json = append(out, '"')
}

func (o *output) bytes(raw []byte) {
	o.json = append(base64.StdEncoding.AppendEncode(append(o.json, '"'), raw), '"')
}

func (o *output) float(x float64, bits int) {
	switch {
	case math.IsNaN(x):
		o.raw(`"NaN"`)
	case math.IsInf(x, 1):
		o.raw(`"Infinity"`)
	case math.IsInf(x, -1):
		o.raw(`"-Infinity"`)
	case x != 0 && (math.Abs(x) < 1e-6 || math.Abs(x) >= 1e21):
		o.json = strconv.AppendFloat(o.json, x, 'e', -1, bits)
	default:
		o.json = strconv.AppendFloat(o.json, x, 'f', -1, bits)
	}
}

// decimal writes a number whose unscaled value is in two's complement, with its highest byte first.
func (o *output) decimal(unscaled []byte, scale int64) {
	const longest = 64 << 10
	if len(unscaled) > longest || scale > longest || scale < -longest {
		o.fail("a decimal of %d bytes with a scale of %d is too long", len(unscaled), scale)
		return
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n)
		o.raw("-")
	}
	digits, places := n.String(), int(scale)
	switch {
	case places > 0:
		digits = strings.Repeat("0", max(places+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-places] + "." + digits[len(digits)-places:]
	case n.Sign() != 0:
		digits += strings.Repeat("0", -places)
	}
	o.raw(digits)
}

// The layouts of dates and times.
const (
	dateLayout    = time.DateOnly
	clockLayout   = "15:04:05.999999999"
	localLayout   = dateLayout + "T" + clockLayout
	instantLayout = time.RFC3339Nano
)

func (o *output) time(t time.Time, layout string) {
	t = t.UTC()
	o.raw(`"`)
	if t.Year() > 9999 {
		o.raw("+")
	}
	o.json = append(t.AppendFormat(o.json, layout), '"')
}

// clock writes a time of day, which is a count of some unit since midnight.
func (o *output) clock(count int64, unit time.Duration) {
	switch day := int64(24 * time.Hour / unit); {
	case count < 0 || count > day:
		o.fail("%d is out of range for a time of day", count)
	case count == day:
		o.raw(`"24:00:00"`)
	default:
		o.time(time.Unix(0, count*int64(unit)), clockLayout)
	}
}
