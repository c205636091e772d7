package filter_test

import (
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/schema"
)

func TestAFilterMatchesNoneSomeOrAllOfAPeriod(t *testing.T) {
	columns, err := schema.ParseColumns("ts timestamptz, n int64, other date")
	if err != nil {
		t.Fatal(err)
	}
	s, err := schema.Define(schema.Definition{Columns: columns, Partition: []string{"day(ts)", "n"}})
	if err != nil {
		t.Fatal(err)
	}
	ts, n := column.New(columns[0].Type), column.New(columns[1].Type)
	ts.AppendInt(time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	ts.AppendNulls(1)
	n.AppendInt(7)
	name := func(row int) string {
		return string(column.AppendOrderedOrNull(column.AppendOrderedOrNull(nil, ts, row), n, 0))
	}
	const none, some, all = filter.None, filter.Some, filter.All
	for where, want := range map[string]struct {
		march1, null filter.Match
		divides      bool
	}{
		"true":                                  {all, all, false},
		"ts >= '2024-03-01'":                    {all, none, false},
		"ts > '2024-03-01'":                     {some, none, true},
		"ts < '2024-03-01'":                     {none, none, false},
		"ts <= '2024-03-01'":                    {some, none, true},
		"ts <= '2024-03-01T23:59:59.999999Z'":   {all, none, false},
		"ts < '2024-03-01T23:59:59.999999Z'":    {some, none, true},
		"ts < '2024-03-02T00:00:00+02:00'":      {some, none, true},
		"ts <> '2024-03-01T12:00:00Z'":          {some, none, true},
		"ts = '2024-03-02T12:00:00Z'":           {none, none, true},
		"ts is null or ts < 'infinity'":         {all, all, false},
		"not ts >= '2024-03-02' and n = 7":      {all, none, false},
		"ts > '2024-03-01T12:00:00Z' or n = 7":  {all, all, true},
		"ts > '2024-03-01T12:00:00Z' and n = 8": {none, none, true},
		"ts >= '2024-03-01' and other is null":  {some, none, true},
		"ts >= '2024-03-01' or ts > other":      {all, some, true},
	} {
		f, err := filter.Parse(where, nil, s)
		if err != nil {
			t.Fatal(err)
		}
		if a, b, c := f.MatchIn(name(0)), f.MatchIn(name(1)), f.Divides(); a != want.march1 || b != want.null || (c != nil) != want.divides {
			t.Errorf("%s: got %d, %d and %v, want %v", where, a, b, c, want)
		}
	}
}
