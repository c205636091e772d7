package scan_test

import (
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/scan"
)

// The goroutines meet in the caches of pages, resolutions and key indexes, each at another commit. With little
// memory they also evict each other's entries.
func TestGoroutinesReadDifferentCommitsThroughOneReader(t *testing.T) {
	for _, memory := range []int64{256 << 20, 64 << 10} {
		const keys = 3000
		f, r := newFixture(t, memory), rand.New(rand.NewPCG(4, 0))
		f.commit(r, 2*keys, keys, 1)
		var snapshots []manifest.Snapshot
		var states []map[int64]row
		for range 12 {
			f.commit(r, 1+r.IntN(20), keys, len(shapes))
			snapshots, states = append(snapshots, f.snapshot()), append(states, maps.Clone(f.want))
		}
		var readers sync.WaitGroup
		for seed := range uint64(4) {
			readers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 1))
				for i := range 2 * len(snapshots) {
					at := (i + r.IntN(3)) % len(snapshots)
					f.checkScan(snapshots[at], states[at])
					f.checkLookup(snapshots[at], states[at], r.Perm(keys)[:20])
				}
			})
		}
		readers.Wait()
	}
}

// checkScan and checkLookup may be called from any goroutine.
func (f *fixture) checkScan(snapshot manifest.Snapshot, want map[int64]row) {
	got := map[int64]row{}
	for batch, err := range f.reader.Scan(f.Context(), snapshot, scan.Query{Columns: all, Threads: 2}) {
		if err != nil {
			f.Error(err)
			return
		}
		f.add(got, batch)
		batch.Free()
	}
	if !maps.Equal(got, want) {
		f.Errorf("a scan of commit %d gave %d rows that differ from the %d wanted", snapshot.Commit, len(got), len(want))
	}
}

func (f *fixture) checkLookup(snapshot manifest.Snapshot, state map[int64]row, ids []int) {
	key, got, want := column.New(columns[0].Type), map[int64]row{}, map[int64]row{}
	for _, id := range ids {
		key.AppendInt(int64(id))
		if r, ok := state[int64(id)]; ok {
			want[int64(id)] = r
		}
	}
	batch, _, err := f.reader.Lookup(f.Context(), snapshot, []*column.Vector{key}, all)
	if err != nil {
		f.Error(err)
		return
	}
	f.add(got, batch)
	batch.Free()
	if !maps.Equal(got, want) {
		f.Errorf("a lookup at commit %d gave %v, want %v", snapshot.Commit, got, want)
	}
}

func TestGoroutinesReadTheSameSplits(t *testing.T) {
	f := withCommits(t)
	var splits []*scan.Split
	for split, err := range f.reader.Splits(t.Context(), f.snapshot(), scan.Query{Columns: all}) {
		f.check(err)
		splits = append(splits, split)
	}
	var got [3]map[int64]row
	var readers sync.WaitGroup
	for i := range got {
		got[i] = map[int64]row{}
		readers.Go(func() {
			for _, split := range splits {
				batch, err := split.Read(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				f.add(got[i], batch)
			}
		})
	}
	readers.Wait()
	for _, rows := range got {
		f.same("reading every split", rows, f.want)
	}
}
