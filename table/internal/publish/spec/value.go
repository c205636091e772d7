package spec

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// single returns the first value of v, which is not NULL, in Iceberg's single-value encoding. It is never nil.
func single(v *column.Vector) []byte {
	switch width := v.Type.Width(); {
	case width == 0:
		return append([]byte{}, v.Bytes(0)...)
	case v.Type.Kind == schema.Decimal:
		b := page.AppendDecimal(nil, column.Values[column.Int128](v)[0], width)
		for len(b) > 1 && (b[0] == 0 && b[1] < 0x80 || b[0] == 0xff && b[1] >= 0x80) {
			b = b[1:]
		}
		return b
	case v.Type.IsFloat():
		return singleFloat(v.Type, v.Float(0))
	case v.Type.Kind == schema.Bool:
		return []byte{v.Data[0]}
	default:
		return binary.LittleEndian.AppendUint64(nil, uint64(v.Int(0)))[:width]
	}
}

func singleFloat(t schema.Type, x float64) []byte {
	if t.Kind == schema.Float32 {
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(x)))
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(x))
}

// decode returns the value of a bound, or nil if it is none that Iceberg can hold.
func decode(t schema.Type, ordered []byte) *column.Vector {
	v := column.New(t)
	if rest, ok := v.DecodeOrdered(ordered); !ok || len(rest) > 0 {
		return nil
	}
	if t.Width() == 0 && t.Kind != schema.Binary && !utf8.Valid(v.Bytes(0)) {
		return nil
	}
	return v
}

// Metric describes one column of a file.
type Metric struct {
	id           schema.ColumnID
	values       int
	nulls        int
	noNaN        bool   // it is of floats, and known to have no NaN
	lower, upper []byte // nil for no bound
}

// NewMetric describes a column as being of type t, which may be wider than the file's.
func NewMetric(id schema.ColumnID, t schema.Type, s column.Stats) Metric {
	m := Metric{id: id, values: s.Rows, nulls: s.Nulls}
	if s.Nulls == s.Rows {
		m.noNaN = t.IsFloat()
		return m
	}
	lower, upper := decode(t, s.Min), decode(t, s.Max)
	if !t.IsFloat() {
		if lower != nil {
			m.lower = single(lower)
		}
		if upper != nil {
			m.upper = single(upper)
		}
		return m
	}
	// A NaN hides the greatest number, and Iceberg's bounds may not be NaN. They also put -0 below 0.
	if m.noNaN = lower != nil && upper != nil && !math.IsNaN(upper.Float(0)); m.noNaN {
		least := lower.Float(0)
		if least == 0 {
			least = math.Copysign(0, -1)
		}
		m.lower, m.upper = singleFloat(t, least), single(upper)
	}
	return m
}
