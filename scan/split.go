package scan

import (
	"context"
	"slices"
	"sync"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Split is a part of a scan that can be read on its own, by any goroutine, and any number of times.
type Split struct {
	scan      *scanner
	fileGroup *fileGroup
	rows      int

	// A split has either merged rows, in list, or stored rows: those of ranges whose positions are in live.
	list   *mergedList
	ranges []blockRows
	live   column.Bitmap // nil if all of them are
}

// Rows counts the split's rows before the filter.
func (s *Split) Rows() int { return s.rows }

// Read returns the split's rows that pass the filter, which may be none.
func (s *Split) Read(ctx context.Context) (*column.Batch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows := rowLists.Get().(*[]int32)
	defer rowLists.Put(rows)
	batch, err := s.scan.read(s.selection(rows))
	if err != nil {
		return batch, err
	}
	s.filtered(batch.Rows)
	if stats := s.scan.Stats; stats != nil {
		stats.Splits.Add(1)
	}
	return batch, nil
}

var rowLists = sync.Pool{New: func() any { return new([]int32) }}

// selection returns the split's rows. It may keep their numbers in memory, which it grows as needed.
func (s *Split) selection(memory *[]int32) selection {
	if s.list != nil {
		return s.fileGroup.selectMerged(s.list.outcome())
	}
	stored := &storedSelection{options: s.fileGroup.options, parts: slices.Clone(s.ranges), rows: s.rows}
	if s.live == nil || s.scan.countsOnly() {
		return stored
	}
	rows := slices.Grow((*memory)[:0], s.rows)
	*memory = rows
	for i := range stored.parts {
		r := &stored.parts[i]
		if r.countLive(s.live) < r.len() {
			first, shift := len(rows), r.shift()
			rows = s.live.AppendRows(rows, r.from+shift, r.to+shift, -shift)
			r.narrow(rows[first:])
		}
	}
	return stored
}

// read fetches the filter's columns first, and the others only for the rows that pass.
func (s *scanner) read(rows selection) (*column.Batch, error) {
	batch := column.GetBatch(s.types)
	if s.Filter == nil {
		s.startCoding(batch, s.Columns, rows.len())
		return batch, readInto(batch, rows, s.Columns)
	}
	ids := s.Filter.Columns()
	types := s.schema.Types(ids)
	for i, t := range types {
		if t.IsNested() {
			types[i] = t.Prune(nil) // a filter only asks whether it is NULL
		}
	}
	tested := column.GetBatch(types)
	defer tested.Free()
	s.startCoding(tested, ids, rows.len())
	if err := readInto(tested, rows, ids); err != nil {
		return nil, err
	}
	passed := s.Filter.Select(tested.Rows, func(id schema.ColumnID) *column.Vector { return tested.Columns[slices.Index(ids, id)] })
	batch.Rows = passed.Count(0, tested.Rows)
	if batch.Rows == 0 || len(s.Columns) == 0 {
		return batch, nil
	}
	kept := passed.AppendRows(nil, 0, tested.Rows, 0)
	if len(kept) < tested.Rows {
		rows = rows.keep(kept)
	}
	s.startCoding(batch, s.Columns, len(kept))
	if s.distant {
		prefetchColumns(rows, s.Columns, s.types)
	}
	for i, id := range s.Columns {
		if at := slices.Index(ids, id); at >= 0 && tested.Columns[at] != nil && types[at] == s.types[i] {
			batch.Columns[i].Free()
			batch.Columns[i], tested.Columns[at] = tested.Columns[at], nil
			batch.Columns[i].Keep(kept)
		} else if err := rows.read(batch.Columns[i], id); err != nil {
			return nil, err
		}
	}
	return batch, nil
}
