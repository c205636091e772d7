package icebergmeta

import (
	"fmt"
	"math"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func ordered[T column.Fixed](kind schema.Kind, value T) []byte {
	v := column.New(schema.Of(kind))
	column.Append(v, value)
	return column.AppendOrdered(nil, v, 0)
}

func TestBoundsAreInTheEncodingOfTheNewestType(t *testing.T) {
	decimal := func(x int64) []byte { return ordered(schema.Decimal, column.Int128{Lo: uint64(x), Hi: x >> 63}) }
	text := func(s string) []byte { return column.AppendOrderedBytes(nil, []byte(s)) }
	show := func(bounds []metric[[]byte]) string {
		if len(bounds) == 0 {
			return "none"
		}
		return fmt.Sprintf("%x", bounds[0].Value)
	}
	for _, c := range []struct {
		as           schema.Kind
		least, most  []byte
		lower, upper string
	}{
		{schema.Int32, ordered(schema.Int32, int32(-2)), ordered(schema.Int32, int32(1)), "feffffff", "01000000"},
		{schema.Int64, ordered(schema.Int32, int32(-2)), ordered(schema.Int32, int32(1)), "feffffffffffffff", "0100000000000000"},
		{schema.Float64, ordered(schema.Float32, float32(-2)), ordered(schema.Float32, float32(1)), "00000000000000c0", "000000000000f03f"},
		{schema.Float32, ordered(schema.Float32, float32(0)), ordered(schema.Float32, float32(0)), "00000080", "00000000"},
		{schema.Float64, ordered(schema.Float64, 1.0), ordered(schema.Float64, math.NaN()), "none", "none"},
		{schema.Decimal, decimal(-128), decimal(127), "80", "7f"},
		{schema.Decimal, decimal(-129), decimal(128), "ff7f", "0080"},
		{schema.Decimal, decimal(-1), decimal(0), "ff", "00"},
		{schema.Bool, ordered(schema.Bool, false), ordered(schema.Bool, true), "00", "01"},
		{schema.String, text(""), nil, "", "none"},
		{schema.String, text("a\x00"), text("\xff"), "6100", "none"},
		{schema.Binary, text("a\x00"), text("\xff"), "6100", "ff"},
	} {
		var m Metrics
		m.Add(1, schema.Of(c.as), column.Stats{Rows: 2, Min: c.least, Max: c.most})
		if lower, upper := show(m.Lower), show(m.Upper); lower != c.lower || upper != c.upper {
			t.Errorf("%x and %x as kind %d gave %s and %s, not %s and %s", c.least, c.most, c.as, lower, upper, c.lower, c.upper)
		}
	}
}
