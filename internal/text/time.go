package text

import (
	"math"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Moment is a date, and perhaps a time of day, as it was written.
type Moment struct {
	Clock
	days int64 // since 1970
}

// Moment reads a date or time for a column of type t. Where only the date's order is ambiguous, it returns the
// Clock too.
func (p *Parser) Moment(text []byte, t schema.Type) (m Moment, err error) {
	before, after, ok := m.cut(asString(text))
	var d date
	if !ok || !d.add(before) || !d.add(after) {
		return m, isNot(text, t)
	}
	m.days, err = p.day(&d, text, t)
	return m, err
}

func (p *Parser) parseTime(dst *column.Vector, text []byte) error {
	t := dst.Type
	if sign := ParseInfinity(text); sign != 0 {
		dst.AppendInt(sign * Infinity(t.Kind))
		return nil
	}
	m, err := p.countOrMoment(text, t)
	switch {
	case err != nil:
		return err
	case t.Kind == schema.Date && (m.seconds != 0 || m.micros != 0 || m.Finer):
		return fault.Invalidf("%s has a time of day, which a date would lose", Quote(text))
	case t.Kind == schema.Date && m.days != int64(int32(m.days)):
		return outOfRange(text, t)
	case t.Kind == schema.Date:
		dst.AppendInt(m.days)
		return nil
	case m.Finer && p.Exact:
		return tooFine(text)
	}
	seconds, err := p.inZone(m, text, t)
	if err != nil {
		return err
	}
	at := time.Unix(seconds, 1000*int64(m.micros))
	if at.Before(time.UnixMicro(math.MinInt64)) || at.After(time.UnixMicro(math.MaxInt64)) {
		return outOfRange(text, t)
	}
	dst.AppendInt(seconds*1e6 + int64(m.micros))
	return nil
}

func tooFine(text []byte) error {
	return fault.Invalidf("%s has digits finer than a microsecond, which a key or ordering column cannot lose, nor a conversion", Quote(text))
}

func (p *Parser) parseTimeOfDay(dst *column.Vector, text []byte) error {
	micros, finer, err := p.TimeOfDay(text)
	switch {
	case err != nil:
		return err
	case finer && p.Exact:
		return tooFine(text)
	}
	dst.AppendInt(micros)
	return nil
}

// TimeOfDay reads a time of day, or a count of p.Unit, as microseconds since midnight. It reports whether that cut digits off.
func (p *Parser) TimeOfDay(text []byte) (micros int64, finer bool, err error) {
	t := schema.Of(schema.Time)
	if p.Unit != 0 {
		if number, err := p.Number(text, schema.Of(schema.Float64)); err == nil {
			micros, finer, ok := microsOf(DigitsOf(number), p.Unit)
			if !ok || !IsTimeOfDay(micros) {
				return 0, false, outOfRange(text, t)
			}
			return micros, finer, nil
		}
	}
	var c Clock
	switch before, after, ok := c.cut(asString(text)); {
	case !ok || !c.Timed || before != "" || after != "":
		return 0, false, fault.Invalidf("%s is not a time of day, from 00:00 to 24:00", Quote(text))
	case c.offset != 0:
		return 0, false, fault.Invalidf("%s has a time zone, which a time would lose", Quote(text))
	}
	return int64(c.seconds)*1e6 + int64(c.micros), c.Finer, nil
}

// IsTimeOfDay reports whether a time column holds a count of microseconds. As in PostgreSQL and DuckDB, it holds 24:00.
func IsTimeOfDay(micros int64) bool { return micros >= 0 && micros <= microsPerDay }

// inZone returns m in seconds since 1970: in UTC for a timestamptz, and on the clock of p.Zone for a timestamp.
func (p *Parser) inZone(m Moment, text []byte, t schema.Type) (int64, error) {
	seconds := m.days*secondsPerDay + int64(m.seconds-m.offset)
	switch {
	case m.Zoned == (t.Kind == schema.TimestampTZ):
		return seconds, nil
	case p.Zone == nil && m.offset != 0:
		return 0, ambiguous(Ambiguity{}, text, "has a time zone, which a timestamp would lose")
	case p.Zone == nil && p.NoDefaults && !m.Zoned:
		return 0, ambiguous(Ambiguity{}, text, "has no time zone, which a timestamptz needs")
	case p.Zone == nil:
		return seconds, nil
	case m.Zoned:
		return seconds + p.offsetAt(seconds), nil
	}
	// The clock's reading belongs to the offset in force a day earlier or to the one a day later.
	early, late := p.offsetAt(seconds-secondsPerDay), p.offsetAt(seconds+secondsPerDay)
	earlyOK, lateOK := p.offsetAt(seconds-early) == early, p.offsetAt(seconds-late) == late
	switch {
	case earlyOK && lateOK && early != late:
		return 0, fault.Invalidf("%s comes twice in %s, where the clocks went back; write its offset after it", Quote(text), p.Zone)
	case earlyOK:
		return seconds - early, nil
	case lateOK:
		return seconds - late, nil
	default:
		return 0, fault.Invalidf("%s does not exist in %s, where the clocks went forward", Quote(text), p.Zone)
	}
}

func (p *Parser) offsetAt(seconds int64) int64 {
	_, offset := time.Unix(seconds, 0).In(p.Zone).Zone()
	return int64(offset)
}

// cutFold takes off the first of the prefixes that text starts with, in any case.
func cutFold(text string, prefixes ...string) (rest string, ok bool) {
	for _, prefix := range prefixes {
		if len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
			return text[len(prefix):], true
		}
	}
	return text, false
}

// atoi reads up to nine digits.
func atoi(digits string) int {
	n := 0
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}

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
	switch word := asString(text); {
	case strings.EqualFold(strings.TrimPrefix(word, "+"), "infinity"):
		return 1
	case strings.EqualFold(word, "-infinity"):
		return -1
	}
	return 0
}
