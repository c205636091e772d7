// Package erase deletes rows, and then removes their bytes from all that a lake keeps.
//
// It does not hunt for the bytes. It rewrites each place so that it holds only what is live, in this order:
//
//  1. The rows and their tombstones are deleted, in one commit.
//  2. The table is folded, so that its files have no dead row. Its views are refreshed, and then folded likewise.
//  3. Each of those that is published gets a snapshot of the new files, and loses all others.
//  4. Their history expires, and the files that were replaced are removed, unless something holds them (holders.go).
//  5. The timeline forgets its records of that history and rewrites its own files, and the remotes are asked to do the same.
//
// Each step is right by itself and runs whether or not the first found anything. So nothing is stored of an erase that is under way,
// least of all its filter, and running it again finishes it.
package erase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/internal/views"
	"github.com/tarnlake/tarn/table/internal/write"
	"github.com/tarnlake/tarn/txnlog"
)

// Options are table.EraseOptions, with the defaults filled in.
type Options struct {
	Where  string
	Params []any
	Wait   time.Duration
}

// Report is what an erase did. Package table documents it as Erased.
type Report struct {
	Commit, Rows, Tombstones int64
	Commits                  int64
	Files                    int
	Bytes                    int64
	Views, Published         []string
}

// eraser is one run of an erase.
type eraser struct {
	eng *engine.Engine
	Options
	Report

	search  *search
	tables  []*manifest.Table // the table and then its views, each at a version whose own files are rid of the rows
	holders []string          // those that waiting does not help against
}

// Run erases the rows of a table that match a filter. After an error, the report says how far it came.
func Run(ctx context.Context, eng *engine.Engine, id manifest.TableID, o Options) (Report, error) {
	e := &eraser{eng: eng, Options: o}
	if err := e.delete(ctx, id); err != nil {
		return Report{}, err
	}
	if err := e.purge(ctx, id); err != nil {
		return e.Report, fmt.Errorf("the rows are deleted, but not yet erased: %w", err)
	}
	return e.Report, nil
}

func (e *eraser) delete(ctx context.Context, id manifest.TableID) error {
	r, err := write.RetryPinned(ctx, e.eng, id, func(pin *txnlog.Pin) (r write.Result, err error) {
		if pin.Table.View != nil {
			return r, fault.Invalidf("%q is a view, which follows its source; erase the rows from that", pin.Table.Name)
		}
		f, err := filter.Parse(e.Where, e.Params, pin.Schema())
		if err != nil {
			return r, err
		} else if f == nil {
			return r, fault.Invalidf("an erase needs a filter")
		}
		if e.search, err = newSearch(ctx, e.eng, pin.Snapshot, f); err != nil {
			return r, err
		}
		if e.holders, err = e.search.preparedHolders(ctx); err != nil {
			return r, err
		}
		if r, e.Tombstones, err = write.Erase(ctx, e.eng, pin, e.Where, e.Params); err != nil || r.Skipped {
			return r, err
		}
		return r, e.search.deletedBy(ctx, r.Number)
	})
	e.Commit, e.Rows = r.Number, r.Rows
	return err
}

func (e *eraser) purge(ctx context.Context, id manifest.TableID) error {
	if err := e.rewrite(ctx, id); err != nil {
		return err
	}
	if err := e.expireHistory(ctx); err != nil {
		return err
	}
	if err := e.removeLeftovers(ctx); err != nil {
		return err
	}
	for _, t := range e.tables {
		var finished manifest.FinishedErase
		if t.ID == id && e.Rows+e.Tombstones > 0 {
			finished = manifest.FinishedErase{Commit: e.Commit, Earlier: e.search.keysLost}
		}
		if err := e.eng.Log.FinishErase(ctx, t.ID, finished); err != nil {
			return err
		}
	}
	if err := e.eng.Log.Scrub(ctx); err != nil {
		return err
	}
	return e.eng.Log.RequestPurge(ctx)
}

// rewrite leaves no dead row in the newest files of a table and of its views, nor in what they have published.
func (e *eraser) rewrite(ctx context.Context, id manifest.TableID) error {
	if err := e.eng.Service.Purge(ctx, id); err != nil {
		return err
	}
	published, err := publish.Purge(ctx, e.eng, id)
	if err != nil {
		return err
	}
	t, err := e.eng.Log.Head(ctx, id)
	if err != nil {
		return err
	}
	e.tables = append(e.tables, t)
	if t.View != nil {
		e.Views = append(e.Views, t.Name)
	}
	if published {
		e.Published = append(e.Published, t.Name)
	}
	for _, consumer := range slices.Sorted(maps.Keys(t.Consumers)) {
		// A view that was dropped meanwhile has its files swept. One that was renamed is not found either.
		if name := t.Consumers[consumer].View; name != "" {
			if err := e.rewriteView(ctx, name); errors.Is(err, fault.ErrNotFound) {
				return fault.Conflictf("view %q was dropped or renamed meanwhile; run it again", name)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *eraser) rewriteView(ctx context.Context, name string) error {
	view, err := e.eng.Log.Table(ctx, name)
	if err != nil {
		return err
	}
	if _, err := views.Refresh(ctx, e.eng, view.ID); err != nil {
		return err
	}
	return e.rewrite(ctx, view.ID)
}

// removeLeftovers removes what crashed writers and dropped views have left, and makes all removals durable.
func (e *eraser) removeLeftovers(ctx context.Context) error {
	files, bytes, err := e.eng.Log.Sweep(ctx, 0)
	e.Files, e.Bytes = e.Files+files, e.Bytes+bytes
	if err != nil {
		return err
	}
	folders := []string{filepath.Dir(e.tables[0].ID.Dir(e.eng.Dir))}
	for _, t := range e.tables {
		folders = append(folders, t.ID.Dir(e.eng.Dir))
	}
	for _, folder := range folders {
		if err := e.eng.FS.SyncDir(folder); err != nil && !errors.Is(err, fs.ErrNotExist) { // a copy of a lake may lack an empty one
			return err
		}
	}
	return nil
}
