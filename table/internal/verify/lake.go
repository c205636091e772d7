package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/internal/views"
)

// Report is what was checked, and what is wrong with it.
type Report struct {
	Tables, Files int
	Bytes         int64
	Findings      []Finding
}

// Finding is one fault.
type Finding struct {
	Err   error
	Table *manifest.Table // nil for the timeline
	Path  string          // empty for what is in the timeline
	Uses
}

// Uses is what needs a file.
type Uses struct {
	Blocks    []manifest.Retired // those of the table and of its history
	Prepared  []Prepared
	Published bool
}

// Prepared is a block of a stream's prepared epoch.
type Prepared struct {
	manifest.Retired
	Stream string
}

// Lake checks a lake. Its error is a failure to finish, such as a cancelled context.
func Lake(ctx context.Context, eng *engine.Engine) (r Report, err error) {
	if err := r.record(Finding{Err: eng.Log.Verify(ctx)}); err != nil {
		return r, err
	}
	inventory, err := eng.Log.Inventory(ctx)
	if err != nil {
		return r, err
	}
	defer inventory.Release()
	for _, t := range inventory.Tables {
		r.Tables++
		retired, err := inventory.Retired(ctx, t)
		if err := r.record(Finding{Err: err, Table: t}); err != nil {
			return r, err
		}
		if err := r.checkFiles(ctx, eng.Store, t, retired); err != nil {
			return r, err
		}
		err = errors.Join(
			r.record(Finding{Err: checkView(t, inventory.Tables), Table: t}),
			r.record(Finding{Err: publish.Verify(ctx, eng, t), Table: t, Uses: Uses{Published: true}}),
		)
		if err != nil {
			return r, err
		}
	}
	return r, r.recomputeViews(ctx, eng, inventory.Tables)
}

// recomputeViews compares each view with its source, unless a fault that is already recorded stands in the way.
func (r *Report) recomputeViews(ctx context.Context, eng *engine.Engine, tables []*manifest.Table) error {
	faults := r.Findings
	for _, t := range tables {
		if t.View == nil || slices.ContainsFunc(faults, func(f Finding) bool {
			return f.Table == nil || f.Table.ID == t.ID || f.Table.ID == t.View.Source
		}) {
			continue
		}
		err := r.record(Finding{Err: views.Verify(ctx, eng, t.ID), Table: t})
		if err != nil && !errors.Is(err, fault.ErrNotFound) { // it may have been dropped meanwhile
			return err
		}
	}
	return nil
}

// record adds a finding to the report if its error is damage. It returns any other error.
func (r *Report) record(f Finding) error {
	if !errors.Is(f.Err, fault.ErrCorrupt) {
		return f.Err
	}
	r.Findings = append(r.Findings, f)
	return nil
}

// checkView checks that a view's source keeps the changes that its next refresh needs.
func checkView(view *manifest.Table, tables []*manifest.Table) error {
	if view.View == nil {
		return nil
	}
	at := slices.IndexFunc(tables, func(t *manifest.Table) bool { return t.ID == view.View.Source })
	if at < 0 {
		return fault.Corruptf("view %q has lost its source; drop it", view.Name)
	}
	source, position := tables[at], view.View.Position
	c, fed := source.Consumers[manifest.ViewConsumer(view.Name)]
	if !fed || position > source.Commit || position >= 0 && (c.Position > position || source.Oldest > position) {
		return fault.Corruptf("view %q is at commit %d of table %q, which does not keep the changes since; drop it and create it again",
			view.Name, position, source.Name)
	}
	return nil
}
