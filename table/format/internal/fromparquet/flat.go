package fromparquet

import (
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnlake/tarn/internal/column"
)

// flatColumn reads a column that is a single leaf, with one entry a row.
type flatColumn struct {
	leaf        *leafReader
	definitions []int32
}

func (c *flatColumn) start(g *format.RowGroup) error { return c.leaf.start(g) }

func (c *flatColumn) read(dst *column.Vector, most int) error {
	n, err := c.leaf.advance(most)
	if err != nil {
		return err
	}
	if n == 0 {
		return errShortPage
	}
	highest, at := c.leaf.leaf.max.definition, dst.Len
	if c.leaf.definitions.skipRepeats(highest, n) {
		return c.leaf.values.read(dst, n)
	}
	definitions := grow(&c.definitions, n)
	if err := c.leaf.readEntries(dst, definitions); err != nil || dst.Len == at+n {
		return err
	}
	spread(dst, at, definitions)
	return nil
}

// spread moves the values from row at on to the rows whose definition level is 1, and makes the others NULL.
func spread(v *column.Vector, at int, definitions []int32) {
	present := v.Len - at
	v.Extend(len(definitions)-present, 0)
	switch v.Type.Width() {
	case 0:
		ends := v.Offsets[at:] // ends[k] is where the first k values end
		for i := len(definitions) - 1; i >= 0; i-- {
			ends[i+1] = ends[present]
			present -= int(definitions[i])
		}
	case 1:
		spreadFixed(v.Data[at:], definitions, present)
	case 4:
		spreadFixed(column.Values[uint32](v)[at:], definitions, present)
	default:
		spreadFixed(column.Values[uint64](v)[at:], definitions, present)
	}
	v.SetNull(at)
	v.Valid.ClearRange(at, v.Len)
	for i, d := range definitions {
		v.Valid[(at+i)>>6] |= uint64(d) << ((at + i) & 63)
	}
}

func spreadFixed[T column.Fixed](values []T, definitions []int32, present int) {
	for i := len(definitions) - 1; i >= 0; i-- {
		present -= int(definitions[i])
		values[i] = values[present]
	}
}
