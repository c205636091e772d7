package scan

import (
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// run is some rows of one block, by their numbers in its file.
type run struct {
	block    *manifest.Block
	file     *mor.File
	from, to int     // all rows lie in this range
	rows     []int32 // ascending; nil for the whole range
}

func (r *run) len() int {
	if r.rows == nil {
		return r.to - r.from
	}
	return len(r.rows)
}

// narrow makes the run the given rows, which are not none.
func (r *run) narrow(rows []int32) {
	r.from, r.to, r.rows = int(rows[0]), int(rows[len(rows)-1])+1, rows
	if r.to-r.from == len(rows) && len(rows) > 1 {
		r.rows = nil
	}
}

// read appends a column of the run to dst. A block of one commit stores neither its commit nor its time.
func (r *run) read(dst *column.Vector, id schema.ColumnID, how mor.Read) error {
	switch {
	case (id == change.CommitColumn || id == change.TimeColumn) && !r.file.Has(id):
		value, first := r.block.First, dst.Extend(r.len(), 0)
		if id == change.TimeColumn {
			value = r.block.Time
		}
		fill(column.Values[int64](dst)[first:], value)
		return nil
	case r.rows == nil:
		return r.file.ReadRange(dst, id, r.from, r.to, how)
	default:
		return r.file.ReadRows(dst, id, r.rows, how)
	}
}

func fill[T any](s []T, value T) {
	for i := range s {
		s[i] = value
	}
}

// plan is the way to fetch a list of stored rows, for any column: read the runs, then reorder.
type plan struct {
	how   mor.Read
	runs  []run
	order []int32 // for each row, its index in the runs laid end to end, or -1 for NULL; nil if in order
	rows  int
}

// plan returns the plan for some positions. They are distinct, and those of each block ascend; -1 is NULL.
func (g *group) plan(positions []int32) (*plan, error) {
	p := &plan{how: g.how, rows: len(positions)}
	if len(positions) > 0 && (positions[0] < 0 || !slices.IsSorted(positions)) {
		positions, p.order = g.byBlock(positions)
	}
	for len(positions) > 0 {
		b := &g.Blocks[g.blockAt(positions[0])]
		file, err := g.open(b)
		if err != nil {
			return nil, err
		}
		n, _ := slices.BinarySearch(positions, int32(b.Before+b.Rows))
		shift := b.Start - b.Before
		r := run{block: b, file: file, from: int(positions[0]) + shift, to: int(positions[n-1]) + shift + 1}
		if n == 1 || r.to-r.from > n {
			r.rows = make([]int32, n)
			for i, position := range positions[:n] {
				r.rows[i] = position + int32(shift)
			}
		}
		p.runs, positions = append(p.runs, r), positions[n:]
	}
	return p, nil
}

// byBlock returns the positions sorted and without the -1s, and where each one went.
func (g *group) byBlock(positions []int32) (sorted, order []int32) {
	order = make([]int32, len(positions))
	if len(positions) < len(g.Blocks) {
		sorted = slices.DeleteFunc(slices.Sorted(slices.Values(positions)), func(p int32) bool { return p < 0 })
		for i, position := range positions {
			at, found := slices.BinarySearch(sorted, position)
			if order[i] = int32(at); !found {
				order[i] = -1
			}
		}
		return sorted, order
	}
	// A counting sort by block is enough, as each block's positions ascend already. A coarse table leads
	// from a position to a block at or just before its own.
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

func (p *plan) len() int { return p.rows }

func (p *plan) read(dst *column.Vector, id schema.ColumnID) error {
	inOrder := dst
	if p.order != nil {
		inOrder = column.Get(dst.Type)
		defer inOrder.Free()
	}
	for i := range p.runs {
		if err := p.runs[i].read(inOrder, id, p.how); err != nil {
			return err
		}
	}
	if p.order != nil {
		dst.AppendRows(inOrder, p.order)
	}
	return nil
}

// keep narrows a plan that is in order.
func (p *plan) keep(rows []int32) selection {
	kept, first := &plan{how: p.how, rows: len(rows)}, 0
	for _, r := range p.runs {
		end := first + r.len()
		if n, _ := slices.BinarySearch(rows, int32(end)); n > 0 {
			picked := make([]int32, n)
			for i, row := range rows[:n] {
				if picked[i] = int32(r.from-first) + row; r.rows != nil {
					picked[i] = r.rows[int(row)-first]
				}
			}
			r.narrow(picked)
			kept.runs, rows = append(kept.runs, r), rows[n:]
		}
		first = end
	}
	return kept
}

// shapes appends each row's shape to dst, as numbered by the given function. No row may be NULL.
func (p *plan) shapes(dst []int32, number func(change.Shape) int32) ([]int32, error) {
	all := column.Get(schema.Of(schema.Int32))
	defer all.Free()
	for i := range p.runs {
		r, first := &p.runs[i], all.Len
		shapes := r.file.Shapes()
		if len(shapes) == 1 {
			all.Extend(r.len(), 0)
			fill(column.Values[int32](all)[first:], number(shapes[0]))
			continue
		}
		if err := r.read(all, change.ShapeColumn, p.how); err != nil {
			return nil, err
		}
		rows, numbers := column.Values[int32](all)[first:], make([]int32, len(shapes))
		for j, stored := range rows {
			if numbers[stored] == 0 {
				numbers[stored] = 1 + number(shapes[stored])
			}
			rows[j] = numbers[stored] - 1
		}
	}
	values := column.Values[int32](all)
	if p.order == nil {
		return append(dst, values...), nil
	}
	for _, at := range p.order {
		dst = append(dst, values[at])
	}
	return dst, nil
}
