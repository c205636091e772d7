package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/table"
)

func (d *Driver) randomStream() string { return pick(&d.generator, "a", "a", "b") }

// openStream replaces the stream's writer, unless another stream has claimed one of the groups.
func (d *Driver) openStream(ctx context.Context, name string, claim []int) error {
	d.logf("open stream %s, claiming %v", name, claim)
	next := d.model.clone()
	s, exists := next.streams[name]
	if !exists {
		s = stream{committed: map[int64]epoch{}, prepared: map[int64]epoch{}}
	}
	s.claims = slices.Concat(s.claims, claim)
	next.streams[name] = s
	var want outcome
	want.fails(d.model.claimed(name, claim), table.ErrConflict)
	return d.attempt(next, want, func() error {
		o := table.StreamOptions{Groups: next.head().layout.groupNames(claim), Claim: claim != nil}
		opened, err := d.table.OpenStream(ctx, name, o)
		if err == nil {
			d.streams[name] = opened
		}
		return err
	})
}

// manageStream opens, claims for or drops a stream, and checks that its earlier writer is fenced.
func (d *Driver) manageStream(ctx context.Context) (err error) {
	name, l := d.randomStream(), d.model.head().layout
	earlier := d.streams[name]
	if s, exists := d.model.streams[name]; exists && (s.claims != nil || d.oneIn(4)) {
		d.logf("drop stream %s", name)
		next := d.model.clone()
		delete(next.streams, name)
		delete(d.streams, name)
		err = d.attempt(next, outcome{}, func() error { return d.table.DropStream(ctx, name) })
	} else {
		if l.keyed() && d.oneIn(2) {
			err = d.openStream(ctx, name, some(&d.generator, l.allGroups()))
		}
		if err == nil { // a writer that is bound to no group, and keeps the claims
			err = d.openStream(ctx, name, nil)
		}
	}
	if err != nil || earlier == nil {
		return err
	}
	_, err = earlier.Write(ctx, nil, table.Checkpoint{State: []byte("zombie")})
	return errorOf(d.checkOutcome(outcome{true, []error{table.ErrFenced}}, err))
}

func (d *Driver) newEpochWriter(ctx context.Context, name string, bound []int) (*writer, error) {
	if d.streams[name] == nil {
		if err := d.openStream(ctx, name, nil); err != nil {
			return nil, err
		}
	}
	w := &writer{layout: d.model.head().layout, stream: name, bound: bound}
	d.logf("writer %p: stream %s, groups %v", w, name, bound)
	opened, err := d.streams[name].NewWriter(ctx, table.WriterOptions{Groups: w.layout.groupNames(bound)})
	if err != nil {
		return nil, err
	}
	w.out = opened
	return w, nil
}

// writeEpoch commits or prepares an epoch above the last one committed.
func (d *Driver) writeEpoch(ctx context.Context) (err error) {
	w, err := d.newEpochWriter(ctx, d.randomStream(), d.randomGroups())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.out.Close()) }()
	if ok, err := d.writeRandomInputs(ctx, w); !ok {
		return err
	}
	if d.oneIn(8) {
		if err := pick(&d.generator, d.alter, d.grow, d.clean)(ctx); err != nil {
			return err
		}
	}
	changes, want := d.expect(w)
	e, next := epoch{bound: w.bound, inputs: w.inputs, changes: changes}, d.model.clone()
	s := next.streams[w.stream]
	number := s.last + 1 + d.Int64N(3)
	if d.oneIn(2) {
		e.state = fmt.Append(nil, "offset ", d.IntN(100))
	}
	checkpoint, sink := table.Checkpoint{Epoch: &number, State: e.state}, w.out.(*table.EpochWriter)
	if _, replaces := s.prepared[number]; replaces || d.oneIn(2) {
		d.logf("writer %p prepares epoch %d", w, number)
		s.prepared[number] = e
		if replaces { // after a fault, nothing shows which of the two is prepared
			d.afterFault = func(ctx context.Context) error { return d.abortEpoch(ctx, w.stream, number) }
		}
		return d.attempt(next, want, func() error { return errorOf(sink.Prepare(ctx, checkpoint)) })
	}
	d.logf("writer %p commits epoch %d", w, number)
	for prepared := range s.prepared {
		want.fails(prepared < number, table.ErrConflict)
	}
	next.commitEpoch(w.stream, number, e)
	return d.attempt(next, want, func() error { return next.checkCommit(sink.Commit(ctx, checkpoint)) })
}

// replayEpoch writes an epoch at or below the last one, with the changes that it had or with others.
func (d *Driver) replayEpoch(ctx context.Context) (err error) {
	name, l := d.randomStream(), d.model.head().layout
	s := d.model.streams[name]
	if s.last == 0 {
		return nil
	}
	number := max(1, s.last-d.Int64N(4))
	e, committed := s.committed[number]
	inputs := slices.Clone(e.inputs)
	if !slices.ContainsFunc(inputs, func(in input) bool { return in.op == "-U" }) {
		d.Shuffle(len(inputs), func(i, j int) { inputs[i], inputs[j] = inputs[j], inputs[i] })
	}
	if d.oneIn(3) {
		inputs = append(d.randomInputs(l, e.bound, condition{}, 1), inputs...)
	}
	if slices.ContainsFunc(inputs, func(in input) bool { return !l.hasColumnsOf(in.carried) || !l.takes(in.carried) }) {
		return nil
	}
	w, err := d.newEpochWriter(ctx, name, e.bound)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.out.Close()) }()
	if ok, err := d.writeInputs(ctx, w, inputs); !ok {
		return err
	}
	changes, want := d.expect(w)
	want.mustFail = false // whether a claim or the epoch is looked at first is left open
	differs := !committed || len(changes) != len(e.changes)
	want.fails(differs, table.ErrConflict)
	d.logf("writer %p replays epoch %d", w, number)
	c, err := w.out.(*table.EpochWriter).Commit(ctx, table.Checkpoint{Epoch: &number})
	if err == nil && !c.Skipped {
		return wrongf("got %+v, want the epoch skipped", c)
	}
	return errorOf(d.checkOutcome(want, err))
}

// commitOrAbortEpoch commits or aborts an epoch, which is likely to be prepared.
func (d *Driver) commitOrAbortEpoch(ctx context.Context) error {
	name := d.randomStream()
	s, exists := d.model.streams[name]
	if !exists {
		return nil
	}
	prepared := slices.Sorted(maps.Keys(s.prepared))
	number := pick(&d.generator, slices.Concat(prepared, prepared, []int64{max(s.last, 1), s.last + 1})...)
	if number > s.last && d.oneIn(4) {
		return d.abortEpoch(ctx, name, number)
	}
	d.logf("commit stream %s through epoch %d", name, number)
	var want outcome
	want.fails(number > s.last && !slices.Contains(prepared, number), table.ErrNotFound)
	next := d.model
	for _, n := range prepared[:slices.Index(prepared, number)+1] {
		next = next.clone()
		next.commitEpoch(name, n, s.prepared[n])
		d.pending = append(d.pending, next)
	}
	return d.attempt(next, want, func() (err error) {
		var commits []table.Commit
		if own := d.streams[name]; own != nil && d.oneIn(2) {
			commits, err = own.Commit(ctx, number)
		} else {
			commits, err = d.table.CommitEpoch(ctx, name, number)
		}
		if n := next.newest() - d.model.newest(); err == nil && int64(len(commits)) != n {
			return wrongf("got %+v, want %d commits", commits, n)
		}
		return err
	})
}

func (d *Driver) abortEpoch(ctx context.Context, name string, number int64) error {
	d.logf("abort epoch %d of stream %s", number, name)
	next := d.model.clone()
	delete(next.streams[name].prepared, number)
	return d.attempt(next, outcome{}, func() error { return d.table.AbortEpoch(ctx, name, number) })
}
