package write

import (
	"cmp"
	"context"

	"github.com/tarnlake/tarn/internal/budget"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// runs holds a writer's rows within its share of memory. While one run is spilled, the next one fills.
type runs struct {
	out   output // the spill's while there is one
	share budget.Share

	filling     *changes
	other       *changes // being spilled, or empty and kept for its memory
	otherWeight int

	spilled chan error // nil unless a spill is under way
	cancel  context.CancelFunc
}

func (r *runs) start(eng *engine.Engine, t *manifest.Table, o Options) {
	r.share, r.filling = eng.Writers.Share(), new(changes)
	r.out = output{
		eng: eng, table: t, reservation: eng.Log.Reserve(), sizes: sizesFor(eng.Writers.Total(), t.Schema()),
		overwrite: o.Overwrite, transaction: o.ReadAt != nil && !o.Overwrite, expectedRows: o.ExpectedRows,
	}
}

// borrow makes c the only run.
func (r *runs) borrow(c *changes) {
	r.filling = c
	r.share.Hold(int64(keyOverhead * c.rows))
}

// add copies rows of c: those listed, or all if there is no list.
func (r *runs) add(ctx context.Context, c *changes, rows []int32, s *schema.Schema, partitions []string) error {
	if r.filling.rows > 0 && r.filling.weightWith(c, s) > r.out.sizes.run {
		if err := r.spill(ctx, s, partitions); err != nil {
			return err
		}
	}
	first := r.filling.rows == 0
	r.filling.add(c, rows)
	weight := r.filling.weight(s)
	if first && r.filling.rows > 0 {
		r.reserve(weight)
	}
	if r.share.Hold(int64(weight + r.otherWeight)); !r.share.Over() || r.filling.rows == 0 {
		return nil
	}
	if err := r.spill(ctx, s, partitions); err != nil {
		return err
	}
	if err := r.wait(ctx); err != nil {
		return err
	}
	r.free()
	return nil
}

// reserve sizes a new run at once if it is known to grow large, which saves copying it as it grows.
func (r *runs) reserve(weight int) {
	times := float64(r.otherWeight) / float64(weight)
	if r.other == nil && len(r.out.targets) == 0 {
		times = min(float64(r.out.sizes.run)/float64(weight), float64(r.out.expectedRows)/float64(r.filling.rows))
	}
	if times > 1 {
		r.filling.reserve(times)
	}
}

// spill starts writing the run that was filling.
func (r *runs) spill(ctx context.Context, s *schema.Schema, partitions []string) error {
	if err := r.wait(ctx); err != nil {
		return err
	}
	// The spill outlives the call that starts it, so it ends with the writer or the lake, not with ctx.
	ctx, leave, err := r.out.eng.Begin(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	full := &run{changes: r.filling, schema: s, partitions: partitions}
	if r.filling = r.other; r.filling == nil {
		r.filling = new(changes)
	}
	r.filling.empty()
	r.other, r.otherWeight = full.changes, full.weight(s)
	ctx, r.cancel = context.WithCancel(ctx)
	spilled := make(chan error, 1)
	r.spilled = spilled
	go func() {
		defer leave()
		spilled <- r.out.write(ctx, full)
	}()
	return nil
}

// wait returns once no spill is under way, with its error.
func (r *runs) wait(ctx context.Context) (err error) {
	if r.spilled == nil {
		return nil
	}
	select {
	case err = <-r.spilled:
		r.cancel()
	case <-ctx.Done():
		r.cancel()
		err = cmp.Or(ctx.Err(), <-r.spilled)
	}
	r.spilled = nil
	return err
}

// finish writes the last run, and makes all files durable.
func (r *runs) finish(ctx context.Context, s *schema.Schema, partitions []string) error {
	if err := r.wait(ctx); err != nil {
		return err
	}
	if r.filling.rows > 0 {
		if err := r.out.write(ctx, &run{changes: r.filling, schema: s, partitions: partitions, last: true}); err != nil {
			return err
		}
	}
	r.free()
	return r.out.finish(ctx, s)
}

// free gives back all memory. No spill may be under way.
func (r *runs) free() {
	r.filling.free()
	if r.other != nil {
		r.other.free()
	}
	r.other, r.otherWeight = nil, 0
	r.share.Hold(0)
}

// close stops any spill, and removes the files that no commit took.
func (r *runs) close() {
	if r.spilled != nil {
		r.cancel()
		_ = r.wait(context.Background()) // it was cancelled
	}
	r.free()
	r.out.discard()
}
