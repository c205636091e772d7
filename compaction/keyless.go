package compaction

import (
	"slices"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// keyless writes the inputs' rows as one Parquet file, sorted if the table has cluster-by.
func (f fold) keyless() ([]manifest.Block, error) {
	out := f.newOutput(manifest.Parquet, f.schema, mor.ColumnsOf(f.schema, f.schema.All()))
	defer out.abort()

	// A column added after the fold's commit is NULL in all these rows, so they are sorted by it as they are.
	clusterBy := f.snap.Table.Settings.ClusterBy
	order := slices.DeleteFunc(slices.Clone(clusterBy), func(id schema.ColumnID) bool { return f.schema.ByID(id) == nil })
	var err error
	if len(order) > 0 {
		err = f.sortInto(out, order)
	} else {
		err = f.copyInto(out)
	}
	if err != nil || out.rows == 0 {
		return nil, err
	}
	b, err := out.finish()
	b.Bucket, b.Clustered = manifest.Whole, clusterBy
	return []manifest.Block{b}, err
}

func (f fold) copyInto(out *output) error {
	for rows, err := range f.reader.Concatenate(f.ctx, f.snap, f.inputs, f.commit) {
		if err == nil {
			err = out.append(onDemand(rows))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
