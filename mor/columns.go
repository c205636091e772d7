package mor

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/prefetch"
	"github.com/tarnlake/tarn/internal/schema"
)

const (
	// farApart is the distance from which rows share too few pages to gain from being read column by column.
	farApart = 256
	// cellsAtOnce is how many values are waited for together.
	cellsAtOnce = 32
)

// ReadColumns is ReadRows for several columns, each into its own vector, none of them coded. It is much the faster where
// the rows are far apart and their pages are cached. After an error the vectors' new rows are unspecified.
func (f *File) ReadColumns(dst []*column.Vector, ids []schema.ColumnID, rows []int32, o Read) error {
	if len(rows) == 0 {
		return nil
	}
	from, to := int(rows[0]), int(rows[len(rows)-1])+1
	if err := f.checkRows(from, to); err != nil {
		return err
	}
	f.Prefetch(ids, nil, from, to, rows)
	if to-from < farApart*(len(rows)-1) {
		for i, id := range ids {
			if err := f.ReadRows(dst[i], id, rows, o); err != nil {
				return err
			}
		}
		return nil
	}
	var room [cellsAtOnce]cell
	cells := room[:0]
	for row := range rows {
		for i, id := range ids {
			cells = cells[:len(cells)+1]
			c := &cells[len(cells)-1]
			*c = cell{column: int32(i), row: int32(row)}
			if at := f.columnIndex(id); at >= 0 && f.columns[at].Type.Width() == dst[i].Type.Width() && dst[i].Children == nil {
				c.list = f.loaded[at].pageList.Load()
			}
			if len(cells) < cellsAtOnce && (row < len(rows)-1 || i < len(ids)-1) {
				continue
			}
			findCached(cells, rows, o)
			if err := f.appendCells(dst, ids, rows, cells, o); err != nil {
				return err
			}
			cells = cells[:0]
		}
	}
	return nil
}

// cell is one value on its way from a cached page.
type cell struct {
	column, row int32     // indexes into those that are read
	list        *pageList // nil if it is not loaded, or its values need converting
	slot        *pageSlot
	body        *page.Body // nil if the value must be read the usual way
	dictionary  *page.Dictionary
	word        uint64
	valid       bool
}

// findCached finds the words of the cells whose pages are cached. Each step from a list to a value is likely to miss the
// processor's cache, so it takes one step for all cells, and prefetches for the next.
func findCached(cells []cell, rows []int32, o Read) {
	for i := range cells {
		if c := &cells[i]; c.list != nil {
			prefetch.Line(&c.list.slots[c.list.near(int(rows[c.row]))])
		}
	}
	for i := range cells {
		if c := &cells[i]; c.list != nil {
			c.slot = &c.list.slots[c.list.find(int(rows[c.row]))]
			c.slot.cached.Prefetch()
		}
	}
	for i := range cells {
		if c := &cells[i]; c.list != nil {
			if c.body, c.dictionary = c.list.cachedWords(c.slot, o); c.body != nil {
				c.body.PrefetchWord(int(rows[c.row] - c.slot.first))
			}
		}
	}
	for i := range cells {
		if c := &cells[i]; c.body != nil {
			c.word, c.valid = c.body.Word(int(rows[c.row] - c.slot.first))
			c.body.PrefetchValue(c.word, c.dictionary)
		}
	}
}

// cachedWords returns a page's body, if that is cached and has words, and if any dictionary that it needs is cached too.
func (list *pageList) cachedWords(slot *pageSlot, o Read) (*page.Body, *page.Dictionary) {
	body := slot.cached.Get(o.Cache)
	if body == nil || !body.HasWords() {
		return nil, nil
	}
	if !body.Indexed() {
		return body, nil
	}
	if dictionary := list.dictionaries[slot.dictionary].cached.Get(true); dictionary != nil {
		return body, dictionary
	}
	return nil, nil
}

func (f *File) appendCells(dst []*column.Vector, ids []schema.ColumnID, rows []int32, cells []cell, o Read) error {
	for i := range cells {
		c := &cells[i]
		switch v, id := dst[c.column], ids[c.column]; {
		case c.body == nil:
			if err := f.ReadRows(v, id, rows[c.row:c.row+1], o); err != nil {
				return err
			}
		case !c.valid:
			v.AppendNulls(1)
		default:
			if err := c.body.AppendWord(v, c.word, c.dictionary); err != nil {
				return f.explain(&f.columns[f.columnIndex(id)], err)
			}
		}
	}
	return nil
}
