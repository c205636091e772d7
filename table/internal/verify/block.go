package verify

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// batchRows is how many rows are checked at a time. Few, since a key may be long.
const batchRows = 2048

// falseClaim is something that a block says of its rows, that readers rely on, and that is not so.
type falseClaim string

func (c falseClaim) Error() string { return string(c) }

// blockCheck reads a block from its first row to its last.
type blockCheck struct {
	manifest.Retired
	file   *mor.File
	schema *schema.Schema

	from, to      int // the rows being checked
	key, previous []byte
	deletes       int
}

func checkBlock(ctx context.Context, f *mor.File, s *schema.Schema, r manifest.Retired) error {
	if r.Block.Locates > 0 { // its file is sorted as a block's rows are
		r.Block.Rows, r.Block.Unique = f.Rows(), true
	}
	c, end := blockCheck{Retired: r, file: f, schema: s}, r.Block.Start+r.Block.Rows
	if end > f.Rows() {
		return falseClaim(fmt.Sprintf("the file has %d rows", f.Rows()))
	}
	for c.from = r.Block.Start; c.from < end; c.from = c.to {
		c.to = min(c.from+batchRows, end)
		for _, check := range []func() error{ctx.Err, c.checkKeys, c.checkPartition, c.checkCommits, c.countDeletes} {
			if err := check(); err != nil {
				return err
			}
		}
	}
	if c.deletes != r.Block.Deletes {
		return falseClaim(fmt.Sprintf("%d of them are deletes, not %d", c.deletes, r.Block.Deletes))
	}
	return nil
}

// eachRow reads some columns of the rows being checked, and calls check for each row.
func (c *blockCheck) eachRow(ids []schema.ColumnID, check func(columns []*column.Vector, i int) error) error {
	types := make([]schema.Type, len(ids))
	for i, id := range ids {
		types[i] = schema.Of(schema.Int64)
		if !change.Hidden(id) {
			types[i] = c.schema.ByID(id).Type
		}
	}
	batch := column.GetBatch(types)
	defer batch.Free()
	for i, id := range ids {
		if err := c.file.ReadRange(batch.Columns[i], id, c.from, c.to, mor.Read{Defaults: c.schema}); err != nil {
			return err
		}
	}
	for i := 0; len(ids) > 0 && i < c.to-c.from; i++ {
		if err := check(batch.Columns, i); err != nil {
			return err
		}
	}
	return nil
}

func (c *blockCheck) checkKeys() error {
	return c.eachRow(c.schema.Key, func(key []*column.Vector, i int) error {
		row := c.from + i
		c.previous, c.key = c.key, index.AppendKey(c.previous[:0], c.schema.NullableKey, key, i)
		switch order := bytes.Compare(c.previous, c.key); {
		case row > c.Block.Start && order > 0:
			return falseClaim(fmt.Sprintf("row %d is out of key order", row))
		case row > c.Block.Start && order == 0 && c.Block.Unique:
			return falseClaim(fmt.Sprintf("row %d repeats a key", row))
		case !c.Block.Mixed && !c.Block.Bucket.Holds(xxhash.Sum64(c.key)):
			return falseClaim(fmt.Sprintf("row %d belongs in another bucket", row))
		case row%mor.FenceRows != 0:
			return nil
		}
		fence, err := c.file.Fence(row)
		if err == nil && !bytes.Equal(fence, c.key) {
			return falseClaim(fmt.Sprintf("the index has another key for row %d", row))
		}
		return err
	})
}

func (c *blockCheck) checkPartition() error {
	want, stray := cmp.Or(c.Partition, c.Block.Partition), -1
	if want == "" && len(c.schema.Partition) == 0 {
		return nil
	}
	err := partition.Names(c.schema, c.to-c.from, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
		return dst, c.file.ReadRange(dst, id, c.from, c.to, mor.Read{Defaults: c.schema})
	}, func(row int, name []byte) {
		if stray < 0 && string(name) != want {
			stray = c.from + row
		}
	})
	if stray >= 0 {
		return falseClaim(fmt.Sprintf("row %d belongs in another partition", stray))
	}
	return err
}

func (c *blockCheck) checkCommits() error {
	if c.Block.First == c.Block.Last {
		return nil
	}
	return c.eachRow([]schema.ColumnID{change.CommitColumn}, func(commits []*column.Vector, i int) error {
		if v := commits[0]; v.IsNull(i) || v.Int(i) < c.Block.First || v.Int(i) > c.Block.Last {
			return falseClaim(fmt.Sprintf("row %d is not of commits %d to %d", c.from+i, c.Block.First, c.Block.Last))
		}
		return nil
	})
}

func (c *blockCheck) countDeletes() error {
	shapes := c.file.Shapes()
	if len(shapes) == 1 {
		if shapes[0].Delete {
			c.deletes += c.to - c.from
		}
		return nil
	}
	return c.eachRow([]schema.ColumnID{change.ShapeColumn}, func(numbers []*column.Vector, i int) error {
		n := numbers[0].Int(i)
		if numbers[0].IsNull(i) || n < 0 || n >= int64(len(shapes)) {
			return falseClaim(fmt.Sprintf("row %d has no shape", c.from+i))
		}
		if shapes[n].Delete {
			c.deletes++
		}
		return nil
	})
}
