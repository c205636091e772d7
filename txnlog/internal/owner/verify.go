package owner

import (
	"context"
	"errors"
	"maps"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
)

// Verify checks the store's checksums, and that each table's records agree.
var Verify = fromStore(13, slow, func(o *Owner, ctx context.Context, _ manifest.TableID, _ None) (None, error) {
	return None{}, o.verify(ctx)
})

func (o *Owner) verify(ctx context.Context) error {
	// Reading every record checks every block of Pebble's.
	if err := o.Store.Scan(nil, nil, func(_, _ []byte) (bool, error) { return true, ctx.Err() }); err != nil {
		return err
	}
	var problems []error
	for id := range o.tables() {
		if err := ctx.Err(); err != nil {
			return err
		}
		problems = append(problems, o.verifyTable(id))
	}
	return errors.Join(problems...)
}

// verifyTable compares a table's records with each other and with its tip, which stands still meanwhile.
func (o *Owner) verifyTable(id manifest.TableID) error {
	o.deciding.Lock()
	defer o.deciding.Unlock()
	t := o.listed(id)
	if t == nil {
		return nil
	}
	if err := o.loadOnce(t); err != nil {
		return err
	}
	state := t.tip
	if _, err := o.timeOf(state, state.Oldest); err != nil {
		return err
	}
	return errors.Join(
		state.Check(),
		o.verifyReplay(state),
		o.commitsAfter(state, state.Oldest, func(*manifest.Commit) error { return nil }),
		o.verifyFiles(state),
	)
}

func (o *Owner) verifyReplay(t *manifest.Table) error {
	replayed := &table{id: t.ID, name: t.Name}
	if err := o.readState(replayed); err != nil {
		return err
	}
	if r := replayed.tip; r.Version != t.Version || r.Commit != t.Commit || r.Blocks != t.Blocks || r.LiveBytes != t.LiveBytes {
		return fault.Corruptf("the stored edits of table %q lead to version %d with %d blocks, not to version %d with %d",
			t.Name, r.Version, r.Blocks, t.Version, t.Blocks)
	}
	return nil
}

// verifyFiles checks that the retired blocks add up and have their references, and that each inline file is there.
func (o *Owner) verifyFiles(t *manifest.Table) error {
	files, bytes := map[manifest.FileID]manifest.File{}, int64(0)
	retired := record.All(t.ID, record.RetiredKind)
	err := scan(o.Store, retired, retired.End(), func(key record.Key, blocks *record.Retirement) (bool, error) {
		for _, r := range *blocks {
			bytes += r.Block.Bytes
		}
		named := blocks.Files()
		maps.Copy(files, named)
		for id, f := range named {
			if found, err := o.Store.Get(record.Reference(t.ID, id, key.Number(1), key.Number(0))); err != nil {
				return false, err
			} else if found == nil {
				return false, fault.Corruptf("table %q: the timeline has lost a reference to file %s", t.Name, f.Name())
			}
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	if bytes != t.HistoryBytes {
		return fault.Corruptf("table %q has %d bytes of history, and its totals say %d", t.Name, bytes, t.HistoryBytes)
	}
	for f := range t.Files() {
		files[f.ID] = f
	}
	for id, f := range files {
		if f.Kind == manifest.Inline {
			if _, err := o.inline(t.ID, id); err != nil {
				return err
			}
		}
	}
	return nil
}
