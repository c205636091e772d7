package views

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/tablelock"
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
	err = eng.Change(ctx, func(ctx context.Context) error {
		// The lock only saves work, since the timeline takes just one of two refreshes from the same position.
		// So if another refresh seems to hang, this one goes ahead without it.
		lock, err := tablelock.Acquire(ctx, eng.Log, id, tablelock.Refresh, 10*time.Second)
		if err == nil {
			defer lock.Close()
		} else if !errors.Is(err, tablelock.ErrBusy) && !errors.Is(err, tablelock.ErrStopped) {
			return err
		}
		r, err = refresh(ctx, eng, id)
		return err
	})
	return r, err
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
		head, headErr := eng.Log.Head(ctx, id)
		overtaken := headErr == nil && (head.Commit != view.Commit || head.View.Position != view.Table.View.Position)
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
	r.source = source.Snapshot
	if r.source.Commit == r.from {
		return Refreshed{Commit: r.view.Commit, Position: r.from}, nil
	}
	if r.query, err = queryOf(r.view.Table, r.source); err != nil {
		return Refreshed{}, err
	}
	o := write.Options{Refresh: &manifest.Refresh{From: r.from, To: r.source.Commit}, Schema: r.converted()}
	if o.Schema == nil {
		if err := r.widen(ctx); err != nil {
			return Refreshed{}, err
		}
		if r.commits, err = r.worthApplying(ctx); err != nil {
			return Refreshed{}, err
		}
	}
	o.Overwrite = r.commits == nil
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

// converted returns the view's schema with the types that follow from the source's, or nil if widening will do.
func (r *refresher) converted() *schema.Schema {
	was := r.view.Schema()
	s := *was
	s.Columns, s.Conversions = slices.Clone(s.Columns), slices.Clip(s.Conversions)
	for i, output := range r.query.Outputs {
		c := &s.Columns[i]
		if c.Type != output.Type && !c.Type.WidensTo(output.Type) {
			s.Conversions = append(s.Conversions, schema.Conversion{Column: c.ID, From: c.Type, To: output.Type})
		}
		c.Type = output.Type
	}
	if !s.Converts(was) {
		return nil
	}
	return &s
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

// The cost of applying changes, as the number of rows that a scan could read in the same time.
const (
	changeCost     = 16
	commitCost     = 256
	negligibleCost = 1 << 16 // up to this, changes are applied without a look at the source's size
)

// worthApplying returns the commits after the view's position, or nil if it is better to compute the view anew.
func (r *refresher) worthApplying(ctx context.Context) (commits []manifest.Commit, err error) {
	// What a filter keeps may depend on its columns' types.
	tested := r.query.filter.Columns()
	if r.from < 0 || !slices.Equal(r.source.At(r.from).Schema().Types(tested), r.query.source.Types(tested)) {
		return nil, nil
	}
	steps := r.source.Schema().After(r.source.At(r.from).Schema())
	if slices.ContainsFunc(r.query.columns, func(id schema.ColumnID) bool { return steps.Of(r.source.Schema().Holder(id).ID) != nil }) {
		return nil, nil
	}
	var cost int64
	limit := int64(negligibleCost)
	for c, err := range r.eng.Log.Commits(ctx, r.source.Table.ID, r.from+1, r.source.Commit) {
		if err != nil {
			return nil, err
		}
		cost += commitCost + changeCost*c.Rows
		if cost > limit && limit == negligibleCost {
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
