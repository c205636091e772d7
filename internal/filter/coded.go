package filter

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// narrowCoded is narrow for a test of one column whose vector is coded. It tests each distinct string once.
func narrowCoded(test node, rows column.Bitmap, v *column.Vector) {
	entries := v.Dictionary.Entries
	passing := column.NewBitmap(entries.Len)
	passing.SetRange(0, entries.Len)
	test.narrow(passing, func(schema.ColumnID) *column.Vector { return entries })
	var passes [column.MaxEntries + 1]uint8
	for _, code := range passing.AppendRows(nil, 0, entries.Len, 0) {
		passes[code] = 1
	}
	codes := v.Codes()
	for w, word := range rows {
		if word == 0 {
			continue
		}
		var passed uint64
		for i, code := range codes[w<<6 : min(w<<6+64, len(codes))] {
			passed |= uint64(passes[code]) << (i & 63)
		}
		rows[w] &= passed
	}
}
