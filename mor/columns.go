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
			c := cell{column: int32(i), row: int32(row)}
			if at := f.columnIndex(id); at >= 0 && f.columns[at].Type.Width() == dst[i].Type.Width() {
				c.list = f.loaded[at].pageList.Load()
			}
			cells = append(cells, c)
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
	column, row int32 // indexes into those that are read
	page        int32
	valid       bool
	list        *pageList  // nil if it is not loaded, or its values need converting
	body        *page.Body // nil if the value must be read the usual way
	dictionary  *page.Dictionary
	word        uint64
}

// findCached finds the words of the cells whose pages are cached. Each step from a list to a value is likely to miss the
// processor's cache, so it takes one step for all cells, and prefetches for the next.
func findCached(cells []cell, rows []int32, o Read) {
	for i := range cells {
		if c := &cells[i]; c.list != nil {
			c.page = int32(c.list.near(int(rows[c.row])))
			prefetch.Line(&c.list.pages[c.page])
			prefetch.Line(&c.list.pages[c.page].dictionary)
		}
	}
	for i := range cells {
		if c := &cells[i]; c.list != nil {
			c.page = int32(c.list.findFrom(int(c.page), int(rows[c.row])))
			c.list.pages[c.page].cached.Prefetch()
		}
	}
	for i := range cells {
		if c := &cells[i]; c.list != nil {
			ref := &c.list.pages[c.page]
			if c.body, c.dictionary = c.list.cachedWords(ref, o); c.body != nil {
				c.body.PrefetchWord(&ref.Header, int(rows[c.row]-ref.first))
			}
		}
	}
	for i := range cells {
		if c := &cells[i]; c.body != nil {
			ref := &c.list.pages[c.page]
			c.word, c.valid = c.body.Word(&ref.Header, int(rows[c.row]-ref.first))
			c.body.PrefetchValue(c.word, c.dictionary)
		}
	}
}

// cachedWords returns a page's body, if that is cached and has words, and if any dictionary that it needs is cached too.
func (list *pageList) cachedWords(ref *pageRef, o Read) (*page.Body, *page.Dictionary) {
	cached := ref.cached.Get(o.Cache)
	if cached == nil || !cached.body.HasWords() {
		return nil, nil
	}
	if ref.Encoding != page.Indexed {
		return &cached.body, nil
	}
	if d := list.dictionaries[ref.dictionary].cached.Get(true); d != nil {
		return &cached.body, d.dictionary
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
