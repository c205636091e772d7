package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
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
	release, err := e.eng.Log.PinHistory(t.ID)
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
	for _, r := range retired {
		b := r.Block
		if e.search.covers(t, b) {
			found, known := searched[b.File.ID]
			if !known {
				if found, err = e.search.mayHold(ctx, b.File); err != nil {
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

// preparedHolders names the prepared epochs that have a row which passes the filter. It refuses the erase if one has any other
// change to a row, since the next run could not find that once the row is deleted.
func (s *search) preparedHolders(ctx context.Context) (holders []string, _ error) {
	streams := s.at.Table.Streams
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		for _, p := range streams[name].Prepared {
			holder := fmt.Sprintf("prepared epoch %d of stream %q (commit or abort it)", *p.Epoch, name)
			searched := map[manifest.FileID]bool{}
			for b := range manifest.BlocksOf(p.Parts) {
				if searched[b.File.ID] {
					continue
				}
				searched[b.File.ID] = true
				switch passing, others, err := s.changesIn(ctx, b.File); {
				case err != nil:
					return nil, err
				case others > 0:
					return nil, fault.Conflictf("nothing was erased, since a change to one of the rows is held by %s. Then run the same erase again", holder)
				case passing > 0:
					holders = append(holders, holder)
				}
			}
		}
	}
	return slices.Compact(holders), nil
}
