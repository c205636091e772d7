package value

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// Decode reads a value of the type, which is NULL if src is nil. It returns nil, a bool, an int64, a float64, a []byte, a []any
// of those for an array, or else a string that DuckDB and tarn read as the type. It shares no memory with src.
func (t *Type) Decode(src []byte, inBinary bool) (any, error) {
	switch {
	case src == nil:
		return nil, nil
	case !inBinary:
		return t.parse(string(src))
	case t.Name == "":
		return nil, sqlstate.NotSupported.Errorf("the server lacks the type of OID %d; send its value as text", t.OID)
	case t.Element != nil:
		return t.decodeArray(src)
	case t.Category == "S", t.Category == "Z", t == JSON:
		return t.parse(string(src))
	case t.Size > 0 && len(src) != int(t.Size):
		return nil, t.errBinary()
	}
	switch t {
	case Bool:
		return src[0] != 0, nil
	case int2:
		return int64(int16(be.Uint16(src))), nil
	case Int4:
		return int64(int32(be.Uint32(src))), nil
	case OID:
		return int64(be.Uint32(src)), nil
	case Int8:
		return int64(be.Uint64(src)), nil
	case Float4:
		return float64(math.Float32frombits(be.Uint32(src))), nil
	case Float8:
		return math.Float64frombits(be.Uint64(src)), nil
	case Bytea:
		return bytes.Clone(src), nil
	}
	text, ok := t.textOfBinary(src)
	if !ok {
		return nil, t.errBinary()
	}
	return t.parse(text)
}

func (t *Type) errBinary() error {
	return sqlstate.BadBinary.Errorf("the bytes are no value of the type %s", t.Spelling)
}

func (t *Type) textOfBinary(src []byte) (string, bool) {
	switch t {
	case Numeric:
		return decimalText(src)
	case UUID:
		return uuid.UUID(src).String(), true
	case jsonb:
		return strings.CutPrefix(string(src), "\x01")
	case Date:
		days, ok := since1970(int64(int32(be.Uint32(src))), days2000, math.MaxInt32)
		return string(appendDate(nil, int32(days))), ok
	}
	micros := int64(be.Uint64(src))
	switch t {
	case Time:
		return string(appendClock(nil, micros)), 0 <= micros && micros <= microsPerDay
	case interval:
		return fmt.Sprintf("%d months %d days %d microseconds", int32(be.Uint32(src[12:])), int32(be.Uint32(src[8:])), micros), true
	}
	micros, ok := since1970(micros, days2000*microsPerDay, math.MaxInt64)
	return string(appendTimestamp(nil, micros, t == TimestampTZ)), ok
}

func (t *Type) parse(text string) (value any, err error) {
	if !utf8.ValidString(text) {
		return nil, sqlstate.BadEncoding.Errorf("%.40q is not UTF-8", text)
	}
	ok := true
	switch t {
	case Bool:
		value, ok = dialect.ParseBool(text)
	case int2, Int4, Int8:
		value, err = strconv.ParseInt(strings.TrimSpace(text), 10, 8*int(t.Size))
	case OID:
		value, err = strconv.ParseInt(strings.TrimSpace(text), 10, 33)
	case Float4, Float8:
		value, err = strconv.ParseFloat(strings.TrimSpace(text), 8*int(t.Size))
	case Numeric:
		return parseNumeric(text)
	case Bytea:
		value, err = parseBytes(text)
	case JSON, jsonb:
		value, ok = text, json.Valid([]byte(text))
	case Date, Time, Timestamp, TimestampTZ:
		value = plainTime(t, text)
	default:
		if value = text; t.Element != nil {
			return t.parseArray(text)
		}
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return nil, sqlstate.OutOfRange.Errorf("%.40q is out of range for the type %s", text, t.Spelling)
	case err != nil || !ok:
		return nil, t.errText(text)
	}
	return value, nil
}

func (t *Type) errText(text string) error {
	return sqlstate.BadText.Errorf("%.40q is no value of the type %s", text, t.Spelling)
}

// parseNumeric gives NaN and the infinities, which no decimal holds, as floats.
func parseNumeric(text string) (any, error) {
	d, ok := parseDecimal(text)
	if !ok {
		if x, err := strconv.ParseFloat(text, 64); err == nil && (math.IsNaN(x) || math.IsInf(x, 0)) {
			return x, nil
		}
		return nil, Numeric.errText(text)
	}
	if len(d.whole)+len(d.fraction) > mostDigits {
		d.fraction = strings.TrimRight(d.fraction, "0")
	}
	if len(d.whole)+len(d.fraction) > mostDigits {
		return nil, sqlstate.OutOfRange.Errorf("%.60q has more than the %d digits of a decimal", text, mostDigits)
	}
	return string(d.appendText(nil)), nil
}

// parseBytes reads a bytea in hexadecimal, or in the older form, where a backslash comes before another or three octal digits.
func parseBytes(text string) ([]byte, error) {
	out := make([]byte, 0, len(text)/2)
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		return hex.AppendDecode(out, []byte(digits))
	}
	for {
		plain, rest, escaped := strings.Cut(text, `\`)
		if out = append(out, plain...); !escaped {
			return out, nil
		}
		if strings.HasPrefix(rest, `\`) {
			out, text = append(out, '\\'), rest[1:]
			continue
		}
		c, err := strconv.ParseUint(rest[:min(3, len(rest))], 8, 8)
		if err != nil || len(rest) < 3 {
			return nil, strconv.ErrSyntax
		}
		out, text = append(out, byte(c)), rest[3:]
	}
}

// Cast returns DuckDB's name for the type of a value that Decode gave, or nothing for a string, whose type follows its place.
// That of a numeric has room for all its digits.
func (t *Type) Cast(value any) string {
	element, dimensions := t, 0
	if t.Element != nil {
		element, dimensions = t.Element, 1
	}
	name, whole, fraction := element.cast, 0, 0
	var measure func(value any, depth int)
	measure = func(value any, depth int) {
		switch x := value.(type) {
		case []any:
			dimensions = max(dimensions, depth+1)
			for _, inner := range x {
				measure(inner, depth+1)
			}
		case float64:
			if element == Numeric {
				name = "DOUBLE"
			}
		case string:
			if element == Numeric {
				d, _ := parseDecimal(x)
				whole, fraction = max(whole, len(d.whole)), max(fraction, len(d.fraction))
			}
		}
	}
	measure(value, 0)
	if name == "DECIMAL" {
		name = fmt.Sprintf("DECIMAL(%d,%d)", min(max(whole, 1)+fraction, mostDigits), fraction)
	} else if name == "" && dimensions > 0 {
		name = "VARCHAR"
	}
	return name + strings.Repeat("[]", dimensions)
}

// Literal returns SQL for a value that Decode gave, without its cast.
func Literal(value any) string {
	switch x := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return "from_hex('" + hex.EncodeToString(x) + "')"
	case []any:
		items := make([]string, len(x))
		for i, element := range x {
			items[i] = Literal(element)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return dialect.QuoteString(fmt.Sprint(value))
}
