package scan

import (
	"bytes"
	"sort"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/column"
)

// probe searches a range of one block for keys. The file's fences lead to a few hundred rows, whose keys
// are read and searched.
type probe struct {
	group *group
	run   run

	key      *column.Batch // the key columns of the rows last read,
	from, to int           // which are these
	encoded  []byte
}

// find returns the rows that have a key; if there are none, an empty range where they would be.
func (p *probe) find(key []byte) (from, to int, err error) {
	low, high, err := p.run.file.Seek(key, p.run.from, p.run.to)
	if err != nil || low >= high {
		return low, low, err
	}
	if low < p.from || high > p.to {
		p.from, p.to = low, high
		if err := p.group.readKeys(p.key, &run{block: p.run.block, file: p.run.file, from: low, to: high}); err != nil {
			return 0, 0, err
		}
	}
	compare := func(row int) int {
		p.encoded = index.AppendKey(p.encoded[:0], p.group.schema.NullableKey, p.key.Columns, row-p.from)
		return bytes.Compare(p.encoded, key)
	}
	from = low + sort.Search(high-low, func(i int) bool { return compare(low+i) >= 0 })
	for to = from; to < high && compare(to) == 0; to++ {
	}
	return from, to, nil
}
