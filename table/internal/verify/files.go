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

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/mor"
)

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

func (r *Report) checkFiles(ctx context.Context, store *mor.Store, t *manifest.Table, retired []manifest.Retired) error {
	uses := usesOf(t, retired)
	files := slices.SortedFunc(maps.Keys(uses), func(a, b manifest.File) int {
		return cmp.Or(cmp.Compare(a.ID.Session, b.ID.Session), cmp.Compare(a.ID.N, b.ID.N))
	})
	errs := make([]error, len(files))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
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
			finding.Path = store.Path(t.ID, f)
		}
		if finding.Published && finding.Blocks == nil && errors.Is(finding.Err, fault.ErrCorrupt) { // no backup has such a file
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
		err := checkBlock(ctx, f, t.Schema(), b)
		if claim, ok := errors.AsType[falseClaim](err); ok {
			return fault.Corruptf("rows %d to %d of %s are not what the timeline says: %s", b.Block.Start, b.Block.Start+b.Block.Rows, ref.Name(), claim)
		} else if err != nil {
			return err
		}
	}
	return nil
}
