package model

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/views"
)

// Views are made and refreshed through their engine, since package view is a layer above this one.

func (d *Driver) manageView(ctx context.Context) error {
	name := pick(&d.generator, "v", "w")
	d.afterFault = func(ctx context.Context) error { return d.dropView(ctx, name) }
	if _, exists := d.views[name]; exists {
		if d.oneIn(3) {
			return d.dropView(ctx, name)
		}
		return nil
	}
	q, ok := d.randomViewQuery(d.model.head().layout)
	if !ok {
		return nil
	}
	spec := views.Spec{From: "t", GroupBy: namesOf(q.keys), Select: q.selectList(), Where: q.where.text, Params: q.where.params}
	if d.oneIn(2) {
		spec.Settings = map[string]string{"bucket-size": "16KiB", "retain": "0s"}
	}
	d.logf("create view %s: %+v", name, spec)
	if err := views.Create(ctx, (*handle.Lake)(d.Lake()).Engine(), name, spec); err != nil {
		return err
	}
	d.views[name] = q
	return nil
}

func (d *Driver) dropView(ctx context.Context, name string) error {
	d.logf("drop view %s", name)
	delete(d.views, name)
	if err := d.Lake().Drop(ctx, name); !errors.Is(err, table.ErrNotFound) {
		return err
	}
	return nil
}

// extremeColumns returns the columns of which a view keeps a min or a max.
func (d *Driver) extremeColumns() []column {
	return d.model.head().layout.where(func(c column) bool {
		return slices.ContainsFunc(slices.Concat(d.views["v"].aggregates, d.views["w"].aggregates), func(a aggregate) bool {
			return a.of.is(c) && (a.function == "min" || a.function == "max")
		})
	})
}

// checkViews refreshes some of the views, and compares each with its query at the commit that it says it has.
func (d *Driver) checkViews(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(d.views)) {
		view, err := d.Lake().Table(ctx, name)
		fresh := !d.oneIn(4)
		d.logf("check view %s, after a refresh %v", name, fresh)
		if err == nil && fresh {
			h := (*handle.Table)(view)
			eng, id := h.Engine(), h.ID()
			_, err = views.Refresh(ctx, eng, id)
		}
		if err == nil && d.oneIn(8) {
			d.logf("  and a compaction")
			err = view.Compact(ctx, table.CompactOptions{})
		}
		if err == nil {
			err = d.checkView(ctx, view, d.views[name], fresh)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) checkView(ctx context.Context, view *table.Table, q viewQuery, fresh bool) error {
	s, err := view.Snapshot(ctx, table.At{})
	if err != nil {
		return err
	}
	defer s.Close()
	files := (*handle.Snapshot)(s).Pin().Snapshot
	position := files.Table.View.Position
	if position < 0 || position > d.model.newest() || fresh && position != d.model.newest() {
		return wrongf("the view is at commit %d of %d", position, d.model.newest())
	}
	source := d.model.versions[position]
	columns := q.columns(source.layout)
	for i := 0; !fresh && i < len(columns); i++ { // a refresh under way may have widened them already
		columns[i].typ = valueType{name: files.Schema().Columns[i].Type.String()}
	}
	want := version{content: q.result(source.content)}.texts(condition{}, columns)
	return query{columns: columns, want: want}.check(s.Scan(ctx, table.Query{}))
}
