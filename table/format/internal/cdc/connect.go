package cdc

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// encoding is how Kafka Connect's JSON spells a value that is not simply itself.
type encoding uint8

const (
	asItself    encoding = iota
	asBytes              // in base64
	asBits               // little-endian bytes
	asDecimal            // the big-endian bytes of the unscaled value
	asDate               // days since 1970
	asTimestamp          // units since 1970
	asClock              // units since midnight
)

// connectType is a field's type, in the schema that comes with a message.
type connectType struct {
	encoding encoding
	kind     schema.Kind
	unit     arrow.TimeUnit
	scale    int
	digits   int // of a decimal; 0 if unknown
}

// connectTypes is keyed by a field's logical name, or failing that its type.
var connectTypes = map[string]connectType{
	"boolean": {kind: schema.Bool}, "string": {kind: schema.String}, "bytes": {encoding: asBytes, kind: schema.Binary},
	"int8": {kind: schema.Int32}, "int16": {kind: schema.Int32}, "int32": {kind: schema.Int32}, "int64": {kind: schema.Int64},
	"float": {kind: schema.Float32}, "float32": {kind: schema.Float32}, "double": {kind: schema.Float64}, "float64": {kind: schema.Float64},
	"array": {kind: schema.JSON}, "map": {kind: schema.JSON}, "struct": {kind: schema.JSON},

	"org.apache.kafka.connect.data.Decimal":   {encoding: asDecimal, kind: schema.Decimal},
	"org.apache.kafka.connect.data.Date":      {encoding: asDate, kind: schema.Date},
	"org.apache.kafka.connect.data.Time":      {encoding: asClock, kind: schema.String, unit: arrow.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Millisecond},
	"io.debezium.data.VariableScaleDecimal":   {encoding: asDecimal, kind: schema.String},
	"io.debezium.data.Bits":                   {encoding: asBits, kind: schema.Binary},
	"io.debezium.data.Json":                   {kind: schema.JSON},
	"io.debezium.time.Date":                   {encoding: asDate, kind: schema.Date},
	"io.debezium.time.Time":                   {encoding: asClock, kind: schema.String, unit: arrow.Millisecond},
	"io.debezium.time.MicroTime":              {encoding: asClock, kind: schema.String, unit: arrow.Microsecond},
	"io.debezium.time.NanoTime":               {encoding: asClock, kind: schema.String, unit: arrow.Nanosecond},
	"io.debezium.time.Timestamp":              {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Millisecond},
	"io.debezium.time.MicroTimestamp":         {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Microsecond},
	"io.debezium.time.NanoTimestamp":          {encoding: asTimestamp, kind: schema.Timestamp, unit: arrow.Nanosecond},
	"io.debezium.time.IsoDate":                {kind: schema.Date},
	"io.debezium.time.IsoTimestamp":           {kind: schema.Timestamp},
	"io.debezium.time.ZonedTimestamp":         {kind: schema.TimestampTZ},
}

// connectSchema is the types of a row's fields. Messages repeat it, so it is read only when it changes.
type connectSchema struct {
	raw    []byte
	fields map[string]connectType
}

func (s *connectSchema) update(described jsonscan.Value) {
	if bytes.Equal(described.Raw, s.raw) {
		return
	}
	s.raw, s.fields = append(s.raw[:0], described.Raw...), map[string]connectType{}
	for image := range member(described, "fields").Elements() {
		if !oneOf(content(member(image, "field")), "before after") {
			continue
		}
		for f := range member(image, "fields").Elements() {
			t, known := connectTypes[string(content(member(f, "name")))]
			if !known {
				t, known = connectTypes[string(content(member(f, "type")))]
			}
			parameters := member(f, "parameters")
			t.scale, _ = strconv.Atoi(string(content(member(parameters, "scale"))))
			t.digits, _ = strconv.Atoi(string(content(member(parameters, "connect.decimal.precision"))))
			if known {
				s.fields[string(content(member(f, "field")))] = t
			}
		}
	}
}

func (d *debezium) declared(field string) (schema.Type, bool) {
	t, known := d.schema.fields[field]
	if t.kind != schema.Decimal {
		return schema.Of(t.kind), known
	}
	if decimal, err := schema.DecimalOf(cmp.Or(t.digits, schema.MaxPrecision), t.scale); err == nil {
		return decimal, true
	}
	return schema.Of(schema.String), true
}

func (d *debezium) appendValue(dst *column.Vector, f *field, v jsonscan.Value) (err error) {
	t, known := d.schema.fields[f.name]
	if !known {
		if t, err = f.guess(dst.Type, v); err != nil {
			return err
		}
	}
	isInteger := dst.Type.Kind == schema.Int32 || dst.Type.Kind == schema.Int64
	switch {
	case t.encoding == asDecimal && v.Kind == jsonscan.Object:
		if t.scale, err = strconv.Atoi(string(content(member(v, "scale")))); err != nil {
			return fmt.Errorf("the decimal %s has no scale", text.Quote(v.Raw))
		}
		return t.appendEncoded(dst, f, member(v, "value"))
	case t.encoding >= asBytes && t.encoding <= asDecimal && v.Kind == jsonscan.String:
		return t.appendEncoded(dst, f, v)
	case t.encoding >= asDate && v.Kind == jsonscan.Number && !isInteger:
		return t.appendCount(dst, f, v)
	case dst.Type.Kind == schema.TimestampTZ && infinities[string(content(v))] != 0:
		return appendInfinity(dst, f, infinities[string(content(v))])
	case v.Kind == jsonscan.String && (dst.Type.Kind == schema.Date || t.kind == schema.Timestamp && dst.Type.Kind == schema.Timestamp):
		if local, ok := bytes.CutSuffix(content(v), []byte("Z")); ok { // IsoDate and IsoTimestamp end so, but have no zone
			return f.parser.Parse(dst, local)
		}
		return f.appendPlain(dst, v)
	default:
		return f.appendEmbedded(dst, v)
	}
}

// appendEncoded appends a value that came as base64.
func (t connectType) appendEncoded(dst *column.Vector, f *field, v jsonscan.Value) error {
	const longestNumber = 64 << 10 // bytes; PostgreSQL's longest numeric needs fewer
	decoded, err := base64.StdEncoding.AppendDecode(nil, content(v))
	switch {
	case err != nil || v.Kind != jsonscan.String:
		return fmt.Errorf("%s is not base64, as Debezium sends bytes and decimals", text.Quote(content(v)))
	case t.encoding == asBytes || t.encoding == asBits && dst.Type.Kind == schema.Binary:
		return f.appendBytes(dst, decoded)
	case len(decoded) > longestNumber || len(decoded) == 0 && t.encoding == asDecimal:
		return fmt.Errorf("%d bytes are not a number", len(decoded))
	case t.encoding == asBits:
		slices.Reverse(decoded)
		return f.appendText(dst, new(big.Int).SetBytes(decoded).Append(f.scratch, 10))
	default:
		return f.appendText(dst, cast.AppendScaled(f.scratch, cast.Unscaled(decoded), t.scale))
	}
}

// appendCount appends a date or time that came as a number.
func (t connectType) appendCount(dst *column.Vector, f *field, v jsonscan.Value) error {
	n, err := strconv.ParseInt(string(v.Raw), 10, 64)
	factor := max(1, int64(t.unit.Multiplier()/time.Microsecond))
	switch {
	case t.encoding == asTimestamp && isInfinite(n):
		return appendInfinity(dst, f, n)
	case err != nil || t.encoding == asDate && n != int64(int32(n)) || t.encoding == asTimestamp && n*factor/factor != n:
		return fmt.Errorf("%s is out of range for a date or time", text.Quote(v.Raw))
	case t.encoding == asDate:
		return f.appendText(dst, text.AppendDate(f.scratch, n))
	case t.encoding == asClock:
		return f.appendText(dst, cast.AppendClock(f.scratch, n, t.unit))
	case t.unit == arrow.Nanosecond:
		return f.appendText(dst, time.Unix(0, n).UTC().AppendFormat(f.scratch, "2006-01-02T15:04:05.999999999"))
	default:
		return f.appendText(dst, text.AppendTimestamp(f.scratch, n*factor))
	}
}

// appendInfinity gives a timestamp column the count itself, which no time zone may move.
func appendInfinity(dst *column.Vector, f *field, count int64) error {
	if dst.Type.Kind != schema.Timestamp && dst.Type.Kind != schema.TimestampTZ {
		return f.appendText(dst, text.AppendTimestamp(f.scratch, count))
	}
	dst.AppendInt(count)
	return nil
}
