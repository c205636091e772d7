package model

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// batchWriter is a table's or a stream's writer.
type batchWriter interface {
	Write(context.Context, arrow.RecordBatch) error
	Close() error
}

// writer is a commit in the making.
type writer struct {
	out       batchWriter
	layout    *layout
	began     int64
	stream    string
	bound     []int // the groups that it may write; nil for all
	readAt    *int64
	overwrite *condition
	inputs    []input
	// evolvedFrom is the layout that it began with, if its own has more or wider columns.
	evolvedFrom *layout
}

func (d *Driver) randomGroups() []int {
	if l := d.model.head().layout; l.keyed() && d.oneIn(4) {
		return some(&d.generator, l.allGroups())
	}
	return nil
}

// recentCommit favours the last few.
func (d *Driver) recentCommit() int64 {
	return max(0, d.model.newest()-d.Int64N(pick(&d.generator, 2, 5, d.model.newest()+1)))
}

// newWriter returns nil if the table refuses the writer for an allowed reason.
func (d *Driver) newWriter(ctx context.Context) (*writer, error) {
	l := d.model.head().layout
	w := &writer{layout: l, began: d.model.newest(), bound: d.randomGroups()}
	o := table.WriterOptions{SizeHint: pick[int64](&d.generator, 0, 0, 0, int64(d.keys))}
	if d.oneIn(12) {
		w.bound, w.overwrite = nil, &condition{}
		if columns := l.overwritable(); len(columns) > 0 && !d.oneIn(4) {
			*w.overwrite = d.randomCondition(columns, d.IntN(2))
		}
		o.Overwrite, o.Where, o.Params = true, w.overwrite.text, w.overwrite.params
	}
	var want outcome
	if (l.keyed() || o.Overwrite) && d.oneIn(5) {
		w.began = max(d.recentCommit(), min(d.repartitioned, d.model.newest()))
		w.readAt = &w.began
		want.mayFail(w.began < d.model.floor, table.ErrExpired)
	}
	if o.Evolve = d.oneIn(12); o.Evolve {
		w.evolvedFrom, w.layout = l, d.randomEvolution(l, w.bound)
		d.logf("evolving to %v:", w.layout)
	}
	o.Groups, o.ReadAt = l.groupNames(w.bound), w.readAt
	d.logf("writer %p: groups %v, transaction %v from %d, overwrite %v", w, o.Groups, w.readAt != nil, w.began, w.overwrite)
	opened, err := d.table.NewWriter(ctx, o)
	if ok, err := d.checkOutcome(want, err); !ok {
		return nil, err
	}
	w.out, d.writers = opened, append(d.writers, w)
	return w, nil
}

// closeWriter closes a writer, which aborts it unless it has committed.
func (d *Driver) closeWriter(w *writer) error {
	d.writers = slices.DeleteFunc(d.writers, func(other *writer) bool { return other == w })
	return w.out.Close()
}

func (w *writer) partitions() condition {
	if w.overwrite == nil {
		return condition{}
	}
	return *w.overwrite
}

func (d *Driver) writeRandomInputs(ctx context.Context, w *writer) (bool, error) {
	inputs := d.randomInputs(w.layout, w.bound, w.partitions(), math.MaxInt)
	if d.oneIn(30) {
		inputs = slices.Insert(inputs, d.IntN(len(inputs)+1), d.badInput(w.layout, w.bound))
	}
	return d.writeInputs(ctx, w, inputs)
}

// writeInputs writes inputs in batches cut at random. It reports false if the writer was refused, and is gone.
func (d *Driver) writeInputs(ctx context.Context, w *writer, inputs []input) (bool, error) {
	d.logf("writer %p takes %s", w, describe(w.layout, inputs))
	w.inputs = append(w.inputs, inputs...)
	_, want := d.expect(w)
	want.mustFail = false // until the commit
	for len(inputs) > 0 {
		n := pick(&d.generator, len(inputs), 1+d.IntN(len(inputs)), min(len(inputs), 1+max(d.keys, len(inputs))/10))
		batch := d.batchOf(w.layout, inputs[:n])
		ok, err := d.checkOutcome(want, w.out.Write(ctx, batch))
		batch.Release()
		if !ok {
			return false, errors.Join(err, d.closeWriter(w))
		}
		inputs = inputs[n:]
	}
	return true, nil
}

// expect returns a writer's changes, and what would come of committing them now.
func (d *Driver) expect(w *writer) ([]change, outcome) {
	var want outcome
	changes, err := changesOf(w.layout, w.bound, w.inputs)
	want.fails(err != nil, table.ErrInvalid)
	changes, fits := changesUnder(d.model.head().layout, changes)
	want.mayFail(!fits, table.ErrConflict) // unless a later change hides the value
	want.fails(slices.ContainsFunc(w.inputs, func(in input) bool { return !w.partitions().keeps(in.carried) }), table.ErrInvalid)
	want.fails(d.model.touchesClaimed(w.stream, changes), table.ErrConflict)
	want.mayFail(err != nil && d.model.claimed(w.stream, w.layout.allGroups()), table.ErrConflict)
	if w.overwrite != nil {
		d.model.checkOverwrite(&want, w.began, *w.overwrite)
	} else if w.readAt != nil {
		d.model.checkTransaction(&want, w.began, changes)
	}
	return changes, want
}

func (d *Driver) commit(ctx context.Context, w *writer) error {
	d.logf("writer %p commits", w)
	changes, want := d.expect(w)
	next := d.model.clone()
	if len(changes) > 0 || w.overwrite != nil {
		next.commit(changes, w.overwrite)
		if w.evolvedFrom != nil {
			v := &next.versions[next.newest()]
			v.layout = w.evolve(v.layout)
			v.content = v.withDefaults(v.layout)
		}
	}
	err := d.attempt(next, want, func() error { return next.checkCommit(w.out.(*table.Writer).Commit(ctx)) })
	return errors.Join(err, d.closeWriter(w))
}

// checkCommit checks that a call which succeeded gave the newest commit's number.
func (h *history) checkCommit(c table.Commit, err error) error {
	if err == nil && c.Number != h.newest() {
		return wrongf("got %+v, want commit %d", c, h.newest())
	}
	return err
}

func (d *Driver) write(ctx context.Context) error {
	if d.oneIn(3) {
		return d.writeBatch(ctx)
	}
	w, err := d.newWriter(ctx)
	if w == nil {
		return err
	}
	for range pick(&d.generator, 1, 1, 1, 2, 3) {
		if ok, err := d.writeRandomInputs(ctx, w); !ok {
			return err
		}
	}
	return d.commit(ctx, w)
}

// writeBatch makes one small commit or, to give maintenance something to merge, many.
func (d *Driver) writeBatch(ctx context.Context) error {
	l := d.model.head().layout
	for range pick(&d.generator, 1, 1, 1, 1, 1, 1, 1, 4, 18) {
		w := &writer{layout: l, inputs: d.randomInputs(l, nil, condition{}, 300)}
		if len(w.inputs) == 0 {
			continue
		}
		d.logf("write %s", describe(l, w.inputs))
		changes, want := d.expect(w)
		next, batch := d.model.clone(), d.batchOf(l, w.inputs)
		next.commit(changes, nil)
		err := d.attempt(next, want, func() error { return next.checkCommit(d.table.Write(ctx, batch)) })
		batch.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// beginWriter leaves a writer open while other operations run.
func (d *Driver) beginWriter(ctx context.Context) error {
	w, err := d.newWriter(ctx)
	if w != nil {
		_, err = d.writeRandomInputs(ctx, w)
	}
	return err
}

func (d *Driver) continueWriter(ctx context.Context) (err error) {
	if len(d.writers) > 0 {
		_, err = d.writeRandomInputs(ctx, pick(&d.generator, d.writers...))
	}
	return err
}

func (d *Driver) finishWriter(ctx context.Context) error {
	if len(d.writers) == 0 {
		return nil
	}
	w := pick(&d.generator, d.writers...)
	if d.oneIn(8) {
		d.logf("writer %p aborts", w)
		return d.closeWriter(w)
	}
	return d.commit(ctx, w)
}

func (d *Driver) deleteWhere(ctx context.Context) error {
	head, next := d.model.head(), d.model.clone()
	columns := head.layout.partitionColumns()
	if len(columns) == 0 || d.oneIn(2) {
		columns = head.layout.readable()
	}
	where := d.randomCondition(columns, d.IntN(2))
	if extremes := d.extremeColumns(); len(extremes) > 0 && d.oneIn(2) {
		c := pick(&d.generator, extremes...)
		where = comparison(c, pick(&d.generator, "<", ">"), d.likelyValue(c))
	}
	if where.showsPartitioning() {
		return nil
	}
	d.logf("delete where %v", where)
	if where.onlyOfPartitions() {
		next.commit(nil, &where)
	} else {
		next.delete(where)
	}
	return d.attempt(next, outcome{}, func() error { return next.checkCommit(d.table.Delete(ctx, where.text, where.params...)) })
}

// deletes returns a delete for some groups of each row that a condition keeps.
func (v version) deletes(where condition, groups []int) (deletes []change) {
	for _, r := range v.rows(where) {
		deletes = append(deletes, change{v.layout, v.entries[v.layout.keyOf(r)].key, true, groups})
	}
	return deletes
}

// commitEnds returns where a load that commits every so many rows ends each commit: never directly after a -U, unless
// what follows cannot be its +U.
func commitEnds(inputs []input, every int) (ends []int) {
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
	inputs := d.randomInputs(l, nil, condition{}, math.MaxInt)
	if len(inputs) == 0 || d.model.claimed("", l.allGroups()) {
		return nil
	}
	o := table.LoaderOptions{EveryRows: int64(1 + len(inputs)/(1+d.IntN(5)))}
	name := d.randomStream()
	if d.oneIn(2) {
		if err := d.openStream(ctx, name, nil); err != nil {
			return err
		}
		o.Stream = d.streams[name]
	}
	next, start := d.model, 0
	for _, end := range commitEnds(inputs, int(o.EveryRows)) {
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
	return d.attempt(next, outcome{}, func() error {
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
}

func (d *Driver) runLoader(ctx context.Context, o table.LoaderOptions, inputs []input, finish bool) error {
	loader, err := d.table.NewLoader(ctx, o)
	if err != nil {
		return err
	}
	for piece := range slices.Chunk(inputs, 1+d.IntN(1+len(inputs))) {
		batch := d.batchOf(d.model.head().layout, piece)
		err := loader.Write(ctx, batch)
		batch.Release()
		if err != nil {
			return errors.Join(err, loader.Close())
		}
	}
	if finish {
		err = loader.Finish(ctx)
	}
	return errors.Join(err, loader.Close())
}
