package scan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/scan"
)

// The commits have few strings that they share, few of their own that are too many together, or many. Some are so
// small that they have no dictionary.
func TestACodedScanGivesTheSameRows(t *testing.T) {
	for name, c := range map[string]struct {
		text  func(commit, value int64) string
		coded bool // is every large batch?
	}{
		"shared":  {func(_, value int64) string { return fmt.Sprint("s", value%40) }, true},
		"long":    {func(_, value int64) string { return strings.Repeat("s1", 1+int(value%40)) }, true},
		"own":     {func(commit, value int64) string { return fmt.Sprint("s", value%400, ".", commit) }, false},
		"many":    {func(commit, value int64) string { return fmt.Sprint("s", value, ".", commit, ".", rand.N(1000)) }, false},
		"too big": {func(_, value int64) string { return fmt.Sprint("s", value%400, strings.Repeat("-", 700)) }, false},
	} {
		for _, kinds := range []int{2, 4} { // rows stay as they are stored, or are merged
			f, r := newFixture(t, 256<<20), rand.New(rand.NewPCG(uint64(kinds), 0))
			f.text = c.text
			for _, rows := range []int{9000, 30, 3000, 700, 1, 2000} {
				f.commit(r, rows, 12000, kinds)
			}
			var plain int
			for where, passes := range map[string]func(row) bool{
				"":                            func(row) bool { return true },
				"s >= 's2'":                   func(r row) bool { return r.s >= "s2" },
				"s like 's1%' or s is null":   func(r row) bool { return strings.HasPrefix(r.s, "s1") || r.s == "" },
				"s not like '%3' and n < 100": func(r row) bool { return r.s != "" && !strings.HasSuffix(r.s, "3") && r.n != "" && len(r.n) < 3 },
				"s = s":                       func(r row) bool { return r.s != "" },
				"n is not null":               func(r row) bool { return r.n != "" },
			} {
				want, got := maps.Clone(f.want), map[int64]row{}
				maps.DeleteFunc(want, func(_ int64, r row) bool { return !passes(r) })
				condition, err := filter.Parse(where, nil, f.table.Schema())
				f.check(err)
				for split, err := range f.reader.CodedSplits(t.Context(), f.snapshot(), scan.Query{Columns: all, Filter: condition}) {
					f.check(err)
					batch, err := split.Read(t.Context())
					f.check(err)
					if batch.Rows > 1000 && batch.Columns[2].Dictionary == nil {
						plain++
					}
					batch.Columns[2] = batch.Columns[2].Strings()
					f.add(got, batch)
				}
				f.same(name+" strings, coded, where "+where, got, want)
				f.same(name+" strings where "+where, f.scan(f.snapshot(), where, scan.Query{}), want)
			}
			if c.coded != (plain == 0) {
				t.Errorf("%d large batches of %s strings are not coded", plain, name)
			}
		}
	}
}
