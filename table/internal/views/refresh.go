package views

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/write"
	"github.com/tarnlake/tarn/txnlog"
)

// Refreshed is what a refresh did. Package view documents it.
type Refreshed struct {
	Commit, Position, Rows int64
	Recomputed             bool
}

// Refresh brings a view up to a commit of its source that is no older than the call.
func Refresh(ctx context.Context, eng *engine.Engine, id manifest.TableID) (r Refreshed, err error) {
	const patience = 10 * time.Second // after which it does the work itself, in case the other has hung
	err = eng.Change(ctx, func(ctx context.Context) error {
		release, _, err := takeTurn(ctx, eng, id, patience)
		if err != nil {
			return err
		}
		defer release()
		r, err = refresh(ctx, eng, id)
		return err
	})
	return r, err
}

// takeTurn waits for whoever is refreshing a view to finish. That only saves work: the timeline would take
// just one of two refreshes. It polls, because a wait for a file lock cannot be cancelled.
func takeTurn(ctx context.Context, eng *engine.Engine, id manifest.TableID, patience time.Duration) (release func(), ok bool, err error) {
	for deadline := time.Now().Add(patience); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		lock, ok, err := eng.Log.TryLock(id, "refresh")
		if ok || err != nil {
			return func() { lock.Close() }, ok, err
		}
	}
	return func() {}, false, ctx.Err()
}

// errWidened says that a refresh changed the view's schema, and must start again.
var errWidened = errors.New("the view was widened")

func refresh(ctx context.Context, eng *engine.Engine, id manifest.TableID) (Refreshed, error) {
	for {
		view, err := eng.Log.Pin(ctx, id)
		if err != nil {
			return Refreshed{}, err
		}
		if view.Table.View == nil {
			view.Release()
			_, err := DefinitionOf(view.Table)
			return Refreshed{}, err
		}
		r, err := (&refresher{eng: eng, view: view.Snapshot, from: view.Table.View.Position}).run(ctx)
		view.Release()
		if err == nil {
			return r, nil
		}
		// Whatever went wrong no longer matters if someone else has moved the view on.
		head, gone := eng.Log.Head(ctx, id)
		overtaken := gone == nil && (head.Commit != view.Commit || head.View.Position != view.Table.View.Position)
		if errors.Is(err, fault.ErrUncertain) || !overtaken && !errors.Is(err, errWidened) {
			return r, fmt.Errorf("view %q: %w", view.Table.Name, err)
		}
	}
}

// refresher is one attempt at a refresh.
type refresher struct {
	eng          *engine.Engine
	view, source manifest.Snapshot
	from         int64 // the view's position
	query        query
	commits      []manifest.Commit // those to apply, or nil to compute the view anew
}

func (r *refresher) run(ctx context.Context) (Refreshed, error) {
	first := r.from
	if first < 0 {
		first = txnlog.Newest
	}
	source, err := r.eng.Log.PinRange(ctx, r.view.Table.View.Source, first, txnlog.Newest)
	if err != nil {
		return Refreshed{}, err
	}
	defer source.Release()
	if r.source = source.Snapshot; r.source.Commit == r.from {
		return Refreshed{Commit: r.view.Commit, Position: r.from}, nil
	}
	if r.query, err = queryOf(r.view.Table, r.source); err != nil {
		return Refreshed{}, err
	}
	if err := r.widen(ctx); err != nil {
		return Refreshed{}, err
	}
	if r.commits, err = r.worthApplying(ctx); err != nil {
		return Refreshed{}, err
	}
	o := write.Options{Refresh: &manifest.Refresh{From: r.from, To: r.source.Commit}, Overwrite: r.commits == nil}
	w, err := write.New(ctx, r.eng, r.view.Table.ID, o)
	if err != nil {
		return Refreshed{}, err
	}
	defer w.Close()
	err = r.compute(ctx, w.Write)
	if bad, ok := errors.AsType[*fault.Row](err); ok { // its row is of a batch that the caller never saw
		err = fault.Invalidf("one of its groups cannot be stored: %w; correct the source's rows, or drop the view", bad.Err)
	}
	if err != nil {
		return Refreshed{}, err
	}
	done, err := w.Commit(ctx, write.Checkpoint{})
	return Refreshed{Commit: done.Number, Position: r.source.Commit, Rows: done.Rows, Recomputed: o.Overwrite}, err
}

// widen gives the view's columns the types that follow from the source's, in a commit of its own.
func (r *refresher) widen(ctx context.Context) error {
	was := r.view.Schema()
	s := *was
	s.Columns = slices.Clone(s.Columns)
	for i, c := range r.query.Outputs {
		s.Columns[i].Type = c.Type
	}
	if slices.Equal(s.Columns, was.Columns) {
		return nil
	}
	w := manifest.Write{Schema: &s, BaseSchema: was.Since, Refresh: &manifest.Refresh{From: r.from, To: r.from}}
	if _, err := r.eng.Log.Commit(ctx, r.view.Table.ID, w); err != nil {
		return err
	}
	return errWidened
}

// What applying changes costs, in rows of a scan.
const (
	changeCost = 16
	commitCost = 256
	slightCost = 1 << 16 // too little to weigh against anything
)

// worthApplying returns the commits after the view's position, or nil if it is better to compute the view anew.
func (r *refresher) worthApplying(ctx context.Context) (commits []manifest.Commit, err error) {
	// What a filter keeps may depend on its columns' types.
	tested := r.query.filter.Columns()
	if r.from < 0 || !slices.Equal(r.source.At(r.from).Schema().Types(tested), r.query.source.Types(tested)) {
		return nil, nil
	}
	var cost int64
	limit := int64(slightCost)
	for c, err := range r.eng.Log.Commits(ctx, r.source.Table.ID, r.from+1, r.source.Commit) {
		if err != nil {
			return nil, err
		}
		if cost += commitCost + changeCost*c.Rows; cost > limit && limit == slightCost {
			limit += storedRows(r.source.Table)
		}
		if cost > limit || c.Overwrite != nil && c.Overwrite.Filter == "" {
			return nil, nil
		}
		commits = append(commits, c)
	}
	return commits, nil
}

func storedRows(t *manifest.Table) (rows int64) {
	for _, groups := range t.Partitions() {
		for _, g := range groups {
			rows += int64(g.Rows())
		}
	}
	return rows
}
