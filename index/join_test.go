package index_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

func TestJoinIsASortWithoutTheLoneRowsOfTheRange(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		from := int32(r.IntN(20))
		to := from + int32(r.IntN(200))
		numbers, names := column.New(schema.Of(schema.Int64)), column.New(schema.Of(schema.String))
		var all, others []int32
		for row := range to + int32(r.IntN(40)) {
			n := 2 * int64(row)
			all = append(all, row)
			if row < from || row >= to {
				n, others = r.Int64N(500), append(others, row)
			}
			numbers.AppendInt(n)
			names.AppendBytes(fmt.Appendf(nil, "%04d", n))
		}
		for _, keys := range []*index.Keys{keysOf(numbers), keysOf(names)} {
			want := slices.DeleteFunc(slices.Clone(all), func(row int32) bool {
				return !slices.ContainsFunc(others, func(other int32) bool { return index.Compare(keys, int(row), keys, int(other)) == 0 })
			})
			keys.Sort(want)
			keys.Sort(others)
			if got, runs := keys.Join(nil, nil, others, from, to); !slices.Equal(got, want) || !slices.Equal(runs, keys.Runs(nil, want)) {
				t.Fatalf("seed %d: got %v in the runs %v, want %v", seed, got, runs, want)
			}
		}
	}
}
