package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// checkLocators checks that each locator of a table's newest state has just the keys of its base files, and names the right one.
func (r *Report) checkLocators(ctx context.Context, store *mor.Store, t *manifest.Table) error {
	for _, g := range t.Groups("") {
		at := g.Locator()
		if at < 0 {
			continue
		}
		b := g.Blocks[at]
		err := checkLocator(ctx, store, t, b, g.Blocks[at+1:])
		if claim, ok := errors.AsType[falseClaim](err); ok {
			err = fault.Corruptf("%s does not locate the keys of its bucket: %s", b.File.Name(), claim)
		}
		finding := Finding{Err: err, Table: t, Path: store.Path(t.ID, b.File), Uses: Uses{Blocks: []manifest.Retired{{Block: b}}}}
		if err := r.record(finding); err != nil {
			return err
		}
	}
	return nil
}

// checkLocator compares, for each base file, the sum of the hashes of its keys with that of the keys that are said to be in it.
func checkLocator(ctx context.Context, store *mor.Store, t *manifest.Table, locator manifest.Block, later []manifest.Block) error {
	if locator.Locates > len(later) {
		return falseClaim(fmt.Sprintf("%d blocks follow it, not %d", len(later), locator.Locates))
	}
	s, sums := t.Schema(), make([]uint64, locator.Locates)
	var key []byte
	// eachKey reads all of a file's keys, and after them some more columns.
	eachKey := func(b manifest.Block, more []schema.ColumnID, use func(hash uint64, more []*column.Vector, i int) error) error {
		f, err := store.Open(t.ID, b.File)
		c := blockCheck{file: f, schema: s}
		for ; err == nil && c.to < f.Rows(); c.from = c.to {
			c.to = min(c.from+batchRows, f.Rows())
			err = cmp.Or(ctx.Err(), c.eachRow(slices.Concat(s.Key, more), func(columns []*column.Vector, i int) error {
				key = index.AppendKey(key[:0], false, columns[:len(s.Key)], i)
				return use(xxhash.Sum64(key), columns[len(s.Key):], i)
			}))
		}
		return err
	}
	err := eachKey(locator, []schema.ColumnID{change.BlockColumn}, func(hash uint64, numbers []*column.Vector, i int) error {
		n := numbers[0].Int(i)
		if numbers[0].IsNull(i) || n < 0 || n >= int64(len(sums)) {
			return falseClaim(fmt.Sprintf("it names base file %d of %d", n, len(sums)))
		}
		sums[n] += hash
		return nil
	})
	for n := 0; err == nil && n < len(sums); n++ {
		err = eachKey(later[n], nil, func(hash uint64, _ []*column.Vector, _ int) error {
			sums[n] -= hash
			return nil
		})
		if err == nil && sums[n] != 0 {
			err = falseClaim("it has other keys for " + later[n].File.Name())
		}
	}
	return err
}
