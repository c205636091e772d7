package model_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/model"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first run; 0 picks one at random")
	runs      = flag.Uint64("runs", 18, "how many histories to run, each with the next seed")
	steps     = flag.Int("steps", 120, "the operations in each run")
	large     = flag.Bool("large", false, "give the tables thousands of keys, so that writers spill and files have many pages")
	hot       = flag.Bool("hot", false, "give every table keys with thousands of changes, and mostly the least memory")
)

// play runs operations while more allows, and then compares the whole table.
func play(t *testing.T, o model.Options, more func(step int) bool) (err error) {
	dir := t.TempDir()
	o.Open = func(o engine.Options) (*table.Lake, error) {
		lake, err := handle.Open(dir, o)
		return (*table.Lake)(lake), err
	}
	d, err := model.Start(t.Context(), o)
	if err != nil {
		return err
	}
	defer func() {
		if p := recover(); p != nil {
			t.Log(d.Trace())
			panic(p)
		}
		err = errors.Join(err, d.Close())
	}()
	for step := 0; more(step); step++ {
		if err := d.Step(t.Context()); err != nil {
			return err
		}
	}
	return d.Verify(t.Context())
}

func TestATableIsTheFoldOfItsChanges(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 48)
	}
	t.Logf("seeds %d to %d", first, first+*runs-1)
	for seed := first; seed < first+*runs; seed++ {
		for _, p := range model.Partitionings {
			t.Run(fmt.Sprint("seed=", seed, "/", p), func(t *testing.T) {
				t.Parallel()
				o := model.Options{Source: rand.NewPCG(seed, 0), Shared: true, Large: *large, Hot: *hot, Partitioning: p}
				if err := play(t, o, func(step int) bool { return step < *steps }); err != nil && !errors.Is(err, model.ErrNoColumn) {
					t.Fatalf("%v\nto repeat: go test ./table/internal/model -run Fold//%s -seed %d -runs 1 -steps %d -large=%v -hot=%v",
						err, p, seed, *steps, *large, *hot)
				}
			})
		}
	}
}

// FuzzOperations gives each operation a random source of its own, seeded by two bytes. So a change to the input
// replaces, inserts or removes operations and leaves the others much as they were.
func FuzzOperations(f *testing.F) {
	f.Add(uint16(1), []byte("the content of a table is the left fold of its changes"))
	f.Add(uint16(2), []byte("in commit order, and in row order within a commit"))
	f.Fuzz(func(t *testing.T, layout uint16, operations []byte) {
		source := rand.NewPCG(uint64(layout), 0)
		err := play(t, model.Options{Source: source, Small: true}, func(step int) bool {
			if 2*step+1 >= min(len(operations), 400) {
				return false
			}
			source.Seed(uint64(operations[2*step]), uint64(operations[2*step+1]))
			return true
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
