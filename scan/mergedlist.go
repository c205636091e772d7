package scan

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/merge"
)

// mergedList is a split's worth of the live rows that are made of several changes.
type mergedList struct {
	*merge.Outcome
	spans []span // which cover those changes, at most one for each block
}

// span is a range of positions within one block.
type span struct{ block, from, to int32 }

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
	n := (len(rows) + most - 1) / most
	for i := range n {
		lists = append(lists, g.newMergedList(all.Select(rows[len(rows)*i/n:len(rows)*(i+1)/n])))
	}
	return lists
}

// byFirstBlock returns an outcome's rows by the position of their first change, unless the positions of some
// block would then not ascend.
func (g *fileGroup) byFirstBlock(o *merge.Outcome) []int32 {
	_, places := g.byBlock(o.KeySource().Positions)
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
	l := mergedList{Outcome: o}
	for positions, _ := g.byBlock(o.AppendPositions(nil, 0, o.Len())); len(positions) > 0; {
		block := g.blockAt(positions[0])
		n, _ := slices.BinarySearch(positions, int32(g.Blocks[block].Before+g.Blocks[block].Rows))
		l.spans, positions = append(l.spans, span{int32(block), positions[0], positions[n-1] + 1}), positions[n:]
	}
	return l
}
