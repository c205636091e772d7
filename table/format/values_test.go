package format_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tarnlake/tarn/table/format"
)

// columnOf is CSV of one column v, with every value in quotes.
func columnOf(values ...string) string { return "v\n\"" + strings.Join(values, "\"\n\"") + "\"\n" }

func TestWhatCouldMeanTwoThingsIsSettledOrRefused(t *testing.T) {
	paris := format.Options{TimeZone: must(time.LoadLocation("Europe/Paris"))}
	check(t, "v date", []reading{
		{name: "date", input: columnOf("03/04/2024"), refusal: `line 2, column "v": .*2024-04-03 or 2024-03-04.*--date-order`},
		{name: "by an earlier day", input: columnOf("13/04/2024", "03/04/2024"), rows: "2024-04-13\n2024-04-03"},
		{name: "by a later day", input: columnOf("03/04/2024", "04/13/2024"), rows: "2024-03-04\n2024-04-13"},
		{name: "by the option", options: format.Options{DateOrder: "dmy"}, input: columnOf("03/04/2024"), rows: "2024-04-03"},
		{name: "the same either way", input: columnOf("04/04/2024"), rows: "2024-04-04"},
		{name: "both orders", input: columnOf("13/04/2024", "04/13/2024"), rows: "2024-04-13", refusal: `line 3.*--date-order`},
		{name: "against the option", options: format.Options{DateOrder: "mdy"}, input: columnOf("13/04/2024"), refusal: `line 2`},
		{name: "no such day", input: columnOf("2023-02-29"), refusal: `not a date`},
		{name: "a spreadsheet's count", input: columnOf("45322"), refusal: `count of days`},
		{name: "a time in a date", input: columnOf("2024-01-01 10:00"), refusal: `time of day`},

		{name: "number", columns: "v float64", input: columnOf("1,234"), refusal: `1234 or 1.234.*--decimal`},
		{name: "by a later comma", columns: "v float64", input: columnOf("1,234", "1,5"), rows: "1.234\n1.5"},
		{name: "by a later point", columns: "v float64", input: columnOf("1,234", "1.5"), rows: "1234\n1.5"},
		{name: "thousands by a later comma", columns: "v float64", input: columnOf("1.234", "1,5"), rows: "1234\n1.5"},
		{name: "by the mark given", columns: "v float64", options: format.Options{Decimal: ","}, input: columnOf("1.234"), rows: "1234"},
		{name: "a point is a point", columns: "v float64", input: columnOf("1.234"), rows: "1.234"},
		{name: "but not among semicolons", columns: "v float64, w int64", input: "v;w\n1.234;1\n", refusal: `--decimal`},
		{name: "an integer has no fraction", columns: "v int64", input: columnOf("1,234"), rows: "1234"},
		{name: "both marks", columns: "v float64", input: columnOf("1.5", "1,5"), rows: "1.5", refusal: `line 3.*decimal points`},
		{name: "too many places", columns: "v decimal(9,2)", input: columnOf("1.2345"), refusal: `more decimal places`},

		{name: "no zone", columns: "v timestamptz", input: columnOf("2024-03-01 10:00:00"), refusal: `--time-zone`},
		{name: "zone given", columns: "v timestamptz", options: paris, input: columnOf("2024-03-01 10:00", "2024-07-01 10:00"), rows: "2024-03-01T09:00:00Z\n2024-07-01T08:00:00Z"},
		{name: "an hour that comes twice", columns: "v timestamptz", options: paris, input: columnOf("2024-10-27 02:30"), refusal: `comes twice`},
		{name: "an hour that never comes", columns: "v timestamptz", options: paris, input: columnOf("2024-03-31 02:30"), refusal: `does not exist`},
		{name: "a zone to lose", columns: "v timestamp", input: columnOf("2024-03-01T10:00:00+02:00"), refusal: `--time-zone`},
		{name: "nanoseconds in a key", columns: "id timestamp", input: "id\n2024-03-01T10:00:00.0000001\n", refusal: `finer than a microsecond`},
	})
}

// The value that settles a column may lie many chunks after the first in doubt.
func TestADoubtIsSettledFromFarBelow(t *testing.T) {
	const n = 12000
	filler := strings.Repeat("x", 500)
	far := func(first, last string) string {
		return "v,_commit\n" + strings.Repeat(first+","+filler+"\n", n) + last + ",\n"
	}
	then := func(first, last string) string { return strings.Repeat(first+"\n", n) + last }
	check(t, "v date", []reading{
		{name: "date", input: far("03/04/2024", "04/13/2024"), rows: then("2024-03-04", "2024-04-13")},
		{name: "number", columns: "v float64", input: far(`"1,234"`, `"1,5"`), rows: then("1.234", "1.5")},
		{name: "contradiction", input: far("13/04/2024", "04/13/2024"), rows: strings.TrimSpace(then("2024-04-13", "")), refusal: fmt.Sprint("line ", n+2)},
	})
}
