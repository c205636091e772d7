package verify

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/mor"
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
		before := len(r.Findings)
		if err = r.checkFiles(ctx, eng, t, retired); err == nil && len(r.Findings) == before {
			err = r.checkLocators(ctx, eng.Store, t)
		}
		if err != nil {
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

// usesOf returns every file that a table or its history names.
func usesOf(t *manifest.Table, retired []manifest.Retired) map[manifest.File]*Uses {
	files := map[manifest.File]*Uses{}
	of := func(f manifest.File) *Uses {
		if files[f] == nil {
			files[f] = new(Uses)
		}
		return files[f]
	}
	add := func(r manifest.Retired) {
		for _, f := range []manifest.File{r.Block.File, r.Block.Bloom} {
			if f.Kind == 0 {
				continue
			}
			uses := of(f) // every file is checked, even if no commit can read the block
			if r.Block.Until > 0 {
				uses.Blocks = append(uses.Blocks, r)
			}
		}
	}
	for _, r := range retired {
		add(r)
	}
	for partition, fileGroups := range t.Partitions() {
		for _, g := range fileGroups {
			for _, b := range g.Blocks {
				add(manifest.Retired{Partition: partition, Block: b})
			}
		}
	}
	for name, s := range t.Streams {
		for _, p := range s.Prepared {
			for _, part := range p.Parts {
				for _, b := range part.Blocks {
					uses := of(b.File)
					uses.Prepared = append(uses.Prepared, Prepared{manifest.Retired{Partition: part.Partition, Block: b}, name})
				}
			}
		}
	}
	if t.Publication != nil {
		for _, f := range t.Publication.Files {
			of(f).Published = true
		}
	}
	return files
}

func (r *Report) checkFiles(ctx context.Context, eng *engine.Engine, t *manifest.Table, retired []manifest.Retired) error {
	store, uses := eng.Store, usesOf(t, retired)
	files := slices.SortedFunc(maps.Keys(uses), func(a, b manifest.File) int {
		return cmp.Or(cmp.Compare(a.ID.Session, b.ID.Session), cmp.Compare(a.ID.N, b.ID.N))
	})
	_, distant := eng.FS.(disk.Distant)
	errs := make([]error, len(files))
	var workers errgroup.Group
	if workers.SetLimit(runtime.GOMAXPROCS(0)); distant { // most then wait for the remote
		workers.SetLimit(runtime.GOMAXPROCS(0) + 8)
	}
	for i, f := range files {
		workers.Go(func() error {
			errs[i] = checkFile(ctx, store, t, f, uses[f])
			if unreadable(errs[i]) {
				errs[i] = fault.Corruptf("%s cannot be read: %w", store.Path(t.ID, f), errs[i])
			}
			return nil
		})
	}
	_ = workers.Wait() // the errors are in errs
	for i, f := range files {
		finding := Finding{Err: errs[i], Table: t, Uses: *uses[f]}
		if f.Kind != manifest.Inline {
			finding.Path = disk.Name(eng.FS, store.Path(t.ID, f))
		}
		if finding.Published && finding.Blocks == nil && !distant && errors.Is(finding.Err, fault.ErrCorrupt) { // no backup has such a file
			finding.Err = fault.Corruptf("%s is damaged or missing; remove the metadata folder beside it, and publish the table again", finding.Path)
		}
		if err := r.record(finding); err != nil {
			return err
		}
		r.Files, r.Bytes = r.Files+1, r.Bytes+f.Size
	}
	return nil
}

// unreadable reports whether an error is about one file, such as a bad sector, so that the others are worth checking.
func unreadable(err error) bool {
	return errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EISDIR) || errors.Is(err, fs.ErrPermission)
}

func checkFile(ctx context.Context, store *mor.Store, t *manifest.Table, ref manifest.File, uses *Uses) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := store.Verify(t.ID, ref); err != nil || ref.Kind == manifest.Bloom {
		return err
	}
	f, err := store.Open(t.ID, ref)
	if err != nil {
		return err
	}
	blocks := slices.Clone(uses.Blocks)
	for _, p := range uses.Prepared {
		blocks = append(blocks, p.Retired)
	}
	for _, b := range blocks {
		s := t.Schema()
		if b.Block.First > 0 { // else it is prepared, and has been converted with the table
			s = s.Before(t.SchemaAt(b.Block.First))
		}
		err := checkBlock(ctx, f, s, b)
		if claim, ok := errors.AsType[falseClaim](err); ok {
			return fault.Corruptf("rows %d to %d of %s are not what the timeline says: %s", b.Block.Start, b.Block.Start+b.Block.Rows, ref.Name(), claim)
		} else if err != nil {
			return err
		}
	}
	return nil
}
