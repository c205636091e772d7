package filter

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Filter is a condition on the columns of one schema. It is immutable. A nil Filter is TRUE for every row.
type Filter struct {
	schema  *schema.Schema
	root    node
	columns []schema.ColumnID
	text    string
}

// Columns returns the columns that the filter names, ascending. The caller must not change them.
func (f *Filter) Columns() []schema.ColumnID {
	if f == nil {
		return nil
	}
	return f.columns
}

// String returns the filter with its parameters written as literals. Parse reads it back.
func (f *Filter) String() string {
	if f == nil {
		return ""
	}
	return f.text
}

// Select returns the rows for which the filter is TRUE. It asks for a column's vector at most once, and not
// at all if the answer is known without it.
func (f *Filter) Select(rows int, vector func(schema.ColumnID) *column.Vector) column.Bitmap {
	selected := column.NewBitmap(rows)
	selected.SetRange(0, rows)
	if f == nil || rows == 0 {
		return selected
	}
	vectors := make([]*column.Vector, len(f.columns))
	f.root.narrow(selected, func(id schema.ColumnID) *column.Vector {
		at, _ := slices.BinarySearch(f.columns, id)
		if vectors[at] == nil {
			vectors[at] = vector(id)
		}
		return vectors[at]
	})
	return selected
}

// Possible reports whether the filter may be TRUE for one of the rows that stats describes. For a column of
// which it knows nothing, stats reports false.
func (f *Filter) Possible(stats func(schema.ColumnID) (column.Stats, bool)) bool {
	return f == nil || possible(f.root, func(p predicate) bool { return p.possible(stats) })
}

// PossibleIn reports whether the filter may be TRUE for a row of a partition, given in its ordered encoding.
// If the filter names only partition columns the answer is exact, and holds for all of the partition's rows.
func (f *Filter) PossibleIn(partition string) bool {
	if f == nil {
		return true
	}
	ids, rest := f.schema.Partition, []byte(partition)
	vectors := make([]*column.Vector, len(ids))
	for i, id := range ids {
		var ok bool
		vectors[i] = column.Get(f.schema.ByID(id).Type)
		defer vectors[i].Free()
		if rest, ok = vectors[i].DecodeOrderedOrNull(rest); !ok {
			return true
		}
	}
	row := column.NewBitmap(1)
	return possible(f.root, func(p predicate) bool {
		if a, b := p.reads(); !slices.Contains(ids, a) || !slices.Contains(ids, b) {
			return true
		}
		row.Set(0)
		p.narrow(row, func(id schema.ColumnID) *column.Vector { return vectors[slices.Index(ids, id)] })
		return row.Has(0)
	})
}

type (
	vectorOf = func(schema.ColumnID) *column.Vector
	statsOf  = func(schema.ColumnID) (column.Stats, bool)
)

// node is a condition with no NOT in it: a junction or a predicate.
type node interface {
	// narrow removes the rows for which the condition is not TRUE.
	narrow(rows column.Bitmap, vector vectorOf)
}

// predicate is a test of one or two columns.
type predicate interface {
	node
	// reads returns the two columns, or the one column twice.
	reads() (a, b schema.ColumnID)
	// possible is false only if the test is TRUE for none of the rows described.
	possible(stats statsOf) bool
}

// junction is an AND or an OR. With no terms, AND is always TRUE and OR never is.
type junction struct {
	and   bool
	terms []node
}

func constant(value bool) node { return &junction{and: value} }

// join returns the AND or the OR of terms, flattened and with each column's sets merged.
func join(and bool, terms ...node) node {
	if len(terms) == 1 {
		return terms[0]
	}
	var (
		order  []schema.ColumnID
		sets   = map[schema.ColumnID][]*set{}
		others []node
	)
	for i, term := range terms {
		flat := terms[i : i+1]
		if j, ok := term.(*junction); ok && j.and == and {
			flat = j.terms
		} else if ok && len(j.terms) == 0 {
			return j
		}
		for _, n := range flat {
			s, ok := n.(*set)
			if !ok {
				others = append(others, n)
				continue
			}
			if sets[s.column.ID] == nil {
				order = append(order, s.column.ID)
			}
			sets[s.column.ID] = append(sets[s.column.ID], s)
		}
	}
	// Sets go first: they are the cheapest, and spare the other terms the rows that they settle.
	joined := make([]node, 0, len(order)+len(others))
	for _, id := range order {
		joined = append(joined, mergeSets(and, sets[id]))
	}
	if joined = append(joined, others...); len(joined) == 1 {
		return joined[0]
	}
	return &junction{and, joined}
}

func (j *junction) narrow(rows column.Bitmap, vector vectorOf) {
	if j.and {
		for i := 0; i < len(j.terms) && !isEmpty(rows); i++ {
			j.terms[i].narrow(rows, vector)
		}
		return
	}
	undecided, found := slices.Clone(rows), make(column.Bitmap, len(rows))
	for i := 0; i < len(j.terms) && !isEmpty(undecided); i++ {
		copy(found, undecided)
		j.terms[i].narrow(found, vector)
		subtract(undecided, found)
	}
	subtract(rows, undecided)
}

// possible reports whether n is TRUE when each predicate is as test says.
func possible(n node, test func(predicate) bool) bool {
	j, ok := n.(*junction)
	if !ok {
		return test(n.(predicate))
	}
	for _, term := range j.terms {
		if possible(term, test) != j.and {
			return !j.and
		}
	}
	return j.and
}

// compile builds the kernel of every set in the finished tree.
func compile(n node) {
	switch n := n.(type) {
	case *junction:
		for _, term := range n.terms {
			compile(term)
		}
	case *set:
		n.compile()
	}
}

func isEmpty(rows column.Bitmap) bool {
	return !slices.ContainsFunc(rows, func(word uint64) bool { return word != 0 })
}

func subtract(rows, others column.Bitmap) {
	for w, word := range others {
		rows[w] &^= word
	}
}

// allNull reports whether a column is known to hold nothing but NULLs.
func allNull(stats statsOf, id schema.ColumnID) bool {
	s, ok := stats(id)
	return ok && s.Nulls >= s.Rows
}
