package mor

import (
	"errors"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// readCoded is readColumn for a coded vector. Where it can, it translates the pages' indexes into codes and never
// spells a row's string out. If the strings are too many for a dictionary, dst stops being coded.
func (f *File) readCoded(dst *column.Vector, id schema.ColumnID, w wantedRows, o Read) error {
	if at := f.pagesOf(id); at >= 0 && f.typeAt(at) == dst.Dictionary.Entries.Type {
		list, err := f.pageList(at, o.Bytes)
		if err != nil {
			return err
		}
		if list.indexed(w.from, w.to, min(w.count(), column.MaxEntries)) {
			if err := f.readValues(dst, id, w, o); !errors.Is(err, page.ErrManyValues) {
				return err
			}
		}
	}
	if w.count() > column.MaxEntries && f.Has(id) {
		dst.StopCoding()
		return f.readValues(dst, id, w, o)
	}
	strings := column.Get(dst.Dictionary.Entries.Type)
	defer strings.Free()
	if err := f.readValues(strings, id, w, o); err != nil {
		return err
	}
	dst.AppendStrings(strings)
	return nil
}

// indexed reports whether every value in rows [from, to) is an index into a dictionary of at most so many entries.
func (list *pageList) indexed(from, to, entries int) bool {
	for i := list.find(from); i < len(list.pages) && int(list.pages[i].first) < to; i++ {
		p := &list.pages[i]
		if p.Nulls < p.Rows && (p.Encoding != page.Indexed || int(list.dictionaries[p.dictionary].Rows) > entries) {
			return false
		}
	}
	return true
}
