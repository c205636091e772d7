package iceberg

import (
	"context"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/internal/publish/icebergmeta"
)

// Published is a table's newest Iceberg snapshot.
type Published struct {
	Metadata string `json:"metadata"` // the path of the metadata file
	Snapshot int64  `json:"snapshot"` // its id in Iceberg
	Commit   int64  `json:"commit"`   // the commit whose rows it has
	Rows     int64  `json:"rows"`     // how many those are
	Added    bool   `json:"added"`    // false if nothing had changed since the last publish
}

// Publish adds a table's newest commit to its Iceberg table as a snapshot, making that table if there is none.
// It waits for a publish of the same table that is running in any process, and fails if that process is stopped. If it
// fails or is cut off, readers find the previous snapshot or the new one, whole.
//
// A column whose name Iceberg reserves, or that differs from another only in case, is [table.ErrInvalid].
func Publish(ctx context.Context, t *table.Table) (p Published, err error) {
	h := (*handle.Table)(t)
	if err := h.Unbound("publishing"); err != nil {
		return p, err
	}
	eng, id := h.Engine(), h.ID()
	err = eng.Change(ctx, func(ctx context.Context) error {
		r, err := publish.Table(ctx, eng, id)
		if err == nil {
			s := r.Snapshot
			p = Published{r.Metadata, s.ID, s.Commit, s.Total.Rows[icebergmeta.Data] - s.Total.Rows[icebergmeta.PositionDeletes], r.Added}
		}
		return err
	})
	return p, err
}
