package mirror

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/table"
)

const (
	// Rows are divided into so many parts by the hash of their key, and only parts that differ are looked into.
	parts       = 1 << 16
	mostSamples = 10
)

// difference compares the columns of a copy of the source's table with those of the mirror's, in bounded memory.
func difference(ctx context.Context, copied, mirrored *table.Table, key []string) (c source.Comparison, _ error) {
	schema, err := copied.Schema(ctx)
	if err != nil {
		return c, err
	}
	spec, err := mirrored.Spec(ctx)
	if err != nil {
		return c, err
	}
	h := hasher{seed: maphash.MakeSeed(), columns: slices.Clone(key), keyColumns: len(key)}
	for _, f := range schema.Fields() {
		if has, _ := spec.Schema.FieldsByName(f.Name); len(has) == 0 || table.TypeName(has[0]) != table.TypeName(f) {
			c.Difference = fmt.Sprintf("the lake's table has no column %q of type %s", f.Name, table.TypeName(f))
			return c, nil
		}
		if !slices.Contains(key, f.Name) {
			h.columns = append(h.columns, f.Name)
		}
	}
	if len(key) == 0 {
		h.keyColumns = len(h.columns)
	}
	// A row that only other groups keep alive looks like one whose columns are all NULL, so neither side counts those.
	h.skipEmpty = len(spec.Groups) > 0

	sums := make([]uint64, parts)
	err = h.both(ctx, copied, mirrored, func(inLake bool, keyHash, rowHash uint64, _ func() string) {
		if inLake {
			c.LakeRows, sums[keyHash%parts] = c.LakeRows+1, sums[keyHash%parts]-rowHash
		} else {
			c.SourceRows, sums[keyHash%parts] = c.SourceRows+1, sums[keyHash%parts]+rowHash
		}
	})
	var differing []uint64
	for part, sum := range sums {
		if sum != 0 {
			differing = append(differing, uint64(part))
		}
	}
	if err != nil || len(differing) == 0 {
		return c, err
	}
	c.Difference = "differs in at least " + rowCount(int64(len(differing)))
	c.Samples, err = h.samples(ctx, copied, mirrored, differing[:min(len(differing), mostSamples)])
	return c, err
}

// samples describes rows that differ in some parts.
func (h *hasher) samples(ctx context.Context, copied, mirrored *table.Table, differing []uint64) (samples []string, _ error) {
	type sides struct {
		key          string
		source, lake uint64
	}
	rows := map[uint64]sides{}
	err := h.both(ctx, copied, mirrored, func(inLake bool, keyHash, rowHash uint64, key func() string) {
		if !slices.Contains(differing, keyHash%parts) {
			return
		}
		row := rows[keyHash]
		if row.key = key(); inLake {
			row.lake += rowHash
		} else {
			row.source += rowHash
		}
		rows[keyHash] = row
	})
	for row := range maps.Values(rows) {
		switch {
		case row.source == row.lake:
		case row.lake == 0:
			samples = append(samples, row.key+" is missing from the lake")
		case row.source == 0:
			samples = append(samples, row.key+" is only in the lake")
		default:
			samples = append(samples, row.key+" differs")
		}
	}
	slices.Sort(samples)
	return samples[:min(len(samples), mostSamples)], err
}

// hasher hashes some columns of rows, of which the first are the key.
type hasher struct {
	seed       maphash.Seed
	columns    []string
	keyColumns int
	skipEmpty  bool
}

// both visits the rows of both tables.
func (h *hasher) both(ctx context.Context, copied, mirrored *table.Table, visit func(inLake bool, keyHash, rowHash uint64, key func() string)) error {
	var encoded []byte
	for _, t := range []*table.Table{copied, mirrored} {
		for batch, err := range t.Scan(ctx, table.Query{Columns: h.columns}) {
			if err != nil {
				return err
			}
			row := 0
			key := func() string { return h.keyText(batch, row) }
			for ; row < int(batch.NumRows()); row++ {
				encoded = encoded[:0]
				keyBytes := 0
				for i, values := range batch.Columns() {
					if encoded = appendValue(encoded, values, row); i < h.keyColumns {
						keyBytes = len(encoded)
					}
				}
				if !h.skipEmpty || len(encoded) > keyBytes+len(h.columns)-h.keyColumns {
					visit(t == mirrored, maphash.Bytes(h.seed, encoded[:keyBytes]), maphash.Bytes(h.seed, encoded), key)
				}
			}
		}
	}
	return nil
}

func (h *hasher) keyText(batch arrow.RecordBatch, row int) string {
	var values []string
	for i, name := range h.columns[:h.keyColumns] {
		value, isText := keyValue(batch.Column(i), row).(string)
		if batch.Column(i).IsNull(row) {
			value = "NULL"
		} else if !isText {
			value = batch.Column(i).ValueStr(row)
		}
		values = append(values, fmt.Sprintf("%s=%.60s", name, value))
	}
	return strings.Join(values, ", ")
}

// appendValue encodes a value so that no other of its type begins the same way. NULL takes one byte, and all else more.
func appendValue(dst []byte, values arrow.Array, row int) []byte {
	if values.IsNull(row) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	var text string
	switch values := values.(type) {
	case *array.String:
		text = values.Value(row)
	case *array.Binary:
		text = values.ValueString(row)
	case *array.List:
		from, to := values.ValueOffsets(row)
		dst = binary.AppendUvarint(dst, uint64(to-from))
		for element := from; element < to; element++ {
			dst = appendValue(dst, values.ListValues(), int(element))
		}
		return dst
	default:
		if fixed, ok := values.DataType().(arrow.FixedWidthDataType); ok && fixed.BitWidth() >= 8 {
			width, at := fixed.BitWidth()/8, values.Data().Offset()+row
			return append(dst, values.Data().Buffers()[1].Bytes()[at*width:(at+1)*width]...)
		}
		text = values.ValueStr(row)
	}
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}
