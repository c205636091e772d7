package cdc

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

// decimalForm is how a field's decimals are written in their strings.
type decimalForm uint8

const (
	unseen decimalForm = iota
	inDigits
	inBase64
)

// infinities are the counts that Debezium sends for PostgreSQL's infinite timestamps, whatever the unit. They are kept
// as microseconds, so they lie beyond every other time.
var infinities = map[string]int64{"infinity": 9223372036825200000, "-infinity": -9223372036832400000}

func isInfinite(count int64) bool {
	return count == infinities["infinity"] || count == infinities["-infinity"]
}

const includeSchema = "have Debezium include its schema (value.converter.schemas.enable=true)"

// guess returns the type of a Debezium value that came with no schema, from the column that it is for.
func (f *field) guess(to schema.Type, v jsonscan.Value) (t connectType, err error) {
	switch {
	case v.Kind == jsonscan.Object && to.Kind != schema.JSON && !absent(member(v, "scale")):
		t.encoding = asDecimal
	case v.Kind == jsonscan.String && to.Kind == schema.Decimal:
		t.scale = int(to.Scale)
		t.encoding, err = f.guessDecimal(content(v), to)
	case v.Kind == jsonscan.Number && to.Kind == schema.Date:
		t.encoding = asDate
	case v.Kind == jsonscan.Number && isDateOrTime(to):
		t.encoding = asTimestamp
		t.unit, err = f.guessUnit(v.Raw)
	}
	return t, err
}

// guessDecimal tells digits from base64. A value such as 1234 is both.
func (f *field) guessDecimal(value []byte, to schema.Type) (encoding, error) {
	switch {
	case len(value) == 0 || len(value)%4 != 0 || bytes.ContainsAny(value, ".-"):
		f.decimals = inDigits
	case len(bytes.Trim(value, "0123456789")) > 0:
		f.decimals = inBase64
	case f.decimals == unseen && to.Scale > 0:
		return asItself, fmt.Errorf("%.40q could be digits or base64; %s", value, includeSchema)
	}
	if f.decimals == inBase64 {
		return asDecimal, nil
	}
	return asItself, nil
}

// guessUnit returns the coarsest unit in which a count is a time of the years 1 to 9999, unless that time is
// unlikely, since a finer unit would then make it one of the years around 1970.
func (f *field) guessUnit(count []byte) (arrow.TimeUnit, error) {
	n, _ := strconv.ParseInt(string(count), 10, 64) // whoever uses the count reports a bad one
	for unit := max(f.unit, arrow.Millisecond); unit < arrow.Nanosecond; unit++ {
		t := time.Unix(n/int64(time.Second/unit.Multiplier()), 0).UTC()
		switch year := t.Year(); {
		case year < 1 || year > 9999:
		case year >= 1900 && year < 2200, year == 9999 && t.Month() == time.December, year == 1 && t.YearDay() == 1:
			f.unit = unit
			return unit, nil
		default:
			return 0, fmt.Errorf("%s could count %s or %s since 1970; %s", count, unit, unit+1, includeSchema)
		}
	}
	if isInfinite(n) {
		return arrow.Microsecond, nil
	}
	f.unit = arrow.Nanosecond
	return f.unit, nil
}
