package value

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	days2000     = 10957 // from 1970 to 2000, when PostgreSQL's count starts
	microsPerDay = 86400e6
)

// since2000 converts a count since 1970. In tarn the greatest count and its negative are the infinities, and in PostgreSQL the
// greatest and the least.
func since2000(count, shift, greatest int64) int64 {
	switch {
	case count == greatest:
		return greatest
	case count <= -greatest:
		return -greatest - 1
	}
	return max(count, -greatest+shift) - shift
}

// since1970 is the inverse of since2000. It reports false for a time that is too late.
func since1970(count, shift, greatest int64) (int64, bool) {
	switch count {
	case greatest:
		return greatest, true
	case -greatest - 1:
		return -greatest, true
	}
	return count + shift, count < greatest-shift
}

func appendDate(dst []byte, days int32) []byte {
	if days == math.MaxInt32 || days <= -math.MaxInt32 {
		return appendInfinity(dst, days < 0)
	}
	dst, era := appendDay(dst, time.Unix(int64(days)*86400, 0).UTC())
	return append(dst, era...)
}

func appendTimestamp(dst []byte, micros int64, zoned bool) []byte {
	if micros == math.MaxInt64 || micros <= -math.MaxInt64 {
		return appendInfinity(dst, micros < 0)
	}
	dst, era := appendDay(dst, time.UnixMicro(micros).UTC())
	if dst = appendClock(append(dst, ' '), (micros%microsPerDay+microsPerDay)%microsPerDay); zoned {
		dst = append(dst, "+00"...)
	}
	return append(dst, era...)
}

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// appendDay also returns what must end the value.
func appendDay(dst []byte, t time.Time) (_ []byte, era string) {
	year, month, day := t.Date()
	if year < 1 {
		year, era = 1-year, " BC"
	}
	dst = append(appendPadded(dst, int64(year), 1000), '-')
	dst = append(appendPadded(dst, int64(month), 10), '-')
	return appendPadded(dst, int64(day), 10), era
}

func appendClock(dst []byte, micros int64) []byte {
	dst = append(appendPadded(dst, micros/3600e6, 10), ':')
	dst = append(appendPadded(dst, micros/60e6%60, 10), ':')
	if dst = appendPadded(dst, micros/1e6%60, 10); micros%1e6 == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), micros%1e6, 100000), "0")
}

// appendPadded appends a number with as many digits as a power of ten has, or more.
func appendPadded(dst []byte, n, power int64) []byte {
	for ; power > max(n, 1); power /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}

var timePattern = regexp.MustCompile(`^(?:(\d{4,7})(-\d\d-\d\d))?[ T]?(\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?( BC)? ?(Z|[-+]\d\d(?::?\d\d){0,2})?( BC)?$`)

// isPlain reports whether plainTime would have nothing to drop or add, as in most rows of a COPY, far faster than it could tell.
func isPlain(t *Type, text string) bool {
	const day = len("2024-03-01")
	if len(text) < day || text[4] != '-' || strings.IndexByte(text, 'B') >= 0 {
		return false
	}
	zoned := strings.ContainsAny(text[day:], "+-Z")
	return t == Date && len(text) == day || t == Timestamp && !zoned || t == TimestampTZ && zoned && len(text) > len("2024-03-01 10:00:00")
}

// plainTime returns the text of a date or a time as both DuckDB and tarn read it. As in PostgreSQL, the parts that its type
// lacks are dropped: JDBC sends a zone with every value. Text in any other form is left for them to read or refuse.
func plainTime(t *Type, text string) string {
	if isPlain(t, text) {
		return text
	}
	m := timePattern.FindStringSubmatch(text)
	if m == nil || t == Time && m[3] == "" || t != Time && m[1] == "" {
		return text
	}
	year, _ := strconv.Atoi(m[1])
	if m[4]+m[6] != "" {
		year = 1 - year
	}
	day, clock := fmt.Sprintf("%04d%s", year, m[2]), m[3]
	if year < 0 {
		day = fmt.Sprintf("-%04d%s", -year, m[2])
	}
	switch t {
	case Time:
		return clock
	case Date:
		return day
	case Timestamp:
		return strings.TrimSpace(day + " " + clock)
	}
	return day + " " + cmp.Or(clock, "00:00:00") + cmp.Or(m[5], "+00")
}
