package write

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// mostOvertaken is how often a conversion catches up with other commits before it gives up. It does only those file groups again
// that they wrote, and from the second time on it keeps others waiting for blockOthersFor.
const mostOvertaken = 4

// converter makes the manifest.Conversion of one commit.
type converter struct {
	out        output // owns the files
	conversion *manifest.Conversion

	under    *schema.Schema
	refolded map[uint64][]manifest.Block // by the Chain of the file group, as it is under that schema

	overtaken int
	hold      *manifest.Transaction
}

func newConverter(eng *engine.Engine, t *manifest.Table, reservation txnlog.Reservation) *converter {
	return &converter{out: output{eng: eng, table: t, reservation: reservation}}
}

// convert converts a snapshot, but for the partitions that the commit clears, and the prepared epochs, which follow schema base.
func (c *converter) convert(ctx context.Context, snap manifest.Snapshot, base, next *schema.Schema, cleared func(string) bool) (err error) {
	if check := c.out.eng.CheckViews; check != nil {
		if err := check(ctx, snap.Table, next); err != nil {
			return err
		}
	}
	made := &manifest.Conversion{Began: snap.Commit, Hold: c.hold}
	if made.Prepared, err = c.convertPrepared(ctx, snap.Table, base, next); err == nil {
		made.State, err = c.convertState(ctx, snap, next, cleared)
	}
	if errors.As(err, new(cast.Misfit)) {
		return fmt.Errorf("table %q cannot be converted, and is as it was: %w", snap.Table.Name, err)
	}
	c.conversion = made
	return err
}

func (c *converter) convertState(ctx context.Context, snap manifest.Snapshot, next *schema.Schema, cleared func(string) bool) ([]manifest.PartitionState, error) {
	if c.under == nil || !slices.Equal(c.under.Columns, next.Columns) || !slices.Equal(c.under.Conversions, next.Conversions) {
		c.under, c.refolded = new(*next), map[uint64][]manifest.Block{}
		c.under.Since = -int64(c.out.reservation.NewFile().N) // caches know a schema by that, and this one is not the table's yet
	}
	var old []manifest.PartitionState
	var toDo []manifest.FileGroup
	for name := range snap.Partitions() {
		if cleared(name) {
			continue
		}
		old = append(old, manifest.PartitionState{Partition: name, FileGroups: snap.AllGroups(name)})
		for _, g := range old[len(old)-1].FileGroups {
			if _, done := c.refolded[g.Chain()]; !done && len(g.Blocks) > 0 {
				toDo = append(toDo, g)
			}
		}
	}
	blocks, err := c.out.eng.Service.Refold(ctx, snap, toDo, c.under, c.out.reservation)
	if err != nil {
		return nil, err
	}
	for i, g := range toDo {
		c.refolded[g.Chain()] = blocks[i]
		for _, b := range blocks[i] {
			c.out.files = append(c.out.files, b.File)
		}
	}
	var state []manifest.PartitionState
	places := map[string]int{}
	for _, p := range old {
		for i, g := range p.FileGroups {
			p.FileGroups[i].Blocks = slices.Clip(c.refolded[g.Chain()])
		}
		if !slices.ContainsFunc(p.FileGroups, func(g manifest.FileGroup) bool { return len(g.Blocks) > 0 }) {
			continue
		}
		if p.Partition, err = partition.Convert(snap.Schema(), p.Partition, next.After(snap.Schema())); err != nil {
			return nil, err
		}
		if at, taken := places[p.Partition]; taken { // two spellings of one value, in a table without a key
			state[at].FileGroups[0].Blocks = append(state[at].FileGroups[0].Blocks, p.FileGroups[0].Blocks...)
		} else {
			places[p.Partition], state = len(state), append(state, p)
		}
	}
	return state, nil
}

func (c *converter) convertPrepared(ctx context.Context, t *manifest.Table, base, next *schema.Schema) (epochs []manifest.ConvertedEpoch, _ error) {
	for _, name := range slices.Sorted(maps.Keys(t.Streams)) {
		for _, p := range t.Streams[name].Prepared {
			if p.FirstFile() == (manifest.FileID{}) {
				continue
			}
			parts, err := c.convertParts(ctx, p.Parts, base, next)
			if err != nil {
				return nil, fmt.Errorf("in prepared epoch %d of stream %q, %w", *p.Epoch, name, err)
			}
			epochs = append(epochs, manifest.ConvertedEpoch{Stream: name, Epoch: *p.Epoch, Was: p.FirstFile(), Parts: parts})
		}
	}
	return epochs, nil
}

// convertParts returns copies of some changes, all of whose values must fit.
func (c *converter) convertParts(ctx context.Context, parts []manifest.Part, base, next *schema.Schema) (_ []manifest.Part, err error) {
	parts = slices.Clone(parts)
	for i := range parts {
		p := &parts[i]
		p.Blocks = slices.Clone(p.Blocks)
		if p.Partition, err = partition.Convert(base, p.Partition, next.After(base)); err != nil {
			return nil, err
		}
	}
	return parts, c.out.copyFiles(ctx, manifest.BlocksOf(parts), copying{schema: next, steps: next.After(base)})
}

// overtake notes that another commit came first, and fails if that has happened too often. A transaction has its own hold.
func (c *converter) overtake(transaction *manifest.Transaction) error {
	c.overtaken++
	if c.overtaken > mostOvertaken {
		return fault.Racedf("table %q was written to each time that its conversion was ready; pause its writers, and run it again", c.out.table.Name)
	}
	if transaction != nil {
		transaction.Hold, c.hold = blockOthersFor, transaction
	} else if c.hold == nil {
		c.hold = &manifest.Transaction{Hold: blockOthersFor, ID: c.out.reservation.NewFile()}
	}
	return nil
}

// keep hands the files of the last conversion over to the timeline. Like close, it does nothing for a nil converter.
func (c *converter) keep() {
	if c == nil {
		return
	}
	kept := map[manifest.FileID]bool{}
	for b := range manifest.BlocksOf(c.conversion.Parts()) {
		kept[b.File.ID] = true
	}
	c.out.files, c.hold = slices.DeleteFunc(c.out.files, func(f manifest.File) bool { return kept[f.ID] }), nil
}

// close removes the files that were not kept, and lets other commits go on.
func (c *converter) close() {
	if c == nil {
		return
	}
	if c.hold != nil {
		_ = c.out.eng.Log.Unhold(context.Background(), c.out.table.ID, c.hold.ID) // if this fails, the others go on after blockOthersFor
	}
	c.out.removeAll()
}

func noPartition(string) bool { return false }

// convertTable converts the table as it is now, if the writer's evolution needs that.
func (w *Writer) convertTable(ctx context.Context) error {
	if w.converter != nil {
		w.converter.conversion = nil
	}
	if !w.schema.Converts(w.base) {
		return nil
	}
	pin, err := w.eng.Log.Pin(ctx, w.table.ID)
	if err != nil {
		return err
	}
	defer pin.Release()
	if pin.Schema().Since != w.base.Since {
		if err := w.rebase(ctx, pin.Table); err != nil || !w.schema.Converts(w.base) {
			return err
		}
	}
	if w.converter == nil {
		w.converter = newConverter(w.eng, w.table, w.runs.out.reservation)
	}
	cleared := noPartition
	if w.options.Overwrite || w.truncated {
		cleared = w.partitions.within.PossibleIn
	}
	return w.converter.convert(ctx, pin.Snapshot, w.base, w.schema, cleared)
}

// conversion returns that of the writer's commit, or nil.
func (w *Writer) conversion() *manifest.Conversion {
	if w.converter == nil {
		return nil
	}
	return w.converter.conversion
}
