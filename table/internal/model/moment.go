package model

import (
	"context"
	"maps"
	"math/rand/v2"

	"github.com/tarnlake/tarn/table"
)

// Moment is the model as it was between two steps.
type Moment struct{ then Driver }

// Moment returns the model as it is now.
func (d *Driver) Moment() Moment {
	then := *d
	then.model, then.views, then.session = d.model.clone(), maps.Clone(d.views), session{}
	return Moment{then}
}

// Check compares a copy of the lake with the moment. It may refresh the copy's views, and leaves out those of a read-only one.
func (m Moment) Check(ctx context.Context, lake *table.Lake) (err error) {
	d := m.then
	d.Rand, d.trace, d.lakes = rand.New(rand.NewPCG(0, 0)), nil, []*table.Lake{lake}
	if lake.ReadOnly() {
		d.views = nil
	}
	if d.table, err = d.find(ctx, tablePrefix); err != nil {
		return err
	}
	return d.Verify(ctx)
}
