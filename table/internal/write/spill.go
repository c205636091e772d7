package write

import (
	"cmp"
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// spiller keeps a writer's rows within its share of memory. While one run is written to files, the next one fills.
type spiller struct {
	out   output // used only by the spill while there is one
	share engine.Share

	filling        *changes
	other          *changes // being spilled, or empty and kept for its memory
	otherFootprint int

	spilled chan error // nil unless a spill is under way
	cancel  context.CancelFunc
}

func (r *spiller) start(eng *engine.Engine, t *manifest.Table, o Options) {
	r.share, r.filling = eng.Writers.Share(), new(changes)
	r.out = output{
		eng: eng, table: t, reservation: eng.Log.Reserve(), sizes: sizesFor(eng.Writers.Total(), t.Schema()),
		overwrite: o.Overwrite, transaction: o.ReadAt != nil && !o.Overwrite, expectedRows: o.ExpectedRows,
	}
	if o.Stage == nil {
		r.out.inlineRoom = eng.Log.InlineRoom()
	}
}

// borrow makes c the only run.
func (r *spiller) borrow(c *changes) {
	r.filling = c
	r.share.Hold(int64(keyOverhead * c.rows))
}

// add copies rows of c: those listed, or all if there is no list.
func (r *spiller) add(ctx context.Context, c *changes, rows []int32, s *schema.Schema, partitions []string) error {
	if r.filling.rows > 0 && r.filling.footprintWith(c, s) > r.out.sizes.run {
		if err := r.spill(ctx, s, partitions); err != nil {
			return err
		}
	}
	first := r.filling.rows == 0
	r.filling.add(c, rows)
	footprint := r.filling.footprint(s)
	if first && r.filling.rows > 0 {
		r.reserve(footprint)
	}
	r.share.Hold(int64(footprint + r.otherFootprint))
	if !r.share.Over() || r.filling.rows == 0 {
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
func (r *spiller) reserve(footprint int) {
	times := float64(r.otherFootprint) / float64(footprint)
	if r.other == nil && len(r.out.targets) == 0 {
		times = min(float64(r.out.sizes.run)/float64(footprint), float64(r.out.expectedRows)/float64(r.filling.rows))
	}
	if times > 1 {
		r.filling.reserve(times)
	}
}

// spill starts writing the run that was filling.
func (r *spiller) spill(ctx context.Context, s *schema.Schema, partitions []string) error {
	if err := r.wait(ctx); err != nil {
		return err
	}
	// The spill outlives the call that starts it, so it ends with the writer or the lake, not with ctx.
	ctx, leave, err := r.out.eng.Begin(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	full := &run{changes: r.filling, schema: s, partitions: partitions}
	r.filling = r.other
	if r.filling == nil {
		r.filling = new(changes)
	}
	r.filling.empty()
	r.other, r.otherFootprint = full.changes, full.footprint(s)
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
func (r *spiller) wait(ctx context.Context) (err error) {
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
func (r *spiller) finish(ctx context.Context, s *schema.Schema, partitions []string) error {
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
func (r *spiller) free() {
	r.filling.free()
	if r.other != nil {
		r.other.free()
	}
	r.other, r.otherFootprint = nil, 0
	r.share.Hold(0)
}

// close stops any spill, and removes the files that no commit took.
func (r *spiller) close() {
	if r.spilled != nil {
		r.cancel()
		_ = r.wait(context.Background()) // it was cancelled
	}
	r.free()
	r.out.discard()
}
