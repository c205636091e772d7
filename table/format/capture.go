package format

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/capture"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// capture returns the options that concern change capture.
func (o Options) capture() (cdc.Options, error) {
	switch {
	case !slices.Contains([]time.Duration{0, time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}, o.TimeUnit):
		return cdc.Options{}, fault.Invalidf("cannot count times in units of %s; --time-unit is s, ms, us or ns", o.TimeUnit)
	case !slices.Contains([]string{"", cdc.DecimalPrecise, cdc.DecimalString}, o.DecimalHandling):
		return cdc.Options{}, fault.Invalidf("unknown form of decimals %q; --decimal-handling is precise or string", o.DecimalHandling)
	case !slices.Contains([]string{"", cdc.BinaryBase64, cdc.BinaryHex}, o.BinaryHandling):
		return cdc.Options{}, fault.Invalidf("unknown form of bytes %q; --binary-handling is base64 or hex", o.BinaryHandling)
	}
	return cdc.Options{
		Maker: string(o.Format), SourceTable: o.SourceTable, PositionColumn: o.PositionColumn, Zone: o.TimeZone, Unit: o.TimeUnit,
		DecimalHandling: o.DecimalHandling, BinaryHandling: o.BinaryHandling, FullBeforeImages: o.FullBeforeImages,
		ApplyTruncate: o.ApplyTruncate, IgnoreDDL: o.IgnoreDDL, Warn: o.OnWarning,
	}, nil
}

// capturedBy returns what a decoder needs to know of a table. The position column may be empty, or yet to be added.
func capturedBy(ctx context.Context, t *table.Table, positionColumn string) (*cdc.Table, error) {
	h := (*handle.Table)(t)
	head, err := engine.Call(ctx, h.Engine(), func(ctx context.Context) (*manifest.Table, error) { return h.Engine().Log.Head(ctx, h.ID()) })
	if err != nil {
		return nil, err
	}
	known := &cdc.Table{Empty: head.Blocks == 0, Highest: func() ([]byte, error) { return nil, nil }}
	for _, s := range head.Streams {
		if len(s.Prepared) > 0 {
			known.Empty, known.Prepared = false, true
		}
	}
	if positionColumn == "" {
		return known, nil
	}
	all := head.Schema().Columns
	columns := make([]target.Column, len(all))
	for i, c := range all {
		columns[i].Name = c.Name
	}
	if i := target.New(columns, target.Rules{}).Find(positionColumn); i >= 0 {
		known.State = capture.State(head, all[i].ID)
		known.Highest = func() ([]byte, error) { return highest(ctx, t, all[i].Name) }
	}
	return known, nil
}

// highest returns the text of a column's highest value, or nothing.
func highest(ctx context.Context, t *table.Table, name string) ([]byte, error) {
	var best *column.Vector
	for batch, err := range t.Scan(ctx, table.Query{Columns: []string{name}}) {
		if err != nil {
			return nil, err
		}
		v := column.Borrow(batch.Column(0), cast.Natural(batch.Schema().Field(0)))
		if best == nil {
			best = column.New(v.Type)
		}
		for row := range v.Len {
			if !v.IsNull(row) && (best.Len == 0 || column.Compare(v, row, best, 0) > 0) {
				best.Truncate(0)
				best.AppendRange(v, row, row+1)
			}
		}
	}
	if best == nil || best.Len == 0 {
		return nil, nil
	}
	return text.Append(nil, best, 0), nil
}

var errPlaceholder = errors.New("this is Debezium's placeholder for a value that it left out, and plain JSON stores it as text; " +
	"--format debezium reads flattened rows, and keeps the table's value")

// findPlaceholder returns an error that names the first value of a batch that has Debezium's placeholder, or nil.
func findPlaceholder(b target.Batch) error {
	placeholder := []byte(cdc.Unavailable)
	for i, f := range b.Record.Schema().Fields() {
		t := cast.Natural(f)
		if t.Kind != schema.String && t.Kind != schema.JSON {
			continue
		}
		if v := column.Borrow(b.Record.Column(i), t); bytes.Contains(v.Data, placeholder) {
			for row := range v.Len {
				if bytes.Contains(v.Bytes(row), placeholder) {
					return b.Locate(row, f.Name, errPlaceholder)
				}
			}
		}
	}
	return nil
}
