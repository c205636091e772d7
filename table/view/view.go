package view

import (
	"context"
	"errors"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/views"
)

// Spec describes a view.
type Spec struct {
	// From names the source, which may be a view too.
	From string
	// GroupBy names the columns that become the view's key, none of them a float or json. NULL is a group. For a date or
	// a timestamp it may give a period in UTC: "hour(ts)", "day(ts)", "month(ts)" or "year(ts)". That column holds the period's
	// start, and is named as in ts_hour unless Select has "hour(ts) as name".
	GroupBy []string
	// Select lists the aggregates, as in "count(*) as n, sum(amount) as total". A sum of integers or decimals
	// is a decimal of 38 digits; a sum of floats, and any avg, is a float64.
	Select string
	// Where is a filter on the source's rows, and Params are the values of its ? marks.
	Where  string
	Params []any
	// Settings tune the view's table. See [table.Set].
	Settings map[string]string
}

// Create makes a view and fills it. From then on, neither its source nor a column that it reads can be dropped.
func Create(ctx context.Context, lake *table.Lake, name string, spec Spec) (*table.Table, error) {
	if err := views.Create(ctx, (*handle.Lake)(lake).Engine(), name, views.Spec(spec)); err != nil {
		return nil, err
	}
	return lake.Table(ctx, name)
}

// Refreshed is what a refresh did.
type Refreshed struct {
	Commit     int64 `json:"commit"`     // the view's newest commit, which is new only if its rows or their state changed
	Position   int64 `json:"position"`   // the commit of the source that the view now equals
	Rows       int64 `json:"rows"`       // how many groups were written or removed
	Recomputed bool  `json:"recomputed"` // it scanned the source, because that cost less than applying the changes
}

// Refresh brings a view up to date with all that its source had committed before the call.
func Refresh(ctx context.Context, view *table.Table) (Refreshed, error) {
	h := (*handle.Table)(view)
	if err := h.Unbound("refreshing a view"); err != nil {
		return Refreshed{}, err
	}
	r, err := views.Refresh(ctx, h.Engine(), h.ID())
	return Refreshed(r), err
}

// Status is a view's query and how fresh it is. The query names columns as they were when the view was created.
type Status struct {
	Name     string   `json:"view"`
	From     string   `json:"from"`
	GroupBy  []string `json:"group_by"`
	Select   string   `json:"select"`
	Where    string   `json:"where"`
	Position int64    `json:"position"` // the commit of the source that it equals, or -1 until it is first filled
	Lag      int64    `json:"lag"`      // the source's commits since then
}

// List returns the lake's views, by name.
func List(ctx context.Context, lake *table.Lake) ([]Status, error) {
	eng := (*handle.Lake)(lake).Engine()
	return engine.Call(ctx, eng, func(ctx context.Context) ([]Status, error) {
		tables, err := eng.Log.Tables(ctx)
		if err != nil {
			return nil, err
		}
		var all []Status
		for _, t := range tables {
			switch status, isView, err := statusOf(ctx, eng, t.Name); {
			case errors.Is(err, table.ErrNotFound): // dropped meanwhile
			case err != nil:
				return nil, err
			case isView:
				all = append(all, status)
			}
		}
		return all, nil
	})
}

func statusOf(ctx context.Context, eng *engine.Engine, name string) (_ Status, isView bool, _ error) {
	t, err := eng.Log.Table(ctx, name)
	if err != nil || t.View == nil {
		return Status{}, false, err
	}
	d, err := views.DefinitionOf(t)
	if err != nil {
		return Status{}, false, err
	}
	source, err := eng.Log.Head(ctx, t.View.Source)
	if err != nil {
		return Status{}, false, err
	}
	return Status{name, source.Name, d.GroupBy, d.Select, d.Where, t.View.Position, source.Commit - t.View.Position}, true, nil
}
