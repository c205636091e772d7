//go:build cgo

package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestFlightsGetRightAnswersOnAMadeUpFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "flights.parquet")
	dashboardQuery{Query: `copy (
		select timestamp '2001-01-01' + to_minutes(i // 4) as date, i % 97 as delay, i as distance,
			['SFO', 'ORD'][1 + i % 2] as origin, ['JFK', 'LAX', 'SEA'][1 + i % 3] as destination
		from range(5000) numbers(i)) to '` + file + `'`}.run(&session{ctx: t.Context()})
	if out, err := bench(t, "-suites", "flights", "-flights", file); err != nil || !strings.Contains(out, "geometric mean") {
		t.Fatalf("%v\n%s", err, out)
	}
}
