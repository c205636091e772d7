package compaction

import (
	"context"
	"errors"
	"sync"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog"
)

// run is the work on some plans that read one snapshot. It owns the files that they make until those are installed.
type run struct {
	*Service
	ctx      context.Context
	snap     manifest.Snapshot
	pin      *txnlog.Pin
	reserved txnlog.Reservation
	effort   effort
	threads  int
	yields   bool // it pauses while a background merge has the turn

	mu   sync.Mutex
	made map[manifest.File]bool
}

func (s *Service) newRun(ctx context.Context, snap manifest.Snapshot, reserved txnlog.Reservation, e effort) *run {
	return &run{Service: s, ctx: ctx, snap: snap, reserved: reserved, effort: e, threads: e.threads(), made: map[manifest.File]bool{}}
}

// begin starts a run on a table's newest state. The caller ends it.
func (s *Service) begin(ctx context.Context, id manifest.TableID, e effort) (*run, error) {
	pin, err := s.log.Pin(ctx, id)
	if err != nil {
		return nil, err
	}
	r := s.newRun(ctx, pin.Snapshot, s.log.Reserve(), e)
	r.pin = pin
	return r, nil
}

func (r *run) end() {
	r.discardRest()
	r.reserved.Release()
	r.pin.Release()
}

// window is the most bytes of rows that one plan holds in memory.
func (r *run) window() int64 { return min(r.memory/16, 256<<20) }

// proceed is called between small pieces of work, and says whether to go on.
func (r *run) proceed() error {
	if r.yields {
		r.turn.Lock()
		defer r.turn.Unlock()
	}
	return r.ctx.Err()
}

// adopt takes charge of a file that the run has made.
func (r *run) adopt(f manifest.File) {
	r.ward(r.snap.Table.ID).written.Add(f.Size)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.made[f] = true
}

// keep hands a block's files over to the timeline.
func (r *run) keep(b manifest.Block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.made, b.File)
	delete(r.made, b.Bloom)
}

// discard removes a file that the run has made. One that cannot be removed is left to a sweep.
func (r *run) discard(f manifest.File) {
	r.keep(manifest.Block{File: f})
	r.store.Forget(r.snap.Table.ID, f)
	if err := r.fs.Remove(r.store.Path(r.snap.Table.ID, f)); err != nil {
		r.warn("cannot remove an unused file", err)
	}
}

// discardRest removes what was made and not kept. No plan may be running.
func (r *run) discardRest() {
	for f := range r.made {
		r.discard(f)
	}
}

func rewriteFor(kind manifest.RewriteKind, p policy.Plan) manifest.Rewrite {
	return manifest.Rewrite{Kind: kind, Partition: p.Partition, Bucket: p.Inputs.Bucket, Inputs: manifest.IDs(p.Inputs.Blocks)}
}

// install makes the rewrites' outputs part of the table. A rewrite whose inputs have gone is dropped, which is
// no failure: whatever is still needed is planned again.
func (r *run) install(rewrites []manifest.Rewrite) error {
	if len(rewrites) == 0 {
		return nil
	}
	id := r.snap.Table.ID
	if err := r.store.SyncDir(id); err != nil {
		return err
	}
	for len(rewrites) > 0 {
		var now []manifest.Rewrite
		now, rewrites = onePerGroup(rewrites)
		applied, err := r.log.Install(r.ctx, id, now)
		uncertain := errors.Is(err, fault.ErrUncertain)
		for i := range now {
			if uncertain || err == nil && applied[i] {
				for _, b := range now[i].Outputs {
					r.keep(b)
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// onePerGroup splits off the first rewrite of each file group, since that is the most that one Install takes.
func onePerGroup(rewrites []manifest.Rewrite) (first, rest []manifest.Rewrite) {
	type group struct {
		partition string
		bucket    manifest.Bucket
	}
	seen := map[group]bool{}
	for _, r := range rewrites {
		if g := (group{r.Partition, r.Bucket}); seen[g] {
			rest = append(rest, r)
		} else {
			seen[g], first = true, append(first, r)
		}
	}
	return first, rest
}
