package write

import (
	"context"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// keylessFile is an unfinished Parquet file of a table without a key. Such rows need no order, so the file takes one
// run after another until it has the size that the table aims at.
type keylessFile struct {
	file   *mor.Writer
	target *targetPartition
	schema *schema.Schema
}

// appendKeyless adds a segment to the open file, or to a new one if that cannot take it.
func (o *output) appendKeyless(ctx context.Context, r *run, s segment) error {
	if a := o.open; a != nil && (a.target != s.target || a.schema != r.schema || a.file.Size() >= o.table.Settings.BucketSize) {
		if err := o.closeKeylessFile(); err != nil {
			return err
		}
	}
	ids := r.schema.All()
	if o.open == nil {
		f, err := o.create(manifest.Parquet, r.schema, mor.ColumnsOf(r.schema, ids), o.sizes.large)
		if err != nil {
			return err
		}
		o.open = &keylessFile{file: f, target: s.target, schema: r.schema}
	}
	return r.encode(ctx, o.open.file, []change.Shape{{Groups: r.schema.AllGroups(), Columns: ids}}, s.rows)
}

func (o *output) closeKeylessFile() error {
	a := o.open
	if a == nil {
		return nil
	}
	o.open = nil
	file, err := o.complete(a.file)
	if err != nil {
		return err
	}
	a.target.blocks = append(a.target.blocks, manifest.Block{File: file, Rows: a.file.Rows(), Bytes: file.Size, Bucket: manifest.Whole})
	return nil
}
