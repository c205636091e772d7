package journal_test

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnlake/tarn/internal/journal"
)

type records map[string]string

func (r records) apply(changes ...journal.Change) {
	for _, c := range changes {
		maps.DeleteFunc(r, func(key, _ string) bool { return key >= string(c.Key) && key < string(c.End) })
		if !c.Delete {
			r[string(c.Key)] = string(c.Value)
		} else if c.End == nil {
			delete(r, string(c.Key))
		}
	}
}

func (r records) all() iter.Seq2[journal.Change, error] {
	return func(yield func(journal.Change, error) bool) {
		for _, key := range slices.Sorted(maps.Keys(r)) {
			if !yield(journal.Change{Key: []byte(key), Value: []byte(r[key])}, nil) {
				return
			}
		}
	}
}

func collect(t *testing.T, changes iter.Seq2[journal.Change, error]) (list []journal.Change) {
	for c, err := range changes {
		if err != nil || len(list) > 0 && string(c.Key) <= string(list[len(list)-1].Key) {
			t.Fatalf("got %v, %v after %v", c, err, list)
		}
		list = append(list, c)
	}
	return list
}

func TestAnOverlayAndADifferenceHaveTheEffectOfTheirChanges(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	random := func() (changes []journal.Change) {
		key := func() []byte { return []byte("abcdefghijkl")[r.IntN(11):][:1+r.IntN(2)] }
		for range r.IntN(20) {
			set := journal.Change{Key: key(), Value: key()[:r.IntN(2)]}
			changes = append(changes, []journal.Change{set, set, set, {Key: key(), Delete: true}, {Key: key(), End: key(), Delete: true}}[r.IntN(5)])
		}
		return changes
	}
	for range 5000 {
		before, changes := records{}, random()
		before.apply(random()...)
		want, net, over, mended := maps.Clone(before), maps.Clone(before), records{}, maps.Clone(before)
		want.apply(changes...)

		var overlay journal.Overlay
		overlay.Add(changes...)
		net.apply(overlay.Changes()...)
		over.apply(collect(t, overlay.Over(before.all()))...)
		mended.apply(collect(t, journal.Difference(before.all(), want.all()))...)
		if !maps.Equal(net, want) || !maps.Equal(over, want) || !maps.Equal(mended, want) || collect(t, journal.Difference(want.all(), want.all())) != nil {
			t.Fatalf("%v with %v is %v, and not %v, %v or %v", before, changes, want, net, over, mended)
		}
	}
}
