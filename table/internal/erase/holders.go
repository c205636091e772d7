package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/scan"
)

// expireHistory cleans the tables until nothing is left that may hold the rows. It waits for readers and consumers to move on.
func (e *eraser) expireHistory(ctx context.Context) error {
	deadline, searched := time.Now().Add(e.Wait), map[manifest.FileID]bool{}
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		var passing []string
		for _, t := range e.tables {
			if err := e.clean(ctx, t.ID); err != nil {
				return err
			}
			held, err := e.held(ctx, t, searched)
			if err != nil {
				return err
			}
			tags, others := holdersOf(held.table, held.blocks)
			e.holders, passing = append(e.holders, tags...), append(passing, others...)
		}
		switch {
		case len(e.holders)+len(passing) == 0:
			return nil
		case len(e.holders) > 0 || time.Now().After(deadline):
			return fault.Conflictf("they are still held by %s. Then run the same erase again", strings.Join(append(e.holders, passing...), ", and by "))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (e *eraser) clean(ctx context.Context, id manifest.TableID) error {
	c, err := e.eng.Service.Clean(ctx, id, new(time.Duration))
	e.Commits, e.Files, e.Bytes = e.Commits+c.Expired, e.Files+c.Files, e.Bytes+c.Bytes
	return err
}

// heldBlocks are retired blocks that may hold the rows, and the newest state of their table.
type heldBlocks struct {
	table  *manifest.Table
	blocks []manifest.Block
}

// held returns the blocks that had left a table by the version of t, that cleaning has had to keep, and that may hold the rows.
// Searched says of the files that were read whether they do.
func (e *eraser) held(ctx context.Context, t *manifest.Table, searched map[manifest.FileID]bool) (h heldBlocks, err error) {
	// The pin keeps every file that is listed from being removed under the search.
	release, err := e.eng.Log.PinAll(t.ID)
	if err != nil {
		return h, err
	}
	defer release()
	retired, err := e.eng.Log.Retired(ctx, t.ID, t.Version)
	if err != nil || len(retired) == 0 {
		return h, err
	}
	if h.table, err = e.eng.Log.Head(ctx, t.ID); err != nil {
		return h, err
	}
	f, _ := filter.Parse(e.Where, e.Params, t.Schema()) // if a column was changed meanwhile, nothing is ruled out
	for _, r := range retired {
		b := r.Block
		if t.View == nil && f != nil && searchable(t, f, b) {
			found, known := searched[b.File.ID]
			if !known {
				if found, err = e.fileHolds(ctx, t, f, b.File); err != nil {
					return h, err
				}
				searched[b.File.ID] = found
			}
			if !found {
				continue
			}
		}
		h.blocks = append(h.blocks, b)
	}
	return h, nil
}

// searchable reports whether searching a retired block's file tells if it holds the rows. A filter on other columns than the key
// finds no other change to an erased row, and it is no longer known which keys those had.
func searchable(t *manifest.Table, f *filter.Filter, b manifest.Block) bool {
	s := t.Schema()
	if b.Until == 0 || s.Converts(t.SchemaAt(b.First)) || s.Converts(t.SchemaAt(b.Until-1)) {
		return false
	}
	byKey := !s.Keyed() || !slices.ContainsFunc(f.Columns(), func(id schema.ColumnID) bool { return !s.IsKey(id) })
	return byKey || b.First > t.LastErase || b.First == t.LastErase && b.Folded
}

// fileHolds reports whether any stored row of a file passes a filter, whichever block it is in.
func (e *eraser) fileHolds(ctx context.Context, t *manifest.Table, f *filter.Filter, ref manifest.File) (bool, error) {
	file, err := e.eng.Store.Open(t.ID, ref)
	if err != nil {
		return false, err
	}
	whole := manifest.Block{File: ref, Rows: file.Rows(), Bucket: manifest.Whole}
	for found, err := range e.eng.Reader.Search(ctx, manifest.Snapshot{Table: t, Commit: t.Commit}, whole, scan.Query{Filter: f}) {
		if err == nil {
			found.Free()
		}
		return err == nil, err
	}
	return false, nil
}

// holdersOf names what keeps some retired blocks of a table, each with the way out: the tags, and all else.
func holdersOf(t *manifest.Table, blocks []manifest.Block) (tags, others []string) {
	if len(blocks) == 0 {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(t.Tags)) {
		if slices.ContainsFunc(blocks, func(b manifest.Block) bool { return b.Serves(t.Tags[name].Commit) }) {
			tags = append(tags, fmt.Sprintf("tag %q of table %q (drop it)", name, t.Name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Consumers)) {
		switch c := t.Consumers[name]; {
		case !slices.ContainsFunc(blocks, func(b manifest.Block) bool { return c.Position < b.Until }):
		case c.View != "":
			others = append(others, fmt.Sprintf("view %q (refresh it)", c.View))
		default:
			others = append(others, fmt.Sprintf("consumer %q of table %q (have it acknowledge commit %d, or drop it)", name, t.Name, t.Commit))
		}
	}
	if len(tags)+len(others) == 0 {
		others = append(others, fmt.Sprintf("a reader of table %q (let its scan, snapshot, transaction or backup end)", t.Name))
	}
	return tags, others
}

// preparedHolders names the prepared epochs that have a row which passes a filter.
func (e *eraser) preparedHolders(ctx context.Context, t *manifest.Table, f *filter.Filter) (holders []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(t.Streams)) {
		for _, p := range t.Streams[name].Prepared {
			searched := map[manifest.FileID]bool{}
			for b := range manifest.BlocksOf(p.Parts) {
				if searched[b.File.ID] {
					continue
				}
				searched[b.File.ID] = true
				found, err := e.fileHolds(ctx, t, f, b.File)
				if err != nil {
					return nil, err
				}
				if found {
					holders = append(holders, fmt.Sprintf("prepared epoch %d of stream %q (commit or abort it)", *p.Epoch, name))
					break
				}
			}
		}
	}
	return holders, nil
}
