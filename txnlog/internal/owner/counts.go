package owner

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
)

// CountRows adds to a table's count of rejected rows, and returns all its counts.
var CountRows = fromMemory(47, 0, (*Owner).countRows)

// CountRowsRequest has the rows that a writer has rejected, if any.
type CountRowsRequest struct {
	Rejected int64 `cbor:"Rejected,omitzero"`
}

// CountedRows are a table's counts.
type CountedRows struct {
	Counts manifest.RowCounts `cbor:"Counts"`
}

func (o *Owner) countRows(_ context.Context, id manifest.TableID, q CountRowsRequest) (CountedRows, error) {
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	t := o.listed(id)
	if t == nil {
		return CountedRows{}, errDropped
	}
	t.counts.Rejected += q.Rejected
	return CountedRows{t.counts}, nil
}
