package filter

import (
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// leastTuples is the number of terms from which one search for each row beats one pass for each term.
const leastTuples = 32

// tupleList is many terms of a junction that each name one tuple of the same columns, as (a, b) IN (...) gives. In an OR
// each is TRUE for its tuple, and in an AND, which is NOT IN, for the others.
type tupleList struct {
	junction // the same terms, one by one
	columns  []schema.ColumnID
	tuples   map[string]bool // in the ordered encoding
}

// gatherTuples returns a junction's terms, with a tupleList in place of those that make one.
func gatherTuples(j *junction) []node {
	if len(j.terms) < leastTuples {
		return j.terms
	}
	list := &tupleList{junction: junction{and: j.and}, tuples: map[string]bool{}}
	var others []node
	for _, term := range j.terms {
		if columns, tuple, ok := tupleOf(term, j.and); ok && (list.columns == nil || slices.Equal(columns, list.columns)) {
			list.columns, list.tuples[tuple], list.tests = columns, true, append(list.tests, term)
		} else {
			others = append(others, term)
		}
	}
	if len(list.tests) < leastTuples {
		return j.terms
	}
	return append(others, list)
}

// tupleOf returns the one tuple for which a term is TRUE, or if negated, FALSE.
func tupleOf(term node, negated bool) (columns []schema.ColumnID, _ string, ok bool) {
	j, ok := term.(*junction)
	if !ok || j.and == negated {
		return nil, "", false
	}
	var tuple []byte
	for _, n := range j.terms {
		s, ok := n.(*set)
		if !ok || s.null {
			return nil, "", false
		}
		r, t := s.ranges, s.column.Type
		if negated {
			r = r.complement()
		}
		switch {
		case len(r) != 2 || r[1] != successor(t, r[0]):
			return nil, "", false
		case t.Width() == 0:
			tuple = column.AppendOrderedBytes(tuple, []byte(r[0]))
		case r[0] == bottom: // the start of a range, and no value
			return nil, "", false
		default:
			tuple = append(tuple, r[0]...)
		}
		columns = append(columns, s.column.ID)
	}
	return columns, string(tuple), len(columns) > 0
}

func (l *tupleList) narrow(rows column.Bitmap, vector vectorOf) {
	vectors, withNull := make([]*column.Vector, len(l.columns)), slices.Clone(rows)
	for i, id := range l.columns {
		vectors[i] = vector(id)
		dropNulls(rows, vectors[i])
	}
	subtract(withNull, rows)
	var tuple []byte
	for _, row := range rows.AppendRows(nil, 0, vectors[0].Len, 0) {
		tuple = tuple[:0]
		for _, v := range vectors {
			if v.Dictionary != nil {
				tuple = column.AppendOrdered(tuple, v.Dictionary.Entries, int(v.Int(int(row))))
			} else {
				tuple = column.AppendOrdered(tuple, v, int(row))
			}
		}
		if l.tuples[string(tuple)] == l.and {
			rows.Clear(int(row))
		}
	}
	if l.and { // a row with a NULL passes if its other values tell it from every tuple
		l.junction.narrow(withNull, vector)
		for w, word := range withNull {
			rows[w] |= word
		}
	}
}
