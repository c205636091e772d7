package cdc

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/text"
)

// PostgreSQL's JDBC driver has these counts of milliseconds for its infinite dates and timestamps. Debezium takes them
// for microseconds in some places and for milliseconds in others, and converts the result like any other time.
const (
	driverInfinity         = 9223372036825200000
	driverNegativeInfinity = -9223372036832400000
)

// infiniteTimestamp returns the text of a count that stands for an infinity, or "".
func infiniteTimestamp(n int64, unit arrow.TimeUnit) string {
	switch {
	case n == driverInfinity, n == math.MaxInt64, n == driverInfinity/1000 && unit == arrow.Millisecond:
		return "infinity"
	case n == driverNegativeInfinity, n == math.MinInt64, n == driverNegativeInfinity/1000 && unit == arrow.Millisecond:
		return "-infinity"
	default:
		return ""
	}
}

// infiniteDays are the days that an infinite date comes as, most of which overflowed 32 bits. Those of a snapshot depend on
// the connector's time zone.
var infiniteDays = map[int64]string{
	-2147472692: "infinity", -622191234: "infinity", -622191233: "infinity",
	-2147472691: "-infinity", -625821272: "-infinity", -625821271: "-infinity", math.MinInt32: "-infinity", -math.MaxInt32: "-infinity",
}

// infiniteTexts are the starts of what an infinite date or timestamp comes as with time.precision.mode=isostring.
var infiniteTexts = [...][2]string{
	{"+294247-01-10T04:00:25.2", "infinity"}, {"-5877611-06-21", "infinity"}, {"+292278994-", "infinity"},
	{"-290308-12-21T19:59:27.6", "-infinity"}, {"-5877611-06-22", "-infinity"}, {"+292269055-", "-infinity"},
	{"-292269055-", "-infinity"}, {"-292275055-", "-infinity"},
}

// appendCount appends the text of a date or time that came as a number.
func (t *connectType) appendCount(dst []byte, v jsonscan.Value) ([]byte, error) {
	const earliestDay = -2440588 // 4713 BC, before which no source has dates
	n, err := strconv.ParseInt(string(v.Raw), 10, 64)
	factor := max(1, int64(t.unit.Multiplier()/time.Microsecond))
	switch {
	case err == nil && t.encoding == asTimestamp && infiniteTimestamp(n, t.unit) != "":
		return append(dst, infiniteTimestamp(n, t.unit)...), nil
	case t.encoding == asDate && n < earliestDay && infiniteDays[n] != "":
		return append(dst, infiniteDays[n]...), nil
	case err != nil, t.encoding == asDate && (n < earliestDay || n > math.MaxInt32), t.encoding == asTimestamp && n*factor/factor != n:
		return nil, fmt.Errorf("%s is out of range for a date or time", text.Quote(v.Raw))
	case t.encoding == asDate:
		return text.AppendDate(dst, n), nil
	case t.encoding == asClock:
		return cast.AppendClock(dst, n, t.unit), nil
	case t.unit == arrow.Nanosecond:
		return time.Unix(0, n).UTC().AppendFormat(dst, "2006-01-02T15:04:05.999999999"), nil
	default:
		return text.AppendTimestamp(dst, n*factor), nil
	}
}

// infiniteText returns the text of the infinity that a date or timestamp in ISO 8601 stands for, or "".
func infiniteText(value []byte) string {
	for _, infinite := range infiniteTexts {
		if bytes.HasPrefix(value, []byte(infinite[0])) {
			return infinite[1]
		}
	}
	return ""
}

func appendLocalText(dst, value []byte) []byte {
	if infinity := infiniteText(value); infinity != "" {
		return append(dst, infinity...)
	}
	return append(dst, bytes.TrimSuffix(value, []byte("Z"))...)
}

// appendStructured appends the text of a value of time.precision.mode=structured, which has a date, a time of day or
// both, and perhaps an offset.
func appendStructured(dst []byte, v jsonscan.Value) []byte {
	if special := content(member(v, "specialValue")); len(special) > 0 {
		if infinity, ok := specialDecimals[string(special)]; ok {
			special = bytes.ToLower([]byte(infinity))
		}
		return append(dst, special...)
	}
	has := func(part string) bool { return !absent(member(v, part)) }
	get := func(part string) int64 { return integer(member(v, part)) }
	switch year := get("year"); {
	case year < 0 || year > 9999:
		dst = fmt.Appendf(dst, "%+05d-%02d-%02d", year, get("month"), get("day"))
	case has("year"):
		dst = fmt.Appendf(dst, "%04d-%02d-%02d", year, get("month"), get("day"))
	}
	if has("year") && has("hour") {
		dst = append(dst, 'T')
	}
	if has("hour") {
		dst = cast.AppendClock(dst, ((get("hour")*60+get("minute"))*60+get("second"))*int64(time.Second)+get("nanos"), arrow.Nanosecond)
	}
	offset := get("offsetSeconds")
	if has("offsetSeconds") {
		layout := "Z07:00"
		if offset%60 != 0 {
			layout = "Z07:00:00"
		}
		dst = time.Time{}.In(time.FixedZone("", int(offset))).AppendFormat(dst, layout)
	}
	return dst
}
