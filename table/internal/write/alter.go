package write

import (
	"context"
	"errors"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// errConverts says that an alteration needs more than the timeline.
var errConverts = errors.New("the alteration converts a column")

// Alter changes a table's schema, its settings or both, and returns its commit after that. It calls change with the newest state,
// and again if another change came between; nil leaves either as it is.
func Alter(ctx context.Context, eng *engine.Engine, id manifest.TableID, change func(*manifest.Table) (*schema.Schema, *schema.Settings, error)) (int64, error) {
	outcome, err := eng.Log.Alter(ctx, id, func(t *manifest.Table) (*schema.Schema, *schema.Settings, error) {
		next, settings, err := change(t)
		if err == nil && next != nil && next.Converts(t.Schema()) {
			err = errConverts
		}
		return next, settings, err
	})
	if !errors.Is(err, errConverts) {
		return outcome.Commit.Number, err
	}
	reservation := eng.Log.Reserve()
	defer reservation.Release()
	var c *converter
	defer func() { c.close() }()
	attempt := func() (outcome manifest.Outcome, err error) {
		pin, err := eng.Log.Pin(ctx, id)
		if err != nil {
			return outcome, err
		}
		defer pin.Release()
		t := pin.Table
		w := manifest.Write{BaseSchema: t.Schema().Since, BaseSettings: &t.Settings}
		if w.Schema, w.Settings, err = change(t); err != nil {
			return outcome, err
		}
		if w.Schema == nil || !w.Schema.Converts(t.Schema()) {
			return eng.Log.Commit(ctx, id, w)
		}
		if c == nil {
			c = newConverter(eng, t, reservation)
		}
		if err := c.convert(ctx, pin.Snapshot, t.Schema(), w.Schema, noPartition); err != nil {
			return outcome, err
		}
		w.Conversion = c.conversion
		if outcome, err = eng.Log.Commit(ctx, id, w); outcome.Committed || errors.Is(err, fault.ErrUncertain) {
			c.keep()
		} else if outcome.Stale {
			err = c.overtake(nil)
		}
		return outcome, err
	}
	for {
		if outcome, err := attempt(); err != nil || !outcome.Stale {
			return outcome.Commit.Number, err
		}
	}
}
