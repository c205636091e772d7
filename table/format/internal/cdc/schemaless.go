package cdc

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

const includeSchema = "have Debezium include its schema (value.converter.schemas.enable=true)"

// guess returns the type of a Debezium value that came with no schema, from the column that it is for.
func (f *field) guess(to schema.Type, v jsonscan.Value, decimals string) (t connectType, err error) {
	switch {
	case v.Kind == jsonscan.Object && to.Kind != schema.JSON && !absent(member(v, "scale")):
		t.encoding = asDecimal
	case v.Kind == jsonscan.Object && to.IsTime() && member(v, "year").Kind != jsonscan.Missing,
		v.Kind == jsonscan.Object && to.Kind == schema.Time && member(v, "hour").Kind != jsonscan.Missing:
		t.encoding = asStructured
	case v.Kind == jsonscan.String && to.Kind == schema.Decimal:
		t.scale = int(to.Scale)
		t.encoding, err = f.guessDecimal(content(v), decimals)
	case v.Kind == jsonscan.String && (to.IsFloat() || to.Kind == schema.Int32 || to.Kind == schema.Int64) && bytes.HasSuffix(v.Raw, []byte(`="`)):
		err = fmt.Errorf("%.40s is base64, of a decimal with an unknown scale or of bits; %s", v.Raw, includeSchema)
	case v.Kind == jsonscan.String && to.Kind == schema.Date,
		v.Kind == jsonscan.String && to.IsTime() && v.Raw[1] < '0' && infiniteText(content(v)) != "":
		t.encoding = asLocalText
	case v.Kind == jsonscan.Number && to.Kind == schema.Time && f.parser.Unit == 0 && string(v.Raw) != "0":
		err = fmt.Errorf("%.40s could count ms, us or ns since midnight; say which with --time-unit, or %s", v.Raw, includeSchema)
	case v.Kind == jsonscan.Number && to.Kind == schema.Time && f.parser.Unit == 0:
		t.encoding = asClock
	case v.Kind == jsonscan.Number && to.Kind == schema.Date:
		t.encoding = asDate
	case v.Kind == jsonscan.Number && to.IsTime() && f.parser.Unit != 0:
		t.encoding = asTimestamp
		for t.unit.Multiplier() > f.parser.Unit {
			t.unit++
		}
	case v.Kind == jsonscan.Number && to.IsTime():
		t.encoding = asTimestamp
		t.unit, err = f.guessUnit(v.Raw)
	}
	return t, err
}

// guessDecimal tells digits from base64, unless the option says which. A value such as 1234 is both.
func (f *field) guessDecimal(value []byte, option string) (encoding, error) {
	switch {
	case option != "":
		f.decimals = option
	case len(value) == 0 || len(value)%4 != 0 || bytes.ContainsAny(value, ".-") || string(value) == "Infinity":
		f.decimals = DecimalString
	case len(bytes.Trim(value, "0123456789")) > 0:
		f.decimals = DecimalPrecise
	case f.decimals == "":
		return asItself, fmt.Errorf("%.40q could be digits or base64; say which with --decimal-handling string or precise, or %s", value, includeSchema)
	}
	if f.decimals == DecimalPrecise {
		return asDecimal, nil
	}
	return asItself, nil
}

// guessUnit returns the coarsest unit in which a count is a time of the years 1 to 9999, unless that time is
// unlikely, since a finer unit would then make it one of the years around 1970. A field has one unit, so a count that
// needs a finer one than the field's earlier counts shows that those were misread.
func (f *field) guessUnit(count []byte) (arrow.TimeUnit, error) {
	const nearEpoch = 1e10                          // a smaller count is a likely time in days or seconds too
	n, _ := strconv.ParseInt(string(count), 10, 64) // whoever uses the count reports a bad one
	unit := max(f.unit, arrow.Millisecond)
	switch {
	case n == 0 || infiniteTimestamp(n, unit) != "":
		return unit, nil
	case f.unit == arrow.Second && -nearEpoch < n && n < nearEpoch:
		return 0, fmt.Errorf("%s could count days, s, ms or us since 1970; say which with --time-unit, or %s", count, includeSchema)
	}
	for ; unit < arrow.Nanosecond; unit++ {
		t := time.Unix(n/int64(time.Second/unit.Multiplier()), 0).UTC()
		year := t.Year()
		if year >= 1900 && year < 2200 || year == 9999 && t.Month() == time.December || year == 1 && t.YearDay() == 1 {
			break
		} else if year >= 1 && year <= 9999 {
			return 0, fmt.Errorf("%s could count %s or %s since 1970; say which with --time-unit, or %s", count, unit, unit+1, includeSchema)
		}
	}
	if f.unit != arrow.Second && f.unit != unit {
		return 0, fmt.Errorf("%s counts %s since 1970, so the field's earlier values were misread as %s; give --time-unit, or %s", count, unit, f.unit, includeSchema)
	}
	f.unit = unit
	return unit, nil
}

// appendBytesText appends bytes that came as a string, in base64 of either alphabet or in hex. Even a schema does not
// say which, so unless the option does, a value that is both is read as the field's earlier ones were.
func (f *field) appendBytesText(dst *column.Vector, value []byte, option string) error {
	isHex := len(bytes.Trim(value, "0123456789abcdef")) == 0
	switch {
	case option != "" || len(value) == 0:
	case !isHex:
		f.binary = BinaryBase64
	case len(value)%4 != 0:
		f.binary = BinaryHex
	case f.binary == "":
		return fmt.Errorf("%.40q could be hex or base64; say which with --binary-handling hex or base64", value)
	}
	form, decode := cmp.Or(option, f.binary), base64.URLEncoding.AppendDecode
	if form == BinaryHex {
		decode = hex.AppendDecode
	} else if f.parser.Parse(dst, value) == nil { // the standard alphabet, and the other forms that any input may have
		return nil
	}
	decoded, err := decode(f.scratch, value)
	if err != nil {
		return fmt.Errorf("%s is not %s; check --binary-handling, or use a string column", text.Quote(value), form)
	}
	f.scratch = decoded[:0]
	return f.appendBytes(dst, decoded)
}
