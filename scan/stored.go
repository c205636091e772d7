package scan

import (
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// blockRows is some rows of one block, by their numbers in its file.
type blockRows struct {
	block    *manifest.Block
	file     *mor.File
	from, to int     // all rows lie in this range
	rows     []int32 // ascending; nil for the whole range
}

func (r *blockRows) len() int {
	if r.rows == nil {
		return r.to - r.from
	}
	return len(r.rows)
}

// shift is what to add to a row's number in the file to get its position in the file group.
func (r *blockRows) shift() int { return r.block.Before - r.block.Start }

func (r *blockRows) appendPositions(dst []int32) []int32 {
	shift := r.shift()
	if r.rows == nil {
		return column.AppendCount(dst, r.from+shift, r.len())
	}
	for _, row := range r.rows {
		dst = append(dst, row+int32(shift))
	}
	return dst
}

// countLive counts the rows of a range whose positions are in live. A nil bitmap means that all are.
func (r *blockRows) countLive(live column.Bitmap) int {
	if live == nil {
		return r.len()
	}
	return live.Count(r.from+r.shift(), r.to+r.shift())
}

// narrow replaces r's rows with the given ones, of which there is at least one.
func (r *blockRows) narrow(rows []int32) {
	r.from, r.to, r.rows = int(rows[0]), int(rows[len(rows)-1])+1, rows
	if r.to-r.from == len(rows) && len(rows) > 1 {
		r.rows = nil
	}
}

// read appends a column of the rows to dst. A block of one commit stores neither its commit nor its time, so
// those come from the timeline's record of it.
func (r *blockRows) read(dst *column.Vector, id schema.ColumnID, options mor.Read) error {
	switch {
	case (id == change.CommitColumn || id == change.TimeColumn) && !r.file.Has(id):
		value, first := r.block.First, dst.Extend(r.len(), 0)
		if id == change.TimeColumn {
			value = r.block.Time
		}
		fill(column.Values[int64](dst)[first:], value)
		return nil
	case r.rows == nil:
		return r.file.ReadRange(dst, id, r.from, r.to, options)
	default:
		return r.file.ReadRows(dst, id, r.rows, options)
	}
}

func fill[T any](s []T, value T) {
	for i := range s {
		s[i] = value
	}
}

// storedSelection selects rows just as they are stored. It reads a column block by block, and then puts the
// values in the order asked for.
type storedSelection struct {
	options mor.Read
	parts   []blockRows
	order   []int32 // for each row, its index in the parts laid end to end, or -1 for NULL; nil if in order
	rows    int
}

// selectStored selects some positions. They are distinct, and those of each block ascend; -1 gives NULL.
func (g *fileGroup) selectStored(positions []int32) (*storedSelection, error) {
	s := &storedSelection{options: g.options, rows: len(positions)}
	if len(positions) > 0 && (positions[0] < 0 || !slices.IsSorted(positions)) {
		positions, s.order = g.byBlock(positions)
	}
	for len(positions) > 0 {
		b := &g.Blocks[g.blockAt(positions[0])]
		file, err := g.open(b)
		if err != nil {
			return nil, err
		}
		n, _ := slices.BinarySearch(positions, int32(b.Before+b.Rows))
		shift := b.Start - b.Before
		r := blockRows{block: b, file: file, from: int(positions[0]) + shift, to: int(positions[n-1]) + shift + 1}
		if n == 1 || r.to-r.from > n {
			r.rows = make([]int32, n)
			for i, position := range positions[:n] {
				r.rows[i] = position + int32(shift)
			}
		}
		s.parts, positions = append(s.parts, r), positions[n:]
	}
	return s, nil
}

// byBlock returns the positions sorted and without the -1s, and where each one went.
func (g *fileGroup) byBlock(positions []int32) (sorted, order []int32) {
	order = make([]int32, len(positions))
	if len(positions) < len(g.Blocks) {
		sorted = slices.DeleteFunc(slices.Sorted(slices.Values(positions)), func(p int32) bool { return p < 0 })
		for i, position := range positions {
			at, found := slices.BinarySearch(sorted, position)
			if !found {
				at = -1
			}
			order[i] = int32(at)
		}
		return sorted, order
	}
	// A counting sort by block is enough, as each block's positions ascend already. near[position>>shift] is
	// the position's block or one shortly before it, which saves a binary search for each position.
	ends, next := make([]int32, len(g.Blocks)), make([]int32, len(g.Blocks)+1)
	shift := 0
	for g.Rows()>>shift > min(len(positions), 16*len(g.Blocks)) {
		shift++
	}
	near := make([]int32, g.Rows()>>shift+1)
	for i := len(g.Blocks) - 1; i >= 0; i-- {
		b := &g.Blocks[i]
		ends[i] = int32(b.Before + b.Rows)
		fill(near[b.Before>>shift:int(ends[i])>>shift+1], int32(i))
	}
	for i, position := range positions {
		block := int32(-1)
		if position >= 0 {
			for block = near[position>>shift]; position >= ends[block]; block++ {
			}
			next[block+1]++
		}
		order[i] = block
	}
	for i := range g.Blocks {
		next[i+1] += next[i]
	}
	sorted = make([]int32, next[len(g.Blocks)])
	for i, block := range order {
		if block >= 0 {
			sorted[next[block]], order[i] = positions[i], next[block]
			next[block]++
		}
	}
	return sorted, order
}

func (s *storedSelection) len() int { return s.rows }

func (s *storedSelection) read(dst *column.Vector, id schema.ColumnID) error {
	if dst.Dictionary != nil {
		return s.readCoded(dst, id)
	}
	inOrder := dst
	if s.order != nil {
		inOrder = column.Get(dst.Type)
		defer inOrder.Free()
	}
	for i := range s.parts {
		if err := s.parts[i].read(inOrder, id, s.options); err != nil {
			return err
		}
	}
	if s.order != nil {
		dst.AppendRows(inOrder, s.order)
	}
	return nil
}

// keep works only on a selection whose order is nil.
func (s *storedSelection) keep(rows []int32) selection {
	kept, first := &storedSelection{options: s.options, rows: len(rows)}, 0
	for _, r := range s.parts {
		end := first + r.len()
		if n, _ := slices.BinarySearch(rows, int32(end)); n > 0 {
			picked := make([]int32, n)
			for i, row := range rows[:n] {
				if r.rows == nil {
					picked[i] = int32(r.from-first) + row
				} else {
					picked[i] = r.rows[int(row)-first]
				}
			}
			r.narrow(picked)
			kept.parts, rows = append(kept.parts, r), rows[n:]
		}
		first = end
	}
	return kept
}

// shapes appends each row's shape to dst, as numbered by the given function. No row may be NULL.
func (s *storedSelection) shapes(dst []int32, number func(change.Shape) int32) ([]int32, error) {
	all := column.Get(schema.Of(schema.Int32))
	defer all.Free()
	for i := range s.parts {
		r, first := &s.parts[i], all.Len
		shapes := r.file.Shapes()
		if len(shapes) == 1 {
			all.Extend(r.len(), 0)
			fill(column.Values[int32](all)[first:], number(shapes[0]))
			continue
		}
		if err := r.read(all, change.ShapeColumn, s.options); err != nil {
			return nil, err
		}
		rows, numbers := column.Values[int32](all)[first:], make([]int32, len(shapes))
		for j, shape := range rows {
			if numbers[shape] == 0 {
				numbers[shape] = 1 + number(shapes[shape])
			}
			rows[j] = numbers[shape] - 1
		}
	}
	values := column.Values[int32](all)
	if s.order == nil {
		return append(dst, values...), nil
	}
	for _, at := range s.order {
		dst = append(dst, values[at])
	}
	return dst, nil
}
