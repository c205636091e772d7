package mor

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/parquet/page"
	"github.com/tarnlake/tarn/internal/schema"
)

// Stats bounds a column over the pages that hold rows [from, to), so it may cover more rows than those. An
// inline file gives only counts.
func (f *File) Stats(id schema.ColumnID, from, to int) (column.Stats, error) {
	at := f.position(id)
	if err := f.checkRows(from, to); err != nil || at < 0 || from == to {
		return column.Stats{Rows: to - from, Nulls: to - from}, err
	}
	d, err := f.directory(at, nil)
	if err != nil {
		return column.Stats{}, err
	}
	var bounds *byteList
	if s := f.sections[at].bounds; s.size > 0 {
		if bounds, err = f.list(&f.loaded[at].bounds, s, 2*len(d.pages)); err != nil {
			return column.Stats{}, err
		}
	}
	var summary page.Summary
	for i, last := d.find(from), d.find(to-1); i <= last; i++ {
		if bounds == nil {
			summary.Add(&d.pages[i].Header, nil, nil)
		} else {
			summary.Add(&d.pages[i].Header, bounds.at(2*i), bounds.at(2*i+1))
		}
	}
	return summary.Stats, nil
}

// DecodedBytes estimates the memory that rows [from, to) of a column take once read. It is exact for whole
// pages, and 0 for a column that the file does not have.
func (f *File) DecodedBytes(id schema.ColumnID, from, to int) (int64, error) {
	at := f.position(id)
	if err := f.checkRows(from, to); err != nil || at < 0 || from == to {
		return 0, err
	}
	if width := f.columns[at].Type.Width(); width > 0 {
		return int64(width * (to - from)), nil
	}
	d, err := f.directory(at, nil)
	if err != nil {
		return 0, err
	}
	return d.bytes(from, to) + 4*int64(to-from), nil
}
