package text

import (
	"errors"
	"strconv"
	"time"

	"github.com/tarnlake/tarn/internal/schema"
)

// countOrMoment is Moment, but reads a number as a count of p.Unit since the start of 1970 in UTC.
func (p *Parser) countOrMoment(text []byte, t schema.Type) (m Moment, err error) {
	if p.Unit == 0 {
		return p.Moment(text, t)
	}
	number, err := p.Number(text, schema.Of(schema.Float64))
	if errors.As(err, new(*Ambiguity)) {
		return m, err
	} else if err != nil {
		return p.Moment(text, t)
	}
	micros, finer, ok := microsOf(DigitsOf(number), p.Unit)
	if !ok {
		return m, outOfRange(text, t)
	}
	const microsPerDay = secondsPerDay * 1_000_000
	days, rest := micros/microsPerDay, micros%microsPerDay
	if rest < 0 {
		days, rest = days-1, rest+microsPerDay
	}
	// A count that falls on midnight ends in 00, so it is never also a date such as 20240131.
	if t.Kind == schema.Date && rest != 0 && len(text) == len("20240131") && allDigits(asString(text)) {
		if m, err := p.Moment(text, t); err == nil {
			return m, nil
		}
	}
	return Moment{Clock{Timed: true, Zoned: true, Finer: finer, seconds: int(rest / 1e6), micros: int(rest % 1e6)}, days}, nil
}

// microsOf returns a count of units in microseconds, rounded down, and whether that cut any digits off.
func microsOf(count Digits, unit time.Duration) (micros int64, finer, ok bool) {
	zeros := count.Exponent - 3
	for ; unit > 1; unit /= 10 {
		zeros++
	}
	const maxDigits = 19
	kept := count.Count() + zeros
	if kept > maxDigits {
		return 0, false, false
	}
	var buffer [2 * maxDigits]byte
	digits := append(append(append(buffer[:0], '0'), count.Whole...), count.Fraction...)
	for range zeros {
		digits = append(digits, '0')
	}
	micros, err := strconv.ParseInt(string(digits[:1+max(kept, 0)]), 10, 64)
	finer = zeros < 0 && count.Count() > 0
	if count.Negative {
		micros = -micros
		if finer {
			micros--
		}
	}
	return micros, finer, err == nil
}
