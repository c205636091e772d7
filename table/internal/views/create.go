package views

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Spec describes a new view. Package view documents it.
type Spec struct {
	From     string
	GroupBy  []string
	Select   string
	Where    string
	Params   []any
	Settings map[string]string
}

// Create makes a view and fills it. If it cannot be filled, it is dropped again.
func Create(ctx context.Context, eng *engine.Engine, name string, spec Spec) error {
	if err := schema.CheckName("view", name); err != nil {
		return err
	}
	if spec.From == "" {
		return fault.Invalidf("view %q needs a table to read from", name)
	}
	return eng.Change(ctx, func(ctx context.Context) error {
		source, err := eng.Log.Table(ctx, spec.From)
		if err != nil {
			return err
		}
		checked, err := spec.check(name, source)
		if err != nil {
			return err
		}
		view, err := eng.Log.Create(ctx, checked)
		if err != nil {
			return err
		}
		if _, err = Refresh(ctx, eng, view.ID); err != nil {
			err = errors.Join(err, eng.Log.Drop(context.WithoutCancel(ctx), view.ID))
		}
		return err
	})
}

func (spec Spec) check(name string, source *manifest.Table) (checked txnlog.Spec, err error) {
	d := Definition{Format: format, GroupBy: spec.GroupBy, Select: spec.Select, Where: spec.Where, NamesAt: source.Commit}
	q, err := d.compile(source.Schema(), spec.Params)
	if err != nil {
		return checked, err
	}
	d.Where = q.filter.String()
	if !utf8.ValidString(d.Where) {
		return checked, fault.Invalidf("the filter is not UTF-8; write bytes as in X'00ff'")
	}
	view := &manifest.View{Source: source.ID, Columns: q.columns, Position: -1, ByTime: q.ByTime()}
	if view.Definition, err = json.Marshal(d); err != nil {
		return checked, err
	}
	checked = txnlog.Spec{Name: name, Index: manifest.ExtensibleIndex, View: view}
	if checked.Schema, err = q.schema(); err != nil {
		return checked, err
	}
	checked.Settings, err = schema.DefaultSettings().With(checked.Schema, spec.Settings)
	if err == nil && (checked.Settings.ExpireBy != 0 || checked.Settings.Expires()) {
		err = ErrExpiry
	}
	return checked, err
}

// ErrExpiry refuses the settings expire-by and expire-after for a view.
var ErrExpiry = fault.Invalidf("the rows of a view cannot expire, since it always equals its query; set expire-by and expire-after on its source")

// schema returns that of a new view of the query.
func (q query) schema() (*schema.Schema, error) {
	columns := schema.Definition{Columns: q.Outputs, NullableKey: true}
	for _, c := range q.Outputs[:q.Keys] {
		columns.Key = append(columns.Key, c.Name)
	}
	return schema.Define(columns)
}

// Checker returns an engine's CheckViews.
func Checker(eng *engine.Engine) func(context.Context, *manifest.Table, *schema.Schema) error {
	return func(ctx context.Context, source *manifest.Table, next *schema.Schema) error {
		for _, consumer := range slices.Sorted(maps.Keys(source.Consumers)) {
			name := source.Consumers[consumer].View
			if name == "" {
				continue
			}
			view, err := eng.Log.Table(ctx, name)
			if errors.Is(err, fault.ErrNotFound) || err == nil && (view.View == nil || view.View.Source != source.ID) { // dropped meanwhile
				continue
			} else if err != nil {
				return err
			}
			q, err := queryUnder(view, source, next)
			if err == nil {
				_, err = q.schema()
			}
			if err != nil {
				return fault.Invalidf("view %q could not be computed from the converted column: %w; drop the view first", name, err)
			}
		}
		return nil
	}
}
