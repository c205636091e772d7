package parquet

import (
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// statisticsOf returns a chunk's statistics and its column index. It gives no bounds and no index where they would
// mislead: readers disagree on where NaN sorts, and a cut JSON text is not JSON.
func statisticsOf(c *page.Chunk) (format.Statistics, *format.ColumnIndex) {
	var s format.Statistics
	n := len(c.Pages)
	index := &format.ColumnIndex{
		NullPages: make([]bool, n), NullCounts: make([]int64, n), MinValues: make([][]byte, n), MaxValues: make([][]byte, n),
	}
	room := make([]byte, 0, len(c.Min.Data)+len(c.Max.Data))
	bounded, ascending, least, most, previous := c.Min.Type.Kind != schema.JSON, true, -1, -1, -1
	for i, p := range c.Pages {
		s.NullCount += int64(p.Nulls)
		index.NullCounts[i], index.NullPages[i] = int64(p.Nulls), p.Values() == 0
		if p.Values() == 0 {
			continue
		}
		bounded = bounded && !c.Max.IsNull(i) && (!c.Max.Type.IsFloat() || !math.IsNaN(c.Max.Float(i)))
		if !bounded {
			continue
		}
		start := len(room)
		room = appendBound(room, &c.Min, i, true)
		middle := len(room)
		room = appendBound(room, &c.Max, i, false)
		index.MinValues[i], index.MaxValues[i] = room[start:middle], room[middle:]
		if least < 0 || column.Compare(&c.Min, i, &c.Min, least) < 0 {
			least = i
		}
		if most < 0 || column.Compare(&c.Max, i, &c.Max, most) > 0 {
			most = i
		}
		ascending = ascending && (previous < 0 ||
			column.Compare(&c.Min, previous, &c.Min, i) <= 0 && column.Compare(&c.Max, previous, &c.Max, i) <= 0)
		previous = i
	}
	if !bounded {
		return s, nil
	}
	if ascending {
		index.BoundaryOrder = format.Ascending
	}
	if least >= 0 {
		s.MinValue, s.MaxValue = index.MinValues[least], index.MaxValues[most]
	}
	return s, index
}

// appendBound appends row i as Parquet's statistics hold it. A zero is negative as a lower bound, and positive
// as an upper one.
func appendBound(dst []byte, v *column.Vector, i int, lower bool) []byte {
	switch width, stored := v.Type.Width(), page.Stored(v.Type); {
	case width == 0:
		return append(dst, v.Bytes(i)...)
	case stored.Kind == schema.UUID:
		return column.AppendUUID(dst, column.Values[column.Int128](v)[i])
	case stored.Kind == schema.Decimal:
		return page.AppendDecimal(dst, column.Values[column.Int128](v)[i], page.DecimalBytes(stored.Precision))
	case stored.IsFloat() && v.Float(i) == 0:
		dst = append(dst, make([]byte, width)...)
		if lower {
			dst[len(dst)-1] = 0x80
		}
		return dst
	default:
		return append(dst, v.Data[i*width:][:stored.Width()]...)
	}
}
