package model

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// style is how a writer's rows look. Each style takes other paths through the engine.
type style struct {
	columns  []column // that its batches have, beside the key
	ragged   bool     // rows carry different columns
	nulls    int      // one value in so many is NULL
	ops      []string
	distinct bool // keys do not repeat
}

func (g *generator) randomStyle(l *layout, bound []int) style {
	s := style{
		columns: l.where(func(c column) bool { return !c.key && (bound == nil || slices.Contains(bound, c.group)) }),
		nulls:   pick(g, 2, 8, 8, math.MaxInt), ops: []string{""}, distinct: g.oneIn(3),
	}
	if g.oneIn(3) {
		return s
	}
	if s.ragged = g.oneIn(3); g.oneIn(2) {
		s.columns = slices.DeleteFunc(s.columns, func(c column) bool { return !c.orders && g.oneIn(2) })
	}
	if l.keyed() && g.oneIn(2) {
		s.ops = pick(g, []string{"-D"}, []string{"", "+I", "+U", "-D"}, []string{"+I", "+U", "-D", "-U", "-U"})
	}
	return s
}

// randomInputs returns up to n inputs that the table takes, all in the given partitions.
func (g *generator) randomInputs(l *layout, bound []int, partitions condition, n int) []input {
	var inputs []input
	s, first := g.randomStyle(l, bound), g.IntN(g.keys)
	for i := range n {
		in := input{pick(g, s.ops...), g.randomKey(l)}
		if s.distinct {
			in.carried = nthKey(l, (first+2*i)%g.keys)
		}
		if last := len(inputs) - 1; last >= 0 && inputs[last].op == "-U" && !g.oneIn(4) {
			in.op = pick(g, "+U", "+U", "+U", "+I", "-U")
			for _, id := range l.key {
				in.carried[id] = inputs[last].carried[id]
			}
		}
		g.fill(in.carried, s)
		if _, err := changesOf(l, bound, []input{in}); err == nil && partitions.keeps(in.carried) {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

func (g *generator) fill(r row, s style) {
	nullGroup := -1
	if len(s.columns) > 0 && g.oneIn(s.nulls) {
		nullGroup = pick(g, s.columns...).group
	}
	for _, c := range s.columns {
		switch {
		case s.ragged && g.oneIn(3):
		case c.group == nullGroup || g.oneIn(s.nulls) && (!c.orders || g.oneIn(3)):
			r[c.id] = nil
		default:
			r[c.id] = g.likelyValue(c)
		}
	}
}

// badInput returns an input that the table is likely to refuse.
func (g *generator) badInput(l *layout, bound []int) input {
	in := input{pick(g, "", "-U", "-D"), g.randomKey(l)}
	g.fill(in.carried, g.randomStyle(l, bound))
	for _, c := range l.columns {
		if _, carried := in.carried[c.id]; carried && (c.orders || c.key && g.oneIn(3)) {
			in.carried[c.id] = nil
		}
	}
	return in
}

// commitSize is mostly small enough for the timeline, and in a table of many keys sometimes fills many pages.
func (g *generator) commitSize() int {
	if g.keys > 1000 && g.oneIn(3) {
		return g.keys/16 + g.IntN(g.keys/2)
	}
	return pick(g, 0, 1, 1, 2, 3, 5, 8, 20, min(g.keys, 300))
}

// describe shows inputs, or the first few of many.
func describe(l *layout, inputs []input) string {
	const most = 24
	var out strings.Builder
	fmt.Fprintf(&out, "%d rows", len(inputs))
	for _, in := range inputs[:min(len(inputs), most)] {
		ids := slices.Collect(maps.Keys(in.carried))
		fmt.Fprintf(&out, "\n        %2s %s", in.op, in.carried.text(l.where(func(c column) bool { return slices.Contains(ids, c.id) })))
	}
	return out.String()
}
