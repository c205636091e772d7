package format

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// batchWithOps is batchOf for a target that may have an op column. With an error it returns the rows before the bad one.
func batchWithOps(b target.Batch, t *target.Target) (_ Batch, err error) {
	var badOps []*fault.Row
	if t.OpColumn != "" && b.Record.NumRows() > 0 {
		b.Record, badOps, err = withOps(b, t)
	}
	batch := batchOf(b)
	batch.badOps = badOps
	return batch, err
}

// withOps releases a batch, and returns it with the values of t's op column as the _op that a table takes. With an
// error it returns the rows before the bad one, of which there may be none. If bad records can be set aside, it
// returns all rows, and the faults of those.
func withOps(b target.Batch, t *target.Target) (_ arrow.RecordBatch, faults []*fault.Row, _ error) {
	defer b.Record.Release()
	fields, arrays := b.Record.Schema().Fields(), slices.Clone(b.Record.Columns())
	at := slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == change.OpField || t.IsOp(f.Name) })
	ops := column.New(schema.Of(schema.String))
	words, err := cast.Array(arrays[at], ops.Type, false)
	for row := 0; err == nil && row < words.Len; row++ {
		op, ok := parseOp(words.Bytes(row))
		if words.IsNull(row) {
			op = change.Insert
		} else if !ok {
			why := fmt.Errorf("%s is no op; --op-column takes I, U, D, their usual spellings, or a boolean that says deleted", text.Quote(words.Bytes(row)))
			if b.Records == nil {
				err = b.Refuse(row, t.OpColumn, why)
				break
			}
			faults = append(faults, &fault.Row{Row: row, Column: t.OpColumn, Err: why})
		}
		ops.AppendBytes([]byte(op.String()))
	}
	if words == nil {
		err = b.Locate(0, t.OpColumn, err)
	}
	if fields[at].Name != change.OpField { // the table stores the column too
		at, fields, arrays = len(fields), append(fields, arrow.Field{}), append(arrays, nil)
	}
	fields[at], arrays[at] = ops.Type.Field(change.OpField), ops.View(ops.Type.Arrow())
	for i, a := range arrays {
		arrays[i] = array.NewSlice(a, 0, int64(ops.Len))
		defer arrays[i].Release()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(ops.Len)), faults, err
}

func parseOp(word []byte) (change.Op, bool) {
	word = bytes.TrimSpace(word)
	var buffer [32]byte
	lower := append(buffer[:0], word...)
	for i, c := range lower {
		if c-'A' < 26 {
			lower[i] |= 0x20
		}
	}
	switch string(lower) {
	case "", "+i", "i", "insert", "inserted", "c", "create", "created", "r", "read":
		return change.Insert, true
	case "+u", "u", "update", "updated", "upsert", "replace", "modify", "modified", "update_after", "update_postimage":
		return change.UpdateAfter, true
	case "-u", "update_before", "update_preimage":
		return change.UpdateBefore, true
	case "-d", "d", "delete", "deleted", "remove", "removed":
		return change.Delete, true
	}
	deleted, ok := text.Bool(word)
	if deleted {
		return change.Delete, true
	}
	return change.Insert, ok
}
