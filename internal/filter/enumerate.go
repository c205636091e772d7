package filter

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Values returns a set of tuples outside of which the filter is never TRUE: one vector for each id, with no
// NULLs, ascending and distinct. It reports false if it knows of no such set of at most limit tuples.
func (f *Filter) Values(ids []schema.ColumnID, limit int) ([]*column.Vector, bool) {
	if f == nil || len(ids) == 0 {
		return nil, false
	}
	distinct := map[string]bool{}
	for _, c := range alternatives(f.root, ids, limit) {
		tuples, ok := c.tuples(ids, limit)
		for _, tuple := range tuples {
			distinct[tuple] = true
		}
		if !ok || len(distinct) > limit {
			return nil, false
		}
	}
	vectors := make([]*column.Vector, len(ids))
	for i, t := range f.schema.Types(ids) {
		vectors[i] = column.New(t)
	}
	for _, tuple := range slices.Sorted(maps.Keys(distinct)) {
		rest := []byte(tuple)
		for _, v := range vectors {
			rest, _ = v.DecodeOrdered(rest)
		}
	}
	return vectors, true
}

// conjunction is the AND of some sets. With no sets it is TRUE for every row.
type conjunction []*set

// alternatives returns conjunctions over the given columns whose OR is TRUE wherever n is.
func alternatives(n node, ids []schema.ColumnID, limit int) []conjunction {
	if s, ok := n.(*set); ok && slices.Contains(ids, s.column.ID) {
		return []conjunction{{s}}
	}
	j, ok := n.(*junction)
	if !ok {
		return []conjunction{nil}
	}
	var result []conjunction
	if j.and {
		result = []conjunction{nil}
	}
	for _, term := range j.terms {
		more := alternatives(term, ids, limit)
		everything := len(more) == 1 && len(more[0]) == 0
		switch {
		case !j.and && everything:
			return more
		case !j.and:
			result = append(result, more...)
		case !everything:
			result = intersect(result, more, limit)
		}
	}
	return result
}

// intersect leaves a side out where the result would be large, which only makes the answer wider.
func intersect(as, bs []conjunction, limit int) []conjunction {
	const mostSets = 64
	if min(len(as), len(bs)) > 1 && len(as)*len(bs) > limit || len(as) > 0 && len(as[0]) > mostSets {
		return as
	}
	result := make([]conjunction, 0, len(as)*len(bs))
	for _, a := range as {
		for _, b := range bs {
			result = append(result, slices.Concat(a, b))
		}
	}
	return result
}

// tuples returns the ordered encodings of the conjunction's tuples.
func (c conjunction) tuples(ids []schema.ColumnID, limit int) ([]string, bool) {
	tuples := []string{""}
	for _, id := range ids {
		values, ok := c.values(id, limit)
		if !ok || len(tuples)*len(values) > limit {
			return nil, false
		}
		longer := make([]string, 0, len(tuples)*len(values))
		for _, tuple := range tuples {
			for _, value := range values {
				longer = append(longer, tuple+value)
			}
		}
		tuples = longer
	}
	return tuples, true
}

// values returns the ordered encodings of the values that the conjunction allows one column.
func (c conjunction) values(id schema.ColumnID, limit int) ([]string, bool) {
	sets := slices.DeleteFunc(slices.Clone(c), func(s *set) bool { return s.column.ID != id })
	if !slices.ContainsFunc(sets, func(s *set) bool { return !s.null }) {
		return nil, false
	}
	slices.SortFunc(sets, func(a, b *set) int { return len(a.ranges) - len(b.ranges) })
	t := sets[0].column.Type
	for _, s := range sets {
		keys, ok := s.ranges.enumerate(t, limit)
		if !ok {
			continue
		}
		values := keys[:0]
		for _, key := range keys {
			if slices.ContainsFunc(sets, func(s *set) bool { return !s.ranges.contain([]byte(key)) }) {
				continue
			}
			switch word := wordOf(key); {
			case t.Width() == 0:
				key = string(column.AppendOrderedBytes(nil, []byte(key)))
			case t.IsFloat() && (word == signBit || word == math.MaxUint64):
				return nil, false // zero and NaN each have several bit patterns
			case t.Width() == 4 && !fitsNarrow(t, key):
				continue
			}
			values = append(values, key)
		}
		return values, true
	}
	return nil, false
}

// fitsNarrow reports whether a key, which has 64 bits, is a value of a type that has 32.
func fitsNarrow(t schema.Type, key string) bool {
	v := column.Get(t)
	defer v.Free()
	v.DecodeOrdered([]byte(key))
	return string(column.AppendOrdered(nil, v, 0)) == key
}

// enumerate returns the keys within the ranges, unless there are more than limit.
func (r ranges) enumerate(t schema.Type, limit int) ([]string, bool) {
	if t.Kind == schema.Bool {
		return slices.DeleteFunc([]string{"\x00", "\x01"}, func(key string) bool { return !r.contain([]byte(key)) }), true
	}
	if len(r)&1 == 1 || len(r)/2 > limit {
		return nil, false
	}
	keys := make([]string, 0, len(r)/2)
	for i := 0; i < len(r); i += 2 {
		if (span{r[i], r[i+1]}).exceeds(t, limit-len(keys)) {
			return nil, false
		}
		for key := r[i]; key < r[i+1]; key = successor(t, key) {
			keys = append(keys, key)
		}
	}
	return keys, true
}

// exceeds reports whether a span that is not empty may hold more than n keys.
func (s span) exceeds(t schema.Type, n int) bool {
	switch {
	case t.Width() == 0:
		rest, ok := strings.CutPrefix(s.to, s.from)
		return !ok || len(rest) > n || strings.Trim(rest, "\x00") != ""
	case s.from == bottom:
		return true
	case successor(t, s.from) == s.to:
		return n < 1
	}
	high := len(s.from) - 8
	return s.to == top || s.from[:high] != s.to[:high] || wordOf(s.to)-wordOf(s.from) > uint64(n)
}
