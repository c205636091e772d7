package filter

import (
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
)

// CertainBy returns a filter that reads only the given columns, and passes a row if those make f TRUE whatever the others
// hold. It has no text, and must not be made while f is in use.
func (f *Filter) CertainBy(ids []schema.ColumnID) *Filter {
	var reduce func(node) node
	reduce = func(n node) node {
		j, ok := n.(*junction)
		if !ok {
			if a, b := n.(predicate).reads(); slices.Contains(ids, a) && slices.Contains(ids, b) {
				return n
			}
			return constant(false)
		}
		var terms []node
		for _, term := range j.terms {
			terms = append(terms, reduce(term))
		}
		return join(j.and, terms...)
	}
	root := reduce(f.root)
	compile(root)
	known := slices.DeleteFunc(slices.Clone(f.columns), func(id schema.ColumnID) bool { return !slices.Contains(ids, id) })
	return &Filter{schema: f.schema, root: root, columns: known}
}
