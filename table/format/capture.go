package format

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/capture"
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
	head, err := (*handle.Table)(t).Head(ctx)
	if err != nil {
		return nil, err
	}
	known := &cdc.Table{Empty: head.Blocks == 0, Positions: func() (_, _ []byte, _ error) { return nil, nil, nil }}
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
		known.Positions = func() (_, _ []byte, _ error) { return positionsOf(ctx, t, all[i].Name) }
	}
	return known, nil
}

// positionsOf reads the range of a position column.
func positionsOf(ctx context.Context, t *table.Table, name string) (lowest, highest []byte, _ error) {
	at, err := t.Snapshot(ctx, table.At{})
	if err != nil {
		return nil, nil, err
	}
	defer at.Close()
	eng, snapshot := (*handle.Table)(t).Engine(), (*handle.Snapshot)(at).Pin().Snapshot
	c, err := snapshot.Schema().ByName(name)
	if err != nil {
		return nil, nil, err
	}
	low, high := extreme{column.New(c.Type), -1}, extreme{column.New(c.Type), 1}
	for batch, err := range at.Scan(ctx, table.Query{Columns: []string{name}}) {
		if err != nil {
			return nil, nil, err
		}
		values := column.Borrow(batch.Column(0), c.Type)
		low.add(values)
		high.add(values)
	}
	err = eng.Do(ctx, func(ctx context.Context) error { return eachTombstoneValue(ctx, eng.Reader, snapshot, c, high.add) })
	return low.text(), high.text(), err
}

// eachTombstoneValue gives use the values that an ordering column has in a snapshot's tombstones, which no scan shows.
func eachTombstoneValue(ctx context.Context, r *scan.Reader, snapshot manifest.Snapshot, c *schema.Column, use func(*column.Vector)) error {
	for partition := range snapshot.Partitions() {
		for _, g := range snapshot.Groups(partition) {
			if !slices.ContainsFunc(g.Blocks, func(b manifest.Block) bool { return b.Deletes > 0 }) {
				continue
			}
			for folded, err := range r.Fold(ctx, snapshot, snapshot.Schema(), g, math.MinInt64) {
				values := column.New(c.Type)
				if err == nil && folded.Tombstones.Len > 0 {
					_, err = folded.Tombstones.Read(values, c.ID)
				}
				if err != nil {
					return err
				}
				use(values)
			}
		}
	}
	return nil
}

// extreme keeps the lowest of some values if its sign is -1, and the highest if it is 1.
type extreme struct {
	best *column.Vector // of one row at most
	sign int
}

func (e extreme) add(v *column.Vector) {
	for row := range v.Len {
		if !v.IsNull(row) && (e.best.Len == 0 || e.sign*column.Compare(v, row, e.best, 0) > 0) {
			e.best.Truncate(0)
			e.best.AppendRange(v, row, row+1)
		}
	}
}

func (e extreme) text() []byte {
	if e.best.Len == 0 {
		return nil
	}
	return text.Append(nil, e.best, 0)
}

var errPlaceholder = errors.New("this is Debezium's placeholder for a value that it left out, and plain JSON stores it as text; " +
	"--format debezium reads flattened rows, and keeps the table's value")

// findPlaceholder returns an error that names the first value of a batch that has Debezium's placeholder, or nil.
func findPlaceholder(b target.Batch) error {
	for i, f := range b.Record.Schema().Fields() {
		t := cast.Natural(f)
		if !t.Holds(schema.String) && !t.Holds(schema.JSON) {
			continue
		}
		v := column.New(t)
		if !t.IsNested() {
			v = column.Borrow(b.Record.Column(i), t)
		} else if loaded, err := cast.Array(b.Record.Column(i), t, false); err == nil { // the write reports a bad value
			v = loaded
		}
		if row := rowWith(v, []byte(cdc.Unavailable)); row >= 0 {
			return b.Locate(row, f.Name, errPlaceholder)
		}
	}
	return nil
}

// rowWith returns a row that has some text in a string at any depth, or -1.
func rowWith(v *column.Vector, part []byte) int {
	for _, child := range v.Children {
		if row := rowWith(child, part); row >= 0 {
			return v.RowOf(row)
		}
	}
	if v.Type.Width() == 0 && bytes.Contains(v.Data, part) {
		for row := range v.Len {
			if bytes.Contains(v.Bytes(row), part) {
				return row
			}
		}
	}
	return -1
}
