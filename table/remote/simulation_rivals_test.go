package remote_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/internal/ship"
)

// state is the model of a lake after one transaction, which has written a row to both of its tables. Lakes that were recovered
// from one another make a tree of states.
type state struct {
	id     int64
	parent *state
	rows   map[int64]int64 // the id of the state that last wrote each key
}

func (s *state) includes(earlier *state) bool {
	for s != nil && s != earlier {
		s = s.parent
	}
	return s == earlier
}

// rivalry is some lakes that ship to one remote.
type rivalry struct {
	t      *testing.T
	remote store.Store
	keep   time.Duration
	reads  int // of the replica

	states       sync.Map // id → *state
	lastID       atomic.Int64
	mu           sync.Mutex
	doors        []*storetest.Faulty // each lake's own, to the remote
	acknowledged *state              // the newest that any lake was told is shipped
}

var ledgers = []string{"left", "right"}

// stateOf reads both tables at one moment, and checks that they are as one transaction left them.
func (v *rivalry) stateOf(ctx context.Context, lake *table.Lake) (*state, error) {
	moment, err := lake.Snapshot(ctx, table.At{})
	if err != nil {
		return nil, err
	}
	defer moment.Close()
	var found [2]map[int64]int64
	for i, name := range ledgers {
		snapshot, err := moment.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		defer snapshot.Close()
		found[i] = map[int64]int64{}
		for batch, err := range snapshot.Scan(ctx, table.Query{}) {
			if err != nil {
				return nil, err
			}
			for _, row := range tabletest.RowTexts(batch) {
				var key, id int64
				if _, err := fmt.Sscanf(row, "%d,%d", &key, &id); err != nil {
					return nil, err
				}
				found[i][key] = id
			}
		}
	}
	s, _ := v.states.Load(slices.Max(append(slices.Collect(maps.Values(found[0])), 0)))
	if want := s.(*state).rows; !maps.Equal(found[0], want) || !maps.Equal(found[1], want) {
		return nil, fmt.Errorf("the tables have %v, which is no moment of the model; the nearest has %v", found, want)
	}
	return s.(*state), nil
}

// transact makes the state after another. One in four is large enough to write files.
func (v *rivalry) transact(ctx context.Context, lake *table.Lake, from *state, r *rand.Rand) (*state, error) {
	next, key, padding := &state{v.lastID.Add(1), from, maps.Clone(from.rows)}, r.Int64N(8), new(strings.Builder)
	next.rows[key] = next.id
	v.states.Store(next.id, next)
	for large := r.IntN(4) == 0; large && padding.Len() < 80_000; {
		fmt.Fprintf(padding, "%x", r.Uint64())
	}
	_, err := lake.Transact(ctx, func(tx *table.Tx) error {
		for _, name := range ledgers {
			ledger, err := tx.Table(ctx, name)
			if err == nil {
				_, err = ledger.Write(ctx, tabletest.Rows(fmt.Sprintf("id:int64,n:int64,text %d,%d,%s", key, next.id, padding)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return next, err
}

// acknowledge checks that the states which lakes are told are shipped lie on one line.
func (v *rivalry) acknowledge(s *state) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if s.includes(v.acknowledged) {
		v.acknowledged = s
	} else if !v.acknowledged.includes(s) {
		return fmt.Errorf("both state %d and its rival %d were acknowledged as shipped", s.id, v.acknowledged.id)
	}
	return nil
}

// live writes to a lake and ships it, with shippers that are often killed. It ends when the lake is fenced, or after writing has
// ended, once all is shipped.
func (v *rivalry) live(ctx, writing context.Context, lake *table.Lake, now *state, r *rand.Rand) error {
	door := storetest.Wrap(v.remote)
	v.mu.Lock()
	v.doors = append(v.doors, door)
	v.mu.Unlock()
	for {
		shipping, kill := context.WithCancel(ctx)
		var shipper errgroup.Group
		shipper.Go(func() error {
			o := ship.Options{Keep: v.keep, Interval: time.Millisecond, Patience: 40 * time.Millisecond, CheckpointAfter: 128 << 10}
			return ship.New(engineOf(lake), door, o).Run(shipping, context.Background())
		})
		last := writing.Err() != nil
		err := func() (err error) {
			for range 1 + r.IntN(12) {
				if now, err = v.transact(ctx, lake, now, r); err != nil {
					return err
				}
				time.Sleep(time.Duration(r.IntN(4000)) * time.Microsecond)
			}
			if r.IntN(4) == 0 {
				ledger, err := lake.Table(ctx, ledgers[r.IntN(2)])
				if err != nil {
					return err
				}
				if err := errors.Join(ledger.Compact(ctx, table.CompactOptions{}), engineOf(lake).Log.RequestPurge(ctx)); err != nil {
					return err
				}
			}
			patience := time.Duration(r.IntN(300)) * time.Millisecond
			if last {
				patience = 2 * time.Minute
			}
			waiting, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if err := lake.WaitShipped(waiting); err == nil {
				return v.acknowledge(now)
			} else if last || waiting.Err() == nil {
				return err
			}
			return nil
		}()
		kill()
		if ended := shipper.Wait(); !errors.Is(ended, context.Canceled) && !errors.Is(ended, table.ErrFenced) {
			return errors.Join(err, ended)
		}
		if err != nil || last {
			return err
		}
	}
}

// stall holds up each request of the lakes that there are now, until resume is called.
func (v *rivalry) stall() (resume func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	resumed := make(chan struct{})
	for _, door := range v.doors {
		door.SetRule(func(storetest.Call) storetest.Fault {
			<-resumed
			return storetest.Fault{}
		})
	}
	return func() { close(resumed) }
}

// recover returns a lake of the newest moment or of an earlier one, and the state that it is in.
func (v *rivalry) recover(ctx context.Context, at time.Time) (_ *table.Lake, _ *state, remove func(), _ error) {
	v.mu.Lock()
	acknowledged := v.acknowledged
	v.mu.Unlock()
	dir := v.t.TempDir()
	lake, _, err := recoverInto(ctx, v.remote, dir, at, table.Options{})
	if err != nil {
		return nil, nil, nil, err
	}
	remove = func() { _ = errors.Join(lake.Close(), os.RemoveAll(dir)) }
	s, err := v.stateOf(ctx, lake)
	if err == nil {
		_, err = lake.Verify(ctx)
	}
	if err == nil && at.IsZero() && !s.includes(acknowledged) {
		err = fmt.Errorf("the newest moment is state %d, which lacks the acknowledged state %d", s.id, acknowledged.id)
	}
	if err != nil {
		remove()
		return nil, nil, nil, fmt.Errorf("in a recovered lake: %v", err) //nolint:errorlint // no class excuses it
	}
	return lake, s, remove, nil
}

// read reads a replica again and again, until writing has ended.
func (v *rivalry) read(ctx, writing context.Context) error {
	for replica := (*table.Lake)(nil); writing.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if replica == nil {
			replica = openReplica(v.t, v.remote)
			continue
		}
		err := remote.CatchUp(ctx, replica)
		if err == nil {
			_, err = v.stateOf(ctx, replica)
		}
		if err == nil {
			v.reads++
		} else if !excused(err) {
			return fmt.Errorf("at a replica: %w", err)
		}
	}
	return nil
}

// Lakes write and ship at once, beside eager cleaning and readers. Each lake that is recovered from the newest moment tries to take over.
func TestSimulationOfRivalLakes(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 2))
		faulty, calm := unreliable(t, seed, 0.02+r.Float64()/8)
		first := &state{rows: map[int64]int64{}}
		v := &rivalry{t: t, remote: faulty, keep: time.Duration(1+r.IntN(200)) * time.Millisecond, acknowledged: first}
		v.states.Store(first.id, first)

		lake, err := table.Open(t.TempDir(), table.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer lake.Close()
		spec := table.Spec{Key: []string{"id"}, Settings: map[string]string{"retain": "0s"}}
		spec.Schema, err = table.ParseSchema("id int64, n int64, text string")
		for _, name := range ledgers {
			if err := errors.Join(err, tabletest.ErrorOf(lake.Create(t.Context(), name, spec))); err != nil {
				t.Fatal(err)
			}
		}

		all, ctx := errgroup.WithContext(t.Context())
		writing, stopWriting := context.WithCancel(ctx)
		var living, survivors, takeovers atomic.Int64
		start := func(lake *table.Lake, now *state, remove func()) {
			own := rand.New(rand.NewPCG(r.Uint64(), 0))
			living.Add(1)
			all.Go(func() error {
				defer remove()
				defer living.Add(-1)
				err := v.live(ctx, writing, lake, now, own)
				if remotes, _ := lake.Remotes(ctx); errors.Is(err, table.ErrFenced) {
					if !strings.Contains(remotes[0].LastError, "since this one was recovered") {
						takeovers.Add(1)
					}
					return nil
				}
				survivors.Add(1)
				return err
			})
		}
		start(lake, first, func() {})
		all.Go(func() error { return v.read(ctx, writing) })
		all.Go(func() error {
			defer stopWriting()
			defer calm()
			// A recovered lake can take over only while the others stall.
			turn := func(stalls bool) error {
				var at time.Time
				if stalls {
					defer v.stall()()
				} else if r.IntN(2) == 0 {
					at = time.Now().Add(-time.Duration(r.Int64N(int64(2 * v.keep))))
				}
				lake, now, remove, err := v.recover(ctx, at)
				switch {
				case err != nil:
					return err
				case at.IsZero() && living.Load() < 3:
					start(lake, now, remove)
					time.Sleep(time.Duration(r.IntN(500)) * time.Millisecond)
				default:
					remove()
				}
				return nil
			}
			for turns := 0; turns < 6 && ctx.Err() == nil; time.Sleep(time.Duration(r.IntN(100)) * time.Millisecond) {
				if err := turn(r.IntN(3) > 0); err == nil {
					turns++
				} else if !excused(err) {
					return err
				}
			}
			return nil
		})
		if err := all.Wait(); err != nil {
			t.Fatal(err)
		}
		_, _, remove, err := v.recover(t.Context(), time.Time{})
		if err != nil || survivors.Load() == 0 {
			t.Fatalf("in the end, with %d lakes that are not fenced: %v", survivors.Load(), err)
		}
		remove()
		t.Logf("%d transactions, %d takeovers, %d reads of the replica", v.lastID.Load(), takeovers.Load(), v.reads)
	})
}
