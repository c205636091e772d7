package scan

import (
	"math"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/merge"
)

// All changes to a key agree in the key's columns. So what a filter says of those, and of no other column, may leave
// rows out before they are resolved: a key that can pass keeps all its changes. Another key may keep some, and then
// gets a wrong row, which the filter drops.

func (s *scanner) filtersKeys() bool { return slices.ContainsFunc(s.Filter.Columns(), s.schema.IsKey) }

// possibleKeys returns the rows of a file group whose keys, by their statistics, may pass the filter.
func (s *scanner) possibleKeys(g *fileGroup) (keyRange, error) {
	all, err := g.allKeys(0)
	if err != nil || !s.filtersKeys() {
		return all, err
	}
	var possible keyRange
	for _, part := range all.parts {
		if possible.parts, err = s.appendPossible(possible.parts, part); err != nil {
			return possible, err
		}
	}
	return possible, nil
}

func (s *scanner) appendPossible(parts []blockRows, r blockRows) (_ []blockRows, err error) {
	ok := s.Filter.Possible(func(id schema.ColumnID) (stats column.Stats, known bool) {
		if known = err == nil && s.schema.IsKey(id); known {
			stats, err = r.file.Stats(id, r.from, r.to)
		}
		return stats, known
	})
	if err != nil || !ok {
		return parts, err
	}
	if first, last := r.from/skipRows, (r.to-1)/skipRows; first < last {
		low, high := r, r
		low.to = (first + last + 1) / 2 * skipRows
		high.from = low.to
		if parts, err = s.appendPossible(parts, low); err != nil {
			return nil, err
		}
		return s.appendPossible(parts, high)
	}
	if n := len(parts) - 1; n >= 0 && parts[n].block == r.block && parts[n].to == r.from {
		parts[n].to = r.to
		return parts, nil
	}
	return append(parts, r), nil
}

// mayPass reports whether a filter may pass a row with the given canonical key.
func mayPass(f *filter.Filter, s *schema.Schema, key []byte) bool {
	if f == nil {
		return true
	}
	stats := map[schema.ColumnID]column.Stats{}
	for _, id := range s.Key {
		if s.NullableKey {
			null := key[0] == 0
			key = key[1:]
			if null {
				stats[id] = column.Stats{Rows: 1, Nulls: 1}
				continue
			}
		}
		rest, _ := column.New(s.ByID(id).Type).DecodeOrdered(key)
		value := key[:len(key)-len(rest)]
		stats[id], key = column.Stats{Rows: 1, Min: value, Max: value}, rest
	}
	return f.Possible(func(id schema.ColumnID) (column.Stats, bool) {
		one, known := stats[id]
		return one, known
	})
}

// firstAfter returns the positions of the range's first part that ends after a position, or an empty span at the end.
func (r keyRange) firstAfter(position int32) span {
	i := sort.Search(len(r.parts), func(i int) bool { return r.parts[i].to+r.parts[i].shift() > int(position) })
	if i == len(r.parts) {
		return span{math.MaxInt32, math.MaxInt32}
	}
	part := &r.parts[i]
	return span{int32(part.from + part.shift()), int32(part.to + part.shift())}
}

// covers reports whether the range has all changes of a list.
func (r keyRange) covers(list mergedList) bool {
	return !slices.ContainsFunc(list.spans, func(s span) bool {
		part := r.firstAfter(s.From)
		return part.From > s.From || part.To < s.To
	})
}

// rowsOf returns the rows of a list whose first change is in the range.
func (r keyRange) rowsOf(list mergedList) *merge.Outcome {
	if !slices.ContainsFunc(list.spans, func(s span) bool { return r.firstAfter(s.From).From < s.To }) {
		return new(merge.Outcome)
	}
	o := list.outcome()
	var rows []int32
	for i := range o.Len() {
		if position, _ := o.First(i); r.firstAfter(position).From <= position {
			rows = append(rows, int32(i))
		}
	}
	return o.Select(rows)
}
