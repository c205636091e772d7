package model

import (
	"fmt"
	"slices"
)

// evolvedIDs is where the ids of the columns that writers add begin, so that no two writers share one.
const evolvedIDs = 1 << 20

// randomEvolution returns a layout with one more column, and perhaps a wider one, for a writer's batches to have.
func (d *Driver) randomEvolution(l *layout, bound []int) *layout {
	next := *l
	next.columns = slices.Clone(l.columns)
	if c := &next.columns[d.IntN(len(l.columns))]; c.aggregate == "" && c.typ.wider().precision <= summable {
		c.typ = c.typ.wider()
	}
	d.evolved++
	added := column{id: evolvedIDs + d.evolved, name: fmt.Sprint("e", d.evolved), typ: d.randomType(anyType)}
	if bound != nil {
		added.group = slices.Min(bound)
	}
	added.born, next.columns = added.typ, append(next.columns, added)
	return &next
}

// evolve returns the layout after a writer's commit, given the one before it. Only the columns that its batches
// had count, and one that was dropped meanwhile stays dropped.
func (w *writer) evolve(l *layout) *layout {
	next := *l
	next.columns = slices.Clone(l.columns)
	for _, c := range w.layout.where(func(c column) bool { return carriedBy(w.inputs, c) }) {
		at := slices.IndexFunc(next.columns, c.is)
		switch was, existed := w.evolvedFrom.byID(c.id); {
		case !existed:
			next.columns = append(next.columns, c)
		case at >= 0 && next.columns[at].typ == was.typ:
			next.columns[at].typ = c.typ
		}
	}
	return &next
}

func carriedBy(inputs []input, c column) bool {
	return slices.ContainsFunc(inputs, func(in input) bool {
		_, carried := in.carried[c.id]
		return carried
	})
}
