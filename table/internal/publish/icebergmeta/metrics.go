package icebergmeta

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// singleValue returns the first value of v, which is not NULL, in Iceberg's single-value encoding. It is never nil.
func singleValue(v *column.Vector) []byte {
	switch width := v.Type.Width(); {
	case width == 0:
		return append([]byte{}, v.Bytes(0)...)
	case v.Type.Kind == schema.Decimal:
		b := page.AppendDecimal(nil, column.Values[column.Int128](v)[0], width)
		for len(b) > 1 && (b[0] == 0 && b[1] < 0x80 || b[0] == 0xff && b[1] >= 0x80) {
			b = b[1:]
		}
		return b
	case v.Type.Kind == schema.UUID:
		return column.AppendOrdered(nil, v, 0)
	case v.Type.Kind == schema.Float32:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v.Float(0))))
	case v.Type.Kind == schema.Float64:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v.Float(0)))
	case v.Type.Kind == schema.Bool:
		return []byte{v.Data[0]}
	default:
		return binary.LittleEndian.AppendUint64(nil, uint64(v.Int(0)))[:width]
	}
}

// decodeBound returns the value of a bound, or nil if it is none that Iceberg can hold.
func decodeBound(t schema.Type, ordered []byte) *column.Vector {
	v := column.New(t)
	if rest, ok := v.DecodeOrdered(ordered); !ok || len(rest) > 0 {
		return nil
	}
	if t.Width() == 0 && t.Kind != schema.Binary && !utf8.Valid(v.Bytes(0)) {
		return nil
	}
	return v
}

// Metrics are the statistics of a file's columns. Each list has an item for the columns of which it is known.
type Metrics struct {
	Values []metric[int]    `avro:"value_counts"`
	Nulls  []metric[int]    `avro:"null_value_counts"`
	NaNs   []metric[int]    `avro:"nan_value_counts"`
	Lower  []metric[[]byte] `avro:"lower_bounds"`
	Upper  []metric[[]byte] `avro:"upper_bounds"`
}

type metric[T any] struct {
	Column schema.ColumnID `avro:"key"`
	Value  T               `avro:"value"`
}

// Add describes a column as being of type t, which may be wider than the file's.
func (m *Metrics) Add(id schema.ColumnID, t schema.Type, s column.Stats) {
	m.Values, m.Nulls = append(m.Values, metric[int]{id, s.Rows}), append(m.Nulls, metric[int]{id, s.Nulls})
	var lower, upper *column.Vector
	if s.Nulls < s.Rows {
		lower, upper = decodeBound(t, s.Min), decodeBound(t, s.Max)
	}
	if t.IsFloat() {
		// A NaN hides the greatest number, and Iceberg's bounds may not be NaN. They also put -0 below 0.
		if s.Nulls < s.Rows && (lower == nil || upper == nil || math.IsNaN(upper.Float(0))) {
			return
		}
		m.NaNs = append(m.NaNs, metric[int]{id, 0})
		if lower != nil && lower.Float(0) == 0 {
			lower.Truncate(0)
			lower.AppendFloat(math.Copysign(0, -1))
		}
	}
	if t.Kind == schema.UUID && (lower == nil || upper == nil || !widenUUIDs(lower, upper)) {
		return
	}
	if lower != nil {
		m.Lower = append(m.Lower, metric[[]byte]{id, singleValue(lower)})
	}
	if upper != nil {
		m.Upper = append(m.Upper, metric[[]byte]{id, singleValue(upper)})
	}
}

// widenUUIDs makes two bounds hold also for Iceberg's Java library, which compares a UUID's halves as signed numbers. It
// reports whether that can be done: the first halves alone must decide, and have one sign.
func widenUUIDs(lower, upper *column.Vector) bool {
	least, most := &column.Values[column.Int128](lower)[0], &column.Values[column.Int128](upper)[0]
	if *least == *most {
		return true
	}
	least.Hi, most.Hi = least.Hi-1, most.Hi+1
	return least.Hi < most.Hi && least.Hi < 0 == (most.Hi < 0)
}
