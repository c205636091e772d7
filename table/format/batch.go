package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/capture"
)

// Batch is a record batch that remembers where its rows came from. Besides the table's columns it may have _op and
// _carried, which [table.Table.Write] describes.
type Batch struct {
	arrow.RecordBatch
	attachment
	origin  target.Origin
	records *target.Records // nil unless its bad records can be set aside
	badOps  []*fault.Row    // of such a batch: the rows whose op column has no op
}

// attachment hands a captured TRUNCATE, and a decoder's state, to the writer.
type attachment = capture.Attachment

func batchOf(b target.Batch) Batch {
	return Batch{RecordBatch: b.Record, attachment: capture.AttachmentOf(b.Record), origin: b.Origin, records: b.Records}
}

// Locate takes an error from writing the batch. If the batch is at fault it adds the file and, for a
// [table.RowError], the line. It returns any other error, or nil, as it is.
func (b Batch) Locate(err error) error {
	if bad, ok := errors.AsType[*table.RowError](err); ok {
		return b.origin.Locate(bad.Row, bad.Column, bad.Err)
	}
	if errors.Is(err, fault.ErrInvalid) && b.origin.File != "" {
		return fmt.Errorf("%s: %w", b.origin.File, err)
	}
	return err
}

func targetOf(spec table.Spec, r target.Rules) (*target.Target, error) {
	if r.Evolve && r.IgnoreUnknown {
		return nil, fault.Invalidf("--evolve adds the columns that --ignore-unknown leaves out; give only one")
	}
	if spec.Schema == nil || spec.Schema.NumFields() == 0 {
		return nil, fault.Invalidf("the spec has no columns")
	}
	transforms := schema.PartitionColumns(spec.PartitionBy, spec.Schema.HasField)
	columns := make([]target.Column, spec.Schema.NumFields())
	for i, f := range spec.Schema.Fields() {
		t, err := schema.TypeFor(f, spec.ExactTypes)
		if err != nil {
			return nil, err
		}
		key := slices.Contains(spec.Key, f.Name)
		orders := f.Name == spec.OrderBy || slices.ContainsFunc(spec.Groups, func(g table.Group) bool { return g.OrderBy == f.Name })
		_, partitions := transforms[f.Name]
		columns[i] = target.Column{Name: f.Name, Type: t, Key: key, Partition: partitions && (key || len(spec.Key) == 0), Exact: key || orders}
	}
	return target.New(columns, r), nil
}
