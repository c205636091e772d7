package text

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// plain reads text by the fast path of its type.
func plain(text []byte, t schema.Type) (v *column.Vector, ok bool) {
	v = column.New(t)
	var n int64
	switch t.Kind {
	case schema.Float32:
		x, ok := PlainFloat[float32](text, '.')
		column.Append(v, x)
		return v, ok
	case schema.Float64:
		x, ok := PlainFloat[float64](text, '.')
		column.Append(v, x)
		return v, ok
	case schema.Decimal:
		x, ok := PlainDecimal(text, '.', t)
		column.Append(v, x)
		return v, ok
	case schema.Int64:
		n, ok = PlainInt(text)
	case schema.Date:
		n, ok = PlainDate(text)
	case schema.Timestamp, schema.TimestampTZ:
		n, ok = PlainTimestamp(text, t.Kind == schema.TimestampTZ)
	}
	if ok {
		v.AppendInt(n)
	}
	return v, ok
}

// FuzzParse holds that a fast path agrees with Parse, and that whatever is read reads back from its own text.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-9223372036854775808", "9223372036854775807", "0.1", "16777217.0000001", "-0", "1,234.5", "(1 234,5)", "1e400", "NaN",
		"9999999.99", "2024-02-29", "31 Jan 24", "2024-03-01 10:00:00.5", "0000-01-01T23:59:59.999999-02:30", "1/31/2024 2:05 PM", "AAH/", `{"a": 1}`, "yes",
		"2:05:00.5 pm", "24:00", "{0190A6F3-7c1e-7abc-8def-0123456789ab}"} {
		f.Add([]byte(seed))
	}
	types := []schema.Type{{Kind: schema.Decimal, Precision: 9, Scale: 2}, {Kind: schema.Decimal, Precision: 38, Scale: 20}}
	for _, kind := range []schema.Kind{schema.Bool, schema.Int32, schema.Int64, schema.Float32, schema.Float64, schema.String, schema.Binary,
		schema.Date, schema.Timestamp, schema.TimestampTZ, schema.JSON, schema.Time, schema.UUID} {
		types = append(types, schema.Of(kind))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		text = append(bytes.Clone(text), "12345678"...)[:len(text)] // which must not be taken for a part of it
		for _, typ := range types {
			v, back := column.New(typ), column.New(typ)
			err := Parse(v, text, Options{RuledOut: Comma})
			if fast, ok := plain(text, typ); ok && (err != nil || !bytes.Equal(fast.Data, v.Data)) {
				t.Fatalf("%q as %s: the fast path gives %s; %v", text, typ, Append(nil, fast, 0), err)
			}
			if err != nil && (!errors.Is(err, fault.ErrInvalid) || v.Len != 0) {
				t.Fatalf("%q as %s leaves %d values with %v", text, typ, v.Len, err)
			}
			if err != nil || v.IsNull(0) {
				continue
			}
			if err := Parse(back, Append(nil, v, 0), Options{}); err != nil || !bytes.Equal(back.Data, v.Data) {
				t.Fatalf("%q as %s is written %q, which does not read back: %v", text, typ, Append(nil, v, 0), err)
			}
		}
	})
}

func TestPlainFloatsRoundAsStrconvDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		digits := strconv.FormatUint(r.Uint64N(1e19)>>r.IntN(60), 10)
		point := 1 + r.IntN(len(digits))
		text := digits[:point] + "." + digits[point:]
		wide, _ := strconv.ParseFloat(text, 64)
		narrow, _ := strconv.ParseFloat(text, 32)
		x, ok := PlainFloat[float64]([]byte(text), '.')
		if y, _ := PlainFloat[float32]([]byte(text), '.'); ok && (x != wide || y != float32(narrow)) {
			t.Fatalf("%s is read as %v and %v", text, x, y)
		}
	}
}

func TestTheCalendarIsThatOfPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		micros := r.Int64N(math.MaxInt64)>>(6+r.IntN(20)) - 1e15
		want := time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.999999")
		if back, _ := PlainTimestamp([]byte(want), false); string(AppendTimestamp(nil, micros)) != want || back != micros {
			t.Fatalf("%d is written as %s, and %s read as %d", micros, AppendTimestamp(nil, micros), want, back)
		}
	}
}

func TestAnEraIsNotTheNameOfAZone(t *testing.T) {
	v := column.New(schema.Of(schema.TimestampTZ))
	if err := Parse(v, []byte("0044-03-15 12:00:00+00 GMT"), Options{}); err != nil {
		t.Fatal(err)
	}
	for _, era := range []string{"BC", "BCE", "(BC)"} {
		if err := Parse(v, []byte("0044-03-15 12:00:00+00 "+era), Options{}); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("a time with the era %s is read as %s: %v", era, Append(nil, v, v.Len-1), err)
		}
	}
}
