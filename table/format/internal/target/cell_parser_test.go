package target_test

import (
	"errors"
	"testing"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

func TestUsualSpellings(t *testing.T) {
	for _, c := range []struct {
		typ, want string
		spellings []string
	}{
		{"bool", "true", []string{"true", "TRUE", "t", "Yes", "Y", "1", "on", "WAHR"}},
		{"bool", "false", []string{"false", "F", "no", "0", "Off"}},
		{"int64", "1234567", []string{"+1234567", "1,234,567", "1.234.567", "1 234 567", "1'234'567", "1\u00a0234\u00a0567", "12,34,567", "1234567.0", "1.234567e6"}},
		{"int64", "-5", []string{"-5", "(5)", "5-", "−5", "-005"}},
		{"float64", "1234.5", []string{"1,234.5", "1.234,5", "1234,5", "1 234,50", "1.2345E+3"}},
		{"float32", "NaN", []string{"NaN", "nan"}},
		{"float64", "-Inf", []string{"-Infinity", "-inf"}},
		{"decimal(9,2)", "-0.50", []string{"-.5", "-0,5", "-0.500", "(0.50)"}},
		{"date", "2024-01-31", []string{"2024/1/31", "20240131", "31.01.2024", "1/31/2024", "31-Jan-24", "January 31st, 2024", "Wed, 31 Jan 2024", "2024-01-31 00:00:00"}},
		{"timestamp", "2024-01-31T14:05:00", []string{"2024-01-31 14:05", "1/31/2024 2:05:00 PM", "31.01.2024 14:05:00,000", "20240131T140500", "2024-01-31T14:05:00.0000009", "2024-01-31T14:05:00Z"}},
		{"timestamptz", "2024-01-31T14:05:00Z", []string{"2024-01-31 15:05:00+01", "2024-01-31T09:05-0500", "Wed, 31 Jan 2024 14:05:00 GMT", "2024-01-31 15:05:00 +0100 CET"}},
		{"binary", "AAH/", []string{"AAH/", `\x0001ff`}},
		{"json", "[1,2]", []string{"[1, 2]", " [1,\n2]"}},
	} {
		parsed, err := table.ParseSchema("v " + c.typ)
		if err != nil {
			t.Fatal(err)
		}
		for _, spelling := range c.spellings {
			v := column.New(cast.Natural(parsed.Field(0)))
			p, cell := target.CellParser{}, target.Cell{End: int32(len(spelling)), Kind: target.Quoted}
			_, err := p.AppendColumn(v, []byte(spelling), []target.Cell{cell})
			if err = errors.Join(err, p.Append(v, []byte(spelling), cell)); err != nil {
				t.Errorf("%s %q: %v", c.typ, spelling, err)
			} else if inColumn, alone := text.Append(nil, v, 0), text.Append(nil, v, 1); string(inColumn) != c.want || string(alone) != c.want {
				t.Errorf("%s %q is %s in a column and %s alone, want %s", c.typ, spelling, inColumn, alone, c.want)
			}
		}
	}
}
