package pushdown

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// step takes a part out of a nested value.
type step struct {
	name      string // folded; empty unless it is a constant string
	bracketed bool   // it may index a list or a map
}

// extraction reads x.name, x[...] or struct_extract(x, 'name'), where x is not merely a name.
func extraction(n node) (whole node, part step, ok bool) {
	operands := n.children("children")
	switch kind := n.text("type"); {
	case n.name("function_name") == "struct_extract" && len(n.child("qualified_name").names("path")) == 1:
		operands = n.arguments()
	case kind != "STRUCT_EXTRACT" && kind != "ARRAY_EXTRACT":
		return nil, part, false
	}
	if len(operands) != 2 {
		return nil, part, false
	}
	index := operands[1].child("literal")
	name, _ := literal(index.text("kind"), index.text("text")).(string)
	return operands[0], step{syntax.Fold(name), n.text("type") == "ARRAY_EXTRACT"}, true
}

// Fields returns, for each nested column of a table of which the query uses only parts, the paths to those. A path has
// the places among the Fields of each type on the way.
func (p *Analysis) Fields(table string) map[string][][]int {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := usage{table: syntax.Fold(table), nested: map[string]Column{}, paths: map[string][][]int{}}
	for _, c := range p.columns[u.table] {
		if c.Type.IsNested() {
			u.nested[syntax.Fold(c.Label)] = c
		}
	}
	if len(u.nested) == 0 || p.trace().hiddenReads || p.traced.reads[u.table] == nil {
		return nil
	}
	u.walk(p.query, false, false)
	for _, view := range p.views {
		u.walk(view, false, false)
	}
	u.followUnnests()
	if u.wholeRows || slices.ContainsFunc(u.aliases, func(alias string) bool { return slices.Contains(u.values, alias) }) {
		return nil
	}
	maps.DeleteFunc(u.paths, func(_ string, paths [][]int) bool {
		return slices.ContainsFunc(paths, func(path []int) bool { return len(path) == 0 })
	})
	return u.paths
}

// usage gathers what a query uses of a table. A value leaves the table either under its column's name or with the whole
// row. So usage goes by names alone, whatever they mean where they stand, and may only find too much.
type usage struct {
	table     string
	nested    map[string]Column // by folded label
	paths     map[string][][]int
	wholeRows bool     // columns are used without being named
	aliases   []string // of the table's reads
	values    []string // the names that stand for a value, which for an alias is its row
	uses      []use    // all of them, of whatever table
	unnests   []unnest
}

// use is a dotted name, and the parts that are taken out of it.
type use struct {
	names []string
	steps []step
}

// from returns the steps that follow each place at which the use has a name.
func (x use) from(name string) (all [][]step) {
	steps := x.steps
	for _, own := range slices.Backward(x.names) {
		if own == name {
			all = append(all, steps)
		}
		steps = append([]step{{name: own}}, steps...)
	}
	return all
}

// unnest is an item of a FROM clause such as unnest(items) u(i), which gives a name to a list's elements.
type unnest struct {
	list    []string
	element string
}

// walk looks at a node and all below it. inFrom says that the table is in the FROM clause of the SELECT that the node
// belongs to, and inScope that it is in that of this or any outer one.
func (u *usage) walk(n node, inFrom, inScope bool) {
	if u.reference(n, inFrom, inScope) {
		return
	}
	switch class := n.text("class"); {
	case n.text("type") == "SELECT_NODE":
		u.selection(n, inScope)
		return
	case u.isRead(n): // somewhere other than in a FROM clause, as in a PIVOT
		u.wholeRows = true
	case class == "STAR" && n["relation_name"] != nil:
		u.use([]string{n.name("relation_name")}, nil)
	case class == "STAR":
		u.wholeRows = u.wholeRows || inFrom || inScope && n["columns"] == true
	case class == "POSITIONAL_REFERENCE":
		u.wholeRows = u.wholeRows || inScope
	case class == "FUNCTION", class == "WINDOW": // x.lower() is a function of x
		if path := n.child("qualified_name").names("path"); len(path) > 1 {
			u.use(path[:len(path)-1], nil)
		}
	}
	for _, below := range n.below() {
		u.walk(below, inFrom, inScope)
	}
}

// reference records a name, and the parts that are taken out of it. It reports whether n is such.
func (u *usage) reference(n node, inFrom, inScope bool) bool {
	var steps []step
	var indexes []node
	for whole, part, ok := extraction(n); ok; whole, part, ok = extraction(n) {
		steps, indexes = slices.Insert(steps, 0, part), append(indexes, append(n.children("children"), n.arguments()...)[1])
		n = whole
	}
	if n.text("class") != "COLUMN_REF" {
		return false
	}
	u.use(n.names("column_names"), steps)
	for _, index := range indexes {
		u.walk(index, inFrom, inScope)
	}
	return true
}

func (u *usage) use(names []string, steps []step) {
	u.mention(use{names, steps})
	u.addPaths(use{names, steps})
}

func (u *usage) mention(x use) {
	u.uses = append(u.uses, x)
	u.values = append(u.values, x.names[max(len(x.names)-1, 0):]...)
}

func (u *usage) addPaths(x use) {
	for label, c := range u.nested {
		for _, steps := range x.from(label) {
			u.paths[c.Name] = append(u.paths[c.Name], pathOf(c.Type, steps))
		}
	}
}

// unnestOf reads an item of a FROM clause that unnests what may be one of the table's lists.
func (u *usage) unnestOf(n node) (_ unnest, ok bool) {
	call, elements := n.child("function"), n.names("column_name_alias")
	arguments := call.arguments()
	if call.name("function_name") != "unnest" || len(elements) == 0 || len(arguments) != 1 || arguments[0].text("class") != "COLUMN_REF" {
		return unnest{}, false
	}
	list := arguments[0].names("column_names")
	return unnest{list, elements[0]}, slices.ContainsFunc(list, func(name string) bool { return u.nested[name].Type.IsNested() })
}

// followUnnests counts each use of an element's name as a use of its list. A list whose elements are not used is read whole.
func (u *usage) followUnnests() {
	for _, item := range u.unnests {
		used := false
		for _, x := range u.uses {
			for _, steps := range x.from(item.element) {
				u.addPaths(use{item.list, append([]step{{bracketed: true}}, steps...)})
				used = true
			}
		}
		if !used {
			u.addPaths(use{names: item.list})
		}
	}
}

// pathOf follows steps into a type for as long as it is certain where they lead.
func pathOf(t schema.Type, steps []step) (path []int) {
	for _, s := range steps {
		at := fieldNamed(t, s.name)
		if s.bracketed && t.Kind != schema.Struct {
			at = len(t.Fields()) - 1
		}
		if at < 0 {
			break
		}
		path, t = append(path, at), t.Fields()[at].Type
	}
	return path
}

func (u *usage) isRead(n node) bool {
	return n.text("type") == "BASE_TABLE" && n.name("table_name") == u.table ||
		n.text("type") == "TABLE_FUNCTION" && n.child("function").name("function_name") == TableAt
}

func (u *usage) selection(n node, inScope bool) {
	rest, inFrom := u.from(n.child("from_table"))
	for key, value := range n {
		if key != "from_table" {
			rest = append(rest, nearest(value)...)
		}
	}
	for _, below := range rest {
		if !ordersByAll(below) {
			u.walk(below, inFrom, inScope || inFrom)
		}
	}
}

// ordersByAll reports whether a node is ORDER BY ALL, whose star stands for the SELECT list.
func ordersByAll(n node) bool {
	orders := n.children("orders")
	if len(orders) != 1 {
		return false
	}
	star := orders[0].child("expression")
	return star.text("class") == "STAR" && star["columns"] == true && star["relation_name"] == nil && star["exclude_list"] == nil && star.below() == nil
}

// from notes the table's reads in a FROM clause, reports whether there are any, and returns the rest of the clause.
func (u *usage) from(n node) (rest []node, reads bool) {
	switch item, unnests := u.unnestOf(n); {
	case unnests: // its rows hold the table's values, so it counts as a read
		u.aliases, u.unnests = append(u.aliases, n.name("alias")), append(u.unnests, item)
		u.mention(use{names: item.list})
		return nil, true
	case u.isRead(n):
		u.aliases = append(u.aliases, cmp.Or(n.name("alias"), n.name("table_name"), TableAt))
		u.wholeRows = u.wholeRows || n["column_name_alias"] != nil
		return n.below(), true
	case n.text("type") != "JOIN":
		return []node{n}, false
	}
	for key, value := range n {
		if key == "left" || key == "right" {
			more, found := u.from(n.child(key))
			rest, reads = append(rest, more...), reads || found
		} else {
			rest = append(rest, nearest(value)...)
		}
	}
	for _, name := range n.names("using_columns") {
		u.use([]string{name}, nil)
	}
	u.wholeRows = u.wholeRows || reads && n.text("ref_type") == "NATURAL"
	return rest, reads
}
