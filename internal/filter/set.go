package filter

import (
	"slices"
	"sort"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// A key stands for a value, and sorts as it does: the ordered encoding of a fixed-width value, and the bytes
// of any other. Two more keys lie outside the values.
const (
	bottom = ""                                                                     // at or below every key
	top    = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff" // above every fixed-width key
)

// successor returns the least key above a value's.
func successor(t schema.Type, key string) string {
	if t.Width() == 0 {
		return key + "\x00"
	}
	next := []byte(key)
	for i := len(next) - 1; i >= 0; i-- {
		next[i]++
		if next[i] != 0 {
			return string(next)
		}
	}
	return top
}

// span is the keys in [from, to). A literal is the span of the values equal to it. That is empty if the
// column cannot hold the literal, but still tells the values below it from those above.
type span struct{ from, to string }

func spanOf(t schema.Type, key string) span { return span{key, successor(t, key)} }

// ranges is a set of keys, given by the ascending bounds at which its ranges start and end in turn. A key is in the
// set if an odd number of bounds lie at or below it.
type ranges []string

// addBound appends a bound that is at or above the last one. Two equal bounds cancel out.
func (r ranges) addBound(key string) ranges {
	if last := len(r) - 1; last >= 0 && r[last] == key {
		return r[:last]
	}
	return append(r, key)
}

func (r ranges) complement() ranges {
	if len(r) > 0 && r[0] == bottom {
		return r[1:]
	}
	return append(ranges{bottom}, r...)
}

// rank counts the bounds at or below a key.
func (r ranges) rank(key []byte) int {
	return sort.Search(len(r), func(i int) bool { return r[i] > string(key) })
}

func (r ranges) contain(key []byte) bool { return r.rank(key)&1 == 1 }

// rangesOf returns the keys for which a comparison with a literal is TRUE.
func rangesOf(o operator, literal span) ranges {
	var r ranges
	if o&below != 0 {
		r = r.addBound(bottom).addBound(literal.from)
	}
	if o&equal != 0 {
		r = r.addBound(literal.from).addBound(literal.to)
	}
	if o&above != 0 {
		r = r.addBound(literal.to)
	}
	return r
}

// unionOf returns the keys equal to any of the literals, which it sorts.
func unionOf(literals []span) ranges {
	slices.SortFunc(literals, func(a, b span) int { return strings.Compare(a.from, b.from) })
	r := make(ranges, 0, 2*len(literals))
	for _, l := range literals {
		if len(r) == 0 || r[len(r)-1] <= l.from {
			r = r.addBound(l.from).addBound(l.to)
		}
	}
	return r
}

// set is TRUE where a column has one of some values.
type set struct {
	column *schema.Column
	ranges ranges
	null   bool // TRUE for NULL too

	// These are filled by compile, when merging is over.
	ordered ranges // in the encoding of statistics
	kernel  kernel
}

// mergeSets returns the intersection or the union of sets of one column.
func mergeSets(and bool, sets []*set) *set {
	if len(sets) == 1 {
		return sets[0]
	}
	type edge struct {
		key  string
		step int
	}
	var edges []edge
	need, nulls := 1, 0
	if and {
		need = len(sets)
	}
	for _, s := range sets {
		for i, key := range s.ranges {
			edges = append(edges, edge{key, 1 - 2*(i&1)})
		}
		if s.null {
			nulls++
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return strings.Compare(a.key, b.key) })
	merged, inside := &set{column: sets[0].column, null: nulls >= need}, 0
	for _, e := range edges {
		if (inside >= need) != (inside+e.step >= need) {
			merged.ranges = merged.ranges.addBound(e.key)
		}
		inside += e.step
	}
	return merged
}

func (s *set) compile() {
	s.ordered, s.kernel = s.ranges, newKernel(s.column.Type, s.ranges)
	if s.column.Type.Width() > 0 {
		return
	}
	s.ordered = make(ranges, len(s.ranges))
	var buffer []byte
	for i, key := range s.ranges {
		if key != bottom {
			buffer = column.AppendOrderedBytes(buffer[:0], []byte(key))
			s.ordered[i] = string(buffer)
		}
	}
}

func (s *set) reads() (a, b schema.ColumnID) { return s.column.ID, s.column.ID }

func (s *set) narrow(rows column.Bitmap, vector vectorOf) {
	v := vector(s.column.ID)
	if v.Dictionary != nil {
		narrowCoded(s, rows, v)
		return
	}
	var nulls column.Bitmap
	if s.null && v.HasNulls() {
		nulls = slices.Clone(rows)
		subtract(nulls, v.Valid[:len(rows)])
	}
	dropNulls(rows, v)
	s.kernel(rows, v)
	for w, word := range nulls {
		rows[w] |= word
	}
}

func (s *set) possible(stats statsOf) bool {
	st, ok := stats(s.column.ID)
	switch {
	case !ok:
		return s.null || len(s.ranges) > 0
	case s.null && st.Nulls > 0:
		return true
	case st.Nulls >= st.Rows:
		return false
	}
	next := s.ordered.rank(st.Min)
	return next&1 == 1 || next < len(s.ordered) && (len(st.Max) == 0 || s.ordered[next] <= string(st.Max))
}
