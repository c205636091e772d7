package cast

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
)

// Timestamps returns the times that v counts in unit, in microseconds.
func Timestamps(v *column.Vector, unit arrow.TimeUnit, exact bool) (*column.Vector, error) {
	from := column.Values[int64](v)
	switch unit {
	case arrow.Microsecond:
		return v, nil
	case arrow.Nanosecond:
		micros, bad := mapRows(v, v.Type, func(i int) (int64, bool) {
			micros, finer := from[i]/1000, from[i]%1000
			if finer < 0 { // cutting digits from a time moves it back, also before 1970
				micros--
			}
			return micros, finer == 0 || !exact
		})
		if bad >= 0 {
			return nil, tooFine(bad, time.Unix(0, from[bad]))
		}
		return micros, nil
	default:
		factor := int64(unit.Multiplier() / time.Microsecond)
		micros, bad := mapRows(v, v.Type, func(i int) (int64, bool) { return multiply(from[i], factor) })
		if bad >= 0 {
			return nil, refuse(bad, "%d %s from 1970 is out of range for a timestamp", from[bad], unit)
		}
		return micros, nil
	}
}

func tooFine(row int, t time.Time) error {
	return refuse(row, "%s has digits finer than a microsecond, which a key or ordering column cannot hold; round it first",
		t.UTC().Format(time.RFC3339Nano))
}

func multiply(x, factor int64) (int64, bool) {
	return x * factor, x >= math.MinInt64/factor && x <= math.MaxInt64/factor
}

// Clocks returns the times of day that v counts in unit from midnight: as times if they are bound for that type, and
// otherwise as strings, which hold any count.
func Clocks(v *column.Vector, unit arrow.TimeUnit, to schema.Type, exact bool) (*column.Vector, error) {
	if to.Kind != schema.Time {
		return build(vectorRows{v}, schema.String, func(dst []byte, i int) []byte { return AppendClock(dst, v.Int(i), unit) })
	}
	out, bad := mapRows(v, to, func(i int) (int64, bool) {
		nanos, ok := multiply(v.Int(i), int64(unit.Multiplier()))
		return nanos / 1000, ok && nanos >= 0 && text.IsTimeOfDay(nanos/1000) && (!exact || nanos%1000 == 0)
	})
	if bad >= 0 {
		return nil, refuse(bad, "%s does not fit a time, which holds whole microseconds from 00:00 to 24:00", AppendClock(nil, v.Int(bad), unit))
	}
	return out, nil
}

// AppendClock appends a count of units from midnight as 10:00:00.5. As in MySQL, the time may be negative
// or longer than a day.
func AppendClock(dst []byte, count int64, unit arrow.TimeUnit) []byte {
	n, perSecond := uint64(count), uint64(time.Second/unit.Multiplier())
	if count < 0 {
		dst, n = append(dst, '-'), -n
	}
	seconds, nanos := n/perSecond, n%perSecond*uint64(unit.Multiplier())
	return trimFraction(fmt.Appendf(dst, "%02d:%02d:%02d.%09d", seconds/3600, seconds/60%60, seconds%60, nanos))
}

// trimFraction drops the zeros that end a number with a point, and then the point if nothing follows it.
func trimFraction(number []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}

func loadIntervals(a arrow.Array, value func(int) arrow.MonthDayNanoInterval) (*column.Vector, error) {
	return build(a, schema.String, func(dst []byte, i int) []byte { return AppendInterval(dst, value(i)) })
}

// Durations returns, as strings such as PT90.5S, the lengths of time that v counts in unit.
func Durations(v *column.Vector, unit arrow.TimeUnit) (*column.Vector, error) {
	return build(vectorRows{v}, schema.String, func(dst []byte, i int) []byte {
		nanos := big.NewInt(v.Int(i))
		return append(trimFraction(AppendScaled(append(dst, "PT"...), nanos.Mul(nanos, big.NewInt(int64(unit.Multiplier()))), 9)), 'S')
	})
}

// AppendInterval appends an interval in the notation of ISO 8601, such as P1M2DT3.5S.
func AppendInterval(dst []byte, x arrow.MonthDayNanoInterval) []byte {
	dst = append(dst, 'P')
	if x.Months != 0 {
		dst = fmt.Appendf(dst, "%dM", x.Months)
	}
	if x.Days != 0 {
		dst = fmt.Appendf(dst, "%dD", x.Days)
	}
	if x.Nanoseconds != 0 || x.Months == 0 && x.Days == 0 {
		dst = append(trimFraction(AppendScaled(append(dst, 'T'), big.NewInt(x.Nanoseconds), 9)), 'S')
	}
	return dst
}

// convertTime converts among dates and timestamps. Its results are those of mapRows.
func convertTime(v *column.Vector, to schema.Type) (*column.Vector, int) {
	switch {
	case v.Type.Kind == schema.Date:
		return mapRows(v, to, func(i int) (int64, bool) {
			if sign := text.Infinite(v, i); sign != 0 {
				return sign * text.Infinity(to.Kind), true
			}
			return multiply(v.Int(i), microsPerDay)
		})
	case to.Kind == schema.Date:
		return mapRows(v, to, func(i int) (int32, bool) {
			if sign := text.Infinite(v, i); sign != 0 {
				return int32(sign * text.Infinity(to.Kind)), true
			}
			return int32(v.Int(i) / microsPerDay), v.Int(i)%microsPerDay == 0
		})
	default:
		return retyped(v, to), -1
	}
}
