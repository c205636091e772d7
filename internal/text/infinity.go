package text

import (
	"math"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Infinity returns the count that stands for infinity in a kind of date or time. Its negative is -infinity. DuckDB
// has the same counts, so they need no translation in SQL or in the Parquet that it reads and writes.
func Infinity(k schema.Kind) int64 {
	if k == schema.Date {
		return math.MaxInt32
	}
	return math.MaxInt64
}

// Infinite returns 1 or -1 if a row of dates or times is infinity or -infinity, and otherwise 0.
func Infinite(v *column.Vector, row int) int64 { return infiniteSign(v.Int(row), v.Type.Kind) }

func infiniteSign(count int64, k schema.Kind) int64 {
	switch count {
	case Infinity(k):
		return 1
	case -Infinity(k):
		return -1
	}
	return 0
}

func appendInfinity(dst []byte, sign int64) []byte {
	if sign < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// ParseInfinity returns the sign of an infinity in any case, or 0 for other text.
func ParseInfinity(text []byte) int64 {
	switch word := view(text); {
	case strings.EqualFold(strings.TrimPrefix(word, "+"), "infinity"):
		return 1
	case strings.EqualFold(word, "-infinity"):
		return -1
	}
	return 0
}
