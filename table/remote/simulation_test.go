package remote_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/model"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/internal/ship"
)

// For longer runs: go test ./table/remote -run Simulation -seed 0 -runs 500 -timeout 0
var (
	firstSeed = flag.Uint64("seed", 1, "the seed of each simulation's first run; 0 picks one at random")
	runs      = flag.Uint64("runs", 2, "how many runs each simulation makes, each with the next seed")
)

func forEachSeed(t *testing.T, run func(t *testing.T, seed uint64)) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 48)
	}
	for seed := first; seed < first+*runs; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			run(t, seed)
		})
	}
}

// straggling lets some writes give a passing error, and take effect long afterwards.
type straggling struct {
	store.Store
	seed  uint64
	calls atomic.Uint64
	off   atomic.Bool
	late  sync.WaitGroup
}

func (s *straggling) write(ctx context.Context, do func(context.Context) error) error {
	r := rand.New(rand.NewPCG(s.seed, s.calls.Add(1)))
	if s.off.Load() || r.IntN(12) > 0 {
		return do(ctx)
	}
	s.late.Go(func() {
		time.Sleep(time.Duration(r.IntN(200)) * time.Millisecond)
		_ = do(context.Background()) // nobody is there to hear of it
	})
	return fault.Errorf(store.ErrUnavailable, "the request timed out")
}

func (s *straggling) Create(ctx context.Context, name string, data []byte) error {
	return s.write(ctx, func(ctx context.Context) error { return s.Store.Create(ctx, name, data) })
}

func (s *straggling) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	data, err := io.ReadAll(io.NewSectionReader(content, 0, size))
	if err != nil {
		return err
	}
	return s.write(ctx, func(ctx context.Context) error { return s.Store.Put(ctx, name, bytes.NewReader(data), size) })
}

func (s *straggling) Delete(ctx context.Context, names ...string) error {
	return s.write(ctx, func(ctx context.Context) error { return s.Store.Delete(ctx, names...) })
}

// unreliable returns a store that fails, cuts, repeats and delays calls, and one that lets them straggle too, until calm is called.
func unreliable(t *testing.T, seed uint64, rate float64) (_ store.Store, calm func()) {
	slow := &straggling{Store: storetest.NewMemory(), seed: seed}
	t.Cleanup(slow.late.Wait)
	faulty := storetest.Wrap(slow)
	faulty.SetRule(storetest.Random(seed, rate))
	return faulty, func() {
		faulty.SetRule(nil)
		slow.off.Store(true)
	}
}

func engineOf(lake *table.Lake) *engine.Engine { return (*handle.Lake)(lake).Engine() }

// recoverInto recovers a lake with little patience, and opens it.
func recoverInto(ctx context.Context, from store.Store, dir string, at time.Time, o table.Options) (*table.Lake, ship.Recovered, error) {
	made, err := (&ship.Recovery{From: from, FS: disk.OS{}, Dir: dir, At: at, Patience: 100 * time.Millisecond}).Run(ctx)
	if err != nil {
		return nil, made, err
	}
	lake, err := table.Open(dir, o)
	return lake, made, err
}

// openReplica returns a replica that is open until the test ends, or nil if it meets an error that is excused.
func openReplica(t *testing.T, from store.Store) *table.Lake {
	replica, err := remote.OpenReplica(t.Context(), from, remote.ReplicaOptions{Cache: t.TempDir(), CacheSize: 1 << 20})
	if err != nil {
		if !excused(err) {
			t.Error(err)
		}
		return nil
	}
	t.Cleanup(func() { _ = replica.Close() })
	return replica
}

// excused reports whether a reader may meet an error when calls fail and cleaning is eager.
func excused(err error) bool {
	return store.Passing(err) || errors.Is(err, table.ErrExpired) || errors.Is(err, table.ErrNotFound)
}

// The model's random operations use all that a lake can store. Between them a shipper takes its rounds, and is often replaced.
func TestSimulationOfEveryKindOfChange(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		ctx, r, dir := t.Context(), rand.New(rand.NewPCG(seed, 1)), t.TempDir()
		d, err := model.Start(ctx, model.Options{Source: rand.NewPCG(seed, 0), Shared: true, Open: func(o engine.Options) (*table.Lake, error) {
			lake, err := handle.Open(dir, o)
			return (*table.Lake)(lake), err
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close()
		must := func(err error, excuse func(error) bool) bool {
			t.Helper()
			if err != nil && (excuse == nil || !excuse(err)) {
				t.Fatalf("%v\nafter:\n%s", err, d.Trace())
			}
			return err == nil
		}
		type remembered struct {
			since time.Time
			model.Moment
		}
		var moments []remembered
		var acknowledged time.Time // when the last round that succeeded began
		faulty, calm := unreliable(t, seed, 0.1)
		check := func(at time.Time, excuse func(error) bool) {
			t.Helper()
			dir := t.TempDir()
			defer os.RemoveAll(dir)
			lake, made, err := recoverInto(ctx, faulty, dir, at, table.Options{NoMaintenance: true})
			if !must(err, excuse) {
				return
			}
			defer lake.Close()
			i := len(moments) - 1
			for moments[i].since.UnixMicro() > made.Shipped {
				i--
			}
			must(moments[i].Check(ctx, lake), nil)
			for ; at.IsZero() && i < len(moments) && !moments[i].since.After(acknowledged); i++ { // nothing has changed since
				must(moments[i].Check(ctx, lake), nil)
			}
		}

		var shipper *ship.Shipper
		var shipped, replica *table.Lake
		options := ship.Options{Keep: time.Duration(1+r.IntN(300)) * time.Millisecond, CheckpointAfter: 64 << 10, LargestDraft: 1 << (10 + r.IntN(12))}
		for step := range 80 {
			must(d.Step(ctx), nil)
			if shipped != d.Lake() || r.IntN(20) == 0 {
				shipper, shipped = ship.New(engineOf(d.Lake()), faulty, options), d.Lake()
			}
			last := step == 79
			if last {
				calm()
			} else if r.IntN(3) == 0 {
				continue
			}
			moments = append(moments, remembered{time.Now(), d.Moment()})
			if must(shipper.Round(ctx), store.Passing) {
				acknowledged = moments[len(moments)-1].since
				if replica == nil {
					replica = openReplica(t, faulty)
				}
				if replica != nil && r.IntN(4) == 0 && must(remote.CatchUp(ctx, replica), excused) {
					must(moments[len(moments)-1].Check(ctx, replica), store.Passing)
				}
			}
			_, err := shipper.Upkeep(ctx)
			must(err, store.Passing)
			switch {
			case last:
				check(time.Time{}, nil)
			case r.IntN(12) == 0:
				check(time.Time{}, excused)
			case r.IntN(12) == 0:
				check(moments[r.IntN(len(moments))].since, excused)
			}
		}
	})
}
