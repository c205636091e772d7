package schema_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/schema"
)

func TestAPeriodIsThatOfTheCalendarInUTC(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		at := time.UnixMicro(r.Int64N(1<<58) - 1<<57).UTC() // 4,500 years to either side of 1970
		year, month, day := at.Date()
		midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		for transform, p := range map[schema.Transform]struct {
			from, to time.Time
			ordinal  int64
		}{
			schema.Hour:  {at.Truncate(time.Hour), at.Truncate(time.Hour).Add(time.Hour), at.Truncate(time.Hour).Unix() / 3600},
			schema.Day:   {midnight, midnight.AddDate(0, 0, 1), midnight.Unix() / 86400},
			schema.Month: {midnight.AddDate(0, 0, 1-day), midnight.AddDate(0, 1, 1-day), int64(12*(year-1970) + int(month) - 1)},
			schema.Year:  {time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(year+1, 1, 1, 0, 0, 0, 0, time.UTC), int64(year - 1970)},
		} {
			check := func(k schema.Kind, x, from, to int64) {
				if first, last := transform.Bounds(k, x); first != from || last != to-1 || transform.Ordinal(k, x) != p.ordinal {
					t.Fatalf("%s of %s is number %d, from %d to %d; want %v", transform, at, transform.Ordinal(k, x), first, last, p)
				}
			}
			check(schema.Timestamp, at.UnixMicro(), p.from.UnixMicro(), p.to.UnixMicro())
			if transform != schema.Hour {
				check(schema.Date, midnight.Unix()/86400, p.from.Unix()/86400, p.to.Unix()/86400)
			}
		}
	}
}

func TestPeriodsEndWhereTheirTypeDoes(t *testing.T) {
	for k, infinity := range map[schema.Kind]int64{schema.Date: math.MaxInt32, schema.TimestampTZ: math.MaxInt64} {
		for transform := schema.Day; transform <= schema.Year; transform++ {
			for _, x := range []int64{-infinity - 1, -infinity, 1 - infinity, infinity - 1, infinity} {
				first, last := transform.Bounds(k, x)
				again, _ := transform.Bounds(k, last)
				finite := x > -infinity && x < infinity
				if first > x || last < x || again != first || finite && (first <= -infinity || last >= infinity) || !finite && first != last {
					t.Errorf("%s of %d is from %d to %d", transform, x, first, last)
				}
			}
		}
	}
}

func TestPartitionsAreReadAndSpeltBack(t *testing.T) {
	columns, err := schema.ParseColumns(`id int64, ts timestamptz, "day(ts)" string, "a b" date, tags list<string>`)
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"MONTH( ts )": "month(ts)", "day(ts)": "day(ts)", `day("ts")`: `day("ts")`, `year("a b")`: "year(a b)",
		"week(ts)": `"week" is not a period`, "day(id)": `day takes a date or a timestamp, and column "id" is a int64`,
		"hour(a b)": "has no hour", "day(tz)": `unknown column "tz"`, "tags": "nested column cannot partition", "ts;year(ts)": "named twice",
	} {
		for _, key := range [][]string{nil, {"id"}} {
			s, err := schema.Define(schema.Definition{Columns: columns, Key: key, Partition: strings.Split(given, ";")})
			if err != nil && (!strings.Contains(err.Error(), want) || !strings.Contains(want, " ")) {
				t.Errorf("%s: got %v, want %s", given, err, want)
			} else if err == nil && (s.PartitionNames()[0] != want || s.RowsMove() != s.Keyed()) {
				t.Errorf("%s: got %s, want %s", given, s.PartitionNames(), want)
			}
		}
	}
}
