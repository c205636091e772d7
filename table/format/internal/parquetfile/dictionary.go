package parquetfile

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
)

// dictionary is the entries of a column chunk's dictionary page. The zero value stands for none.
type dictionary struct {
	// appendRows appends the entries with the given indexes. It may panic at one that is too large.
	appendRows func(dst *column.Vector, indexes []int32) error
	longest    int
	entries    *column.Vector // if they are in memory
	long       *longPage      // if they are not
}

func (c *leafReader) readDictionary(p page) error {
	d := &c.dictionary
	if p.entries < 0 || d.appendRows != nil {
		return damaged("a column has a second or malformed dictionary")
	}
	if p.long != nil {
		d.long, c.pages.long = p.long, nil
		values, err := findLongValues(p.long.content, p.entries)
		d.appendRows, d.longest = values.appendRows, longestValue(values.offsets)
		return err
	}
	entries := column.Get(c.leaf.stored)
	d.entries = entries
	d.appendRows = func(dst *column.Vector, indexes []int32) error {
		dst.AppendRows(entries, indexes)
		return nil
	}
	values, _, err := c.valuesOf(p)
	for err == nil && entries.Len < p.entries { // in parts, since the count may be false
		err = values(entries, min(p.entries-entries.Len, 1<<20))
	}
	d.longest = longestValue(entries.Offsets)
	return err
}

func longestValue(offsets []int32) (longest int) {
	for i := 1; i < len(offsets); i++ {
		longest = max(longest, int(offsets[i]-offsets[i-1]))
	}
	return longest
}

func (c *leafReader) dictionaryReader(indexes runs) valueReader {
	return func(dst *column.Vector, n int) error {
		if err := indexes.read(grow(&c.indexes, n)); err != nil {
			return err
		}
		// Vector.AppendRows would take a negative index for NULL.
		if indexes.width > 24 && slices.Min(c.indexes) < 0 {
			return damaged("a page refers to an entry outside its dictionary")
		}
		return c.dictionary.appendRows(dst, c.indexes)
	}
}
