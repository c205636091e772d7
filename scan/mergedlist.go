package scan

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/merge"
)

// mergedList is a split's worth of the live rows that are made of several changes. It is immutable.
type mergedList struct {
	rows  int
	spans []span // which cover those changes, at most one for each block
	// It has one of these, unless it is for a scan that only counts.
	unpacked *merge.Outcome
	packed   merge.Packed
}

// span is a range of positions within one block.
type span struct {
	From int32 `cbor:"1,keyasint"`
	To   int32 `cbor:"2,keyasint"`
}

func (l mergedList) outcome() *merge.Outcome {
	if l.packed != nil {
		return l.packed.Unpack()
	}
	return l.unpacked
}

// pack returns the list in less memory, if it can be packed.
func (l mergedList) pack() mergedList {
	if l.packed == nil {
		l.packed = l.unpacked.Pack()
	}
	if l.packed != nil {
		l.unpacked = nil
	}
	return l
}

func (l mergedList) size() int {
	const own = 256
	if l.packed != nil {
		return own + 8*cap(l.spans) + cap(l.packed)
	}
	return own + 8*cap(l.spans) + l.unpacked.Size()
}

// without returns the list without the rows whose first change is in a set.
func (l mergedList) without(positions column.Bitmap) mergedList {
	o, kept := l.outcome(), make([]int32, 0, l.rows)
	for i := range o.Len() {
		if position, _ := o.First(i); !positions.Has(int(position)) {
			kept = append(kept, int32(i))
		}
	}
	if len(kept) == l.rows {
		return l
	}
	rest := mergedList{rows: len(kept), spans: l.spans, unpacked: o.Select(kept)}
	if l.packed != nil {
		return rest.pack()
	}
	return rest
}

// mergedListBytes bounds a list whose rows each have many changes, as those of aggregates may. Reading them takes several
// times as much.
const mergedListBytes = 4 << 20

// mergedLists cuts the listed rows of a file group, which come in key order, into lists.
//
// Writers that each bring some columns of the same rows leave blocks with the same keys. Such rows are ordered by
// their first block, so that every column is read straight through instead of a little from each block.
func (g *fileGroup) mergedLists(pieces []*merge.Outcome) (lists []mergedList) {
	if len(pieces) == 0 {
		return nil
	}
	all, most := merge.Concat(pieces), mergedRows
	rows := column.AppendCount(nil, 0, all.Len())
	if aligned := g.byFirstBlock(all); aligned != nil {
		rows, most = aligned, storedRows
	}
	n := min(max((len(rows)+most-1)/most, all.Size()/mergedListBytes), len(rows))
	for i := range n {
		lists = append(lists, g.newMergedList(all.Select(rows[len(rows)*i/n:len(rows)*(i+1)/n])))
	}
	return lists
}

// byFirstBlock returns an outcome's rows by the position of their first change, unless the positions of some
// block would then not ascend.
func (g *fileGroup) byFirstBlock(o *merge.Outcome) []int32 {
	first := o.KeySource().Positions
	if slices.IsSorted(first) {
		return column.AppendCount(first[:0], 0, len(first))
	}
	_, places := g.byBlock(first)
	rows := make([]int32, len(places))
	for row, place := range places {
		rows[place] = int32(row)
	}
	last := make([]int32, len(g.Blocks))
	var positions []int32
	for _, row := range rows {
		positions = o.AppendPositions(positions[:0], int(row), int(row)+1)
		for _, position := range positions {
			block := g.blockAt(position)
			if position < last[block] {
				return nil
			}
			last[block] = position
		}
	}
	return rows
}

func (g *fileGroup) newMergedList(o *merge.Outcome) mergedList {
	spans := make([]span, len(g.Blocks))
	var recent [2]int // the blocks that were met last
	holds := func(block int, position int32) bool {
		return uint(int(position)-g.Blocks[block].Before) < uint(g.Blocks[block].Rows)
	}
	for _, position := range o.AppendPositions(make([]int32, 0, 2*o.Len()), 0, o.Len()) {
		if !holds(recent[0], position) {
			recent[0], recent[1] = recent[1], recent[0]
			if !holds(recent[0], position) {
				recent[0] = g.blockAt(position)
			}
		}
		s := &spans[recent[0]]
		if s.To == 0 { // the positions of a block ascend
			s.From = position
		}
		s.To = position + 1
	}
	return mergedList{rows: o.Len(), unpacked: o, spans: slices.Clone(slices.DeleteFunc(spans, func(s span) bool { return s.To == 0 }))}
}
