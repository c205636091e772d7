package filter

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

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
	tests []node // what narrow goes through in their place; compile fills it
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
	return &junction{and: and, terms: joined}
}

func (j *junction) narrow(rows column.Bitmap, vector vectorOf) {
	if j.and {
		for i := 0; i < len(j.tests) && !isEmpty(rows); i++ {
			j.tests[i].narrow(rows, vector)
		}
		return
	}
	undecided, found := slices.Clone(rows), make(column.Bitmap, len(rows))
	for i := 0; i < len(j.tests) && !isEmpty(undecided); i++ {
		copy(found, undecided)
		j.tests[i].narrow(found, vector)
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
		n.tests = gatherTuples(n)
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
