package mor

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Stats bounds a column over the pages that hold rows [from, to), so it may cover more rows than those. An
// inline file gives only counts. For what is nested it describes the first leaf, and in a list it counts entries as rows.
func (f *File) Stats(id schema.ColumnID, from, to int) (column.Stats, error) {
	return f.statsAt(f.pagesOf(id), from, to)
}

func (f *File) statsAt(at, from, to int) (column.Stats, error) {
	if err := f.checkRows(from, to); err != nil || at < 0 || from == to {
		return column.Stats{Rows: to - from, Nulls: to - from}, err
	}
	list, err := f.pageList(at, nil)
	if err != nil {
		return column.Stats{}, err
	}
	var bounds *byteList
	if s := f.sections[at].bounds; s.size > 0 {
		if bounds, err = f.loadList(&f.loaded[at].bounds, s, 2*len(list.pages)); err != nil {
			return column.Stats{}, err
		}
	}
	var stats column.Stats
	for i, last := list.find(from), list.find(to-1); i <= last; i++ {
		p := &list.pages[i]
		if bounds != nil && p.Values() > 0 {
			least, most, first := bounds.at(2*i), bounds.at(2*i+1), stats.Nulls == stats.Rows
			if first || bytes.Compare(least, stats.Min) < 0 {
				stats.Min = least
			}
			if first || len(most) == 0 || len(stats.Max) > 0 && bytes.Compare(most, stats.Max) > 0 { // an empty one is no bound
				stats.Max = most
			}
		}
		stats.Rows, stats.Nulls = stats.Rows+int(p.Count()), stats.Nulls+int(p.Nulls)
	}
	return stats, nil
}

// DecodedBytes estimates the memory that rows [from, to) of a column take once read. It is exact for whole
// pages, and 0 for a column that the file does not have.
func (f *File) DecodedBytes(id schema.ColumnID, from, to int) (int64, error) {
	at := f.pagesOf(id)
	if err := f.checkRows(from, to); err != nil || at < 0 || from == to {
		return 0, err
	}
	if at >= len(f.columns) {
		return f.fieldBytes(f.fields[id], from, to)
	}
	if width := f.columns[at].Type.Width(); width > 0 {
		return int64(width * (to - from)), nil
	}
	list, err := f.pageList(at, nil)
	if err != nil {
		return 0, err
	}
	return list.bytes(from, to) + 4*int64(to-from), nil
}
