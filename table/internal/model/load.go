package model

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/table"
)

// cuts returns where a load that commits every so many rows ends each commit: never directly after a -U, unless
// what follows cannot be its +U.
func cuts(inputs []input, every int) (ends []int) {
	for end := 0; end < len(inputs); ends = append(ends, end) {
		if end = min(end+every, len(inputs)); end < len(inputs) && inputs[end-1].op == "-U" && inputs[end].op != "-U" {
			end++
		}
	}
	return ends
}

// load writes one input as several commits. A stream's load is first cut off somewhere, and then resumed.
func (d *Driver) load(ctx context.Context) error {
	l := d.model.head().layout
	inputs := d.randomInputs(l, nil, condition{}, d.commitSize())
	if len(inputs) == 0 || d.model.claimed("", l.allGroups()) {
		return nil
	}
	o := table.LoaderOptions{EveryRows: int64(1 + len(inputs)/(1+d.IntN(5)))}
	if name := d.randomStream(); d.oneIn(2) {
		if err := d.openStream(ctx, name, nil); err != nil {
			return err
		}
		o.Stream = d.streams[name]
	}
	next, start := d.model, 0
	for _, end := range cuts(inputs, int(o.EveryRows)) {
		changes, err := changesOf(l, nil, inputs[start:end])
		if err != nil {
			return err
		}
		next, start = next.clone(), end
		next.commit(changes, nil)
		d.pending = append(d.pending, next)
	}
	var last table.Commit
	o.OnCommit = func(c table.Commit) { last = c }
	d.logf("load, every %d, %s", o.EveryRows, describe(l, inputs))
	_, err := d.attempt(next, outcome{}, func() error {
		if o.Stream != nil {
			given := d.IntN(len(inputs) + 1)
			d.logf("  cut off after %d rows", given)
			if err := d.runLoader(ctx, o, inputs[:given], false); err != nil {
				return err
			}
			o.Resume = last.Number > 0
		}
		err := d.runLoader(ctx, o, inputs, true)
		return next.checkCommit(last, err)
	})
	return err
}

func (d *Driver) runLoader(ctx context.Context, o table.LoaderOptions, inputs []input, finish bool) error {
	loader, err := d.table.NewLoader(ctx, o)
	if err != nil {
		return err
	}
	for piece := range slices.Chunk(inputs, 1+d.IntN(1+len(inputs))) {
		batch := d.batchOf(d.model.head().layout, piece)
		err := loader.Write(ctx, batch)
		if batch.Release(); err != nil {
			return errors.Join(err, loader.Close())
		}
	}
	if finish {
		err = loader.Finish(ctx)
	}
	return errors.Join(err, loader.Close())
}
