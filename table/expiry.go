package table

import (
	"context"

	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/expiry"
)

// CountExpired counts the rows of a commit that maintenance would delete now, by the settings expire-by and expire-after. For the
// commit that [Table.Alter] returned, it is how many rows a change of those settings removes.
func (t *Table) CountExpired(ctx context.Context, at At) (int64, error) {
	return engine.Call(ctx, t.eng(), func(ctx context.Context) (int64, error) {
		pin, done, err := t.pinForRead(ctx, at)
		if err != nil {
			return 0, err
		}
		defer done()
		return expiry.Count(ctx, t.eng(), pin.Snapshot)
	})
}
