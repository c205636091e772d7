package pushdown

import (
	"cmp"
	"slices"
)

// mostUses bounds the work on CTEs, each of which may use the one before it twice.
const mostUses = 1000

// tracer follows the columns of a query from its tables up, and gives each read the filters that it meets.
type tracer struct {
	*Analysis
	reads         map[string][]*read // by the table's folded name
	uses          int                // of CTEs
	hiddenReads   bool               // tables may be read in ways that the tracer has not seen
	clockShadowed bool               // one of clockNames may mean a column
}

// cte is a CTE, and by way of outer all those that its own query sees.
type cte struct {
	outer   *cte
	name    string
	aliases []string
	query   node     // nil where a recursive one names itself
	fields  []*field // which it then has
}

func (c *cte) find(name string) *cte {
	for c != nil && c.name != name {
		c = c.outer
	}
	return c
}

// use traces a CTE afresh, as the conditions on one use say nothing of another.
func (t *tracer) use(c *cte) []*field {
	t.uses++
	switch {
	case t.uses > mostUses:
		t.hiddenReads = true
		return nil
	case c.query == nil:
		return untraced(c.fields)
	}
	return named(t.query(c.outer, c.query), c.aliases)
}

// untraced returns fields of the same names, through which no condition reaches a table.
func untraced(fields []*field) []*field {
	result := make([]*field, len(fields))
	for i, f := range fields {
		if f != nil {
			result[i] = &field{name: f.name}
		}
	}
	return result
}

// noteName is told each name that an expression may mean.
func (t *tracer) noteName(name string) {
	t.clockShadowed = t.clockShadowed || slices.Contains(clockNames, name)
}

// walk looks at everything within some nodes, so that no read is missed wherever it lies.
func (t *tracer) walk(visible *cte, nodes ...node) {
	for _, n := range nodes {
		switch kind := n.text("type"); {
		case n["cte_map"] != nil:
			t.query(visible, n)
		case kind == "BASE_TABLE", kind == "TABLE_FUNCTION", kind == "JOIN":
			t.from(visible, n)
		default:
			t.walk(visible, n.below()...)
		}
	}
}

// query returns the fields of a query's result.
func (t *tracer) query(visible *cte, n node) (fields []*field) {
	for _, entry := range n.child("cte_map").children("map") {
		definition := entry.child("value")
		visible = &cte{outer: visible, name: entry.name("key"), aliases: definition.names("aliases"), query: definition.child("query_node")}
		t.hiddenReads = t.hiddenReads || visible.query == nil
	}
	var traced []string
	switch n.text("type") {
	case "SELECT_NODE":
		fields, traced = t.selection(visible, n), []string{"from_table"}
	case "SET_OPERATION_NODE":
		fields, traced = t.setOperation(visible, n), []string{"children"}
	case "RECURSIVE_CTE_NODE":
		fields, traced = untraced(t.query(visible, n.child("left"))), []string{"left"}
		visible = &cte{outer: visible, name: n.name("cte_name"), fields: named(fields, n.names("aliases"))}
	default:
		t.hiddenReads = true
	}
	for key, value := range n {
		if key != "cte_map" && !slices.Contains(traced, key) {
			t.walk(visible, nearest(value)...)
		}
	}
	// Which rows pass a LIMIT or a DISTINCT ON depends on the others.
	for _, m := range n.children("modifiers") {
		if m.text("type") != "ORDER_MODIFIER" && (m.text("type") != "DISTINCT_MODIFIER" || m["distinct_on_targets"] != nil) {
			return untraced(fields)
		}
	}
	return fields
}

func (t *tracer) selection(visible *cte, n node) (fields []*field) {
	s, list := t.from(visible, n.child("from_table")), n.children("select_list")
	for _, item := range list {
		t.noteName(item.name("alias"))
	}
	if n["sample"] != nil {
		s.forget()
	}
	t.restrict(&scope{s.fields, s.items, list}, n.child("where_clause"), s.reads())

	// A field that a GROUP BY gives is a key, or follows from the keys, so a filter on it leaves out whole groups. That is
	// not so with several sets of keys, or if unequal strings may be one key.
	if sets, _ := n["group_sets"].([]any); len(sets) > 1 || has("COLLATE", n.children("group_expressions")...) {
		s.forget()
	}
	for window := range within(nearest(n["select_list"], n["qualify"], n["modifiers"])...) {
		if window.text("class") == "WINDOW" {
			var keys []*field
			for _, key := range window.children("partitions") {
				keys = append(keys, s.column(key))
			}
			s.forget(keys...)
		}
	}
	for _, item := range list {
		fields = append(fields, t.selected(s, item)...)
	}
	return fields
}

// selected returns the fields that an item of a SELECT list gives.
func (t *tracer) selected(s *scope, item node) []*field {
	if item.text("class") == "STAR" {
		return t.star(s, item)
	}
	if expands(item) {
		return []*field{nil}
	}
	name := item.name("alias")
	if path := item.names("column_names"); len(path) > 0 {
		name = cmp.Or(name, path[len(path)-1])
	}
	return []*field{t.value(s, item).as(name)}
}

// expands reports whether an expression may give several columns.
func expands(n node) bool {
	name := n.name("function_name")
	return n.text("class") == "STAR" || name == "unnest" || name == "unlist" ||
		n.text("class") != "SUBQUERY" && slices.ContainsFunc(n.below(), expands)
}

func (t *tracer) star(s *scope, n node) (fields []*field) {
	if n["columns"] == true || n["expr"] != nil || n["alias"] != nil || n["rename_list"] != nil || n["qualified_exclude_list"] != nil ||
		n["replace_list"] != nil && (len(s.items) > 1 || slices.ContainsFunc(n.children("replace_list"), expands)) {
		return []*field{nil}
	}
	all, excluded := s.fields, n.names("exclude_list")
	if n["relation_name"] != nil {
		all = s.item(n.name("relation_name")).fields
	}
	for _, f := range all {
		if f == nil {
			return append(fields, nil)
		}
		value := f
		for _, replacement := range n.children("replace_list") {
			if replacement.name("key") == f.name {
				value = t.value(s, replacement.child("value"))
			}
		}
		if !slices.Contains(excluded, f.name) {
			fields = append(fields, value.as(f.name))
		}
	}
	return fields
}

// setOperation returns the fields of a UNION or the like. DuckDB casts each to one type for all branches, so it is traced
// only if they all have that type already.
func (t *tracer) setOperation(visible *cte, n node) (fields []*field) {
	kind := n.text("setop_type")
	for i, child := range n.children("children") {
		branch := t.query(visible, child)
		if kind == "UNION_BY_NAME" {
			branch = named(branch, nil)
		}
		if at := slices.Index(branch, nil); at >= 0 {
			branch = branch[:at+1]
		}
		if i == 0 {
			fields = branch
			continue
		}
		for j, f := range fields {
			var other *field
			if f != nil && kind == "UNION_BY_NAME" {
				other = find(branch, f.name)
			} else if j < len(branch) && kind == "UNION" {
				other = branch[j]
			}
			if f != nil && other != nil && len(f.origins) > 0 && len(other.origins) > 0 && f.t == other.t {
				f.origins = append(f.origins, other.origins...)
			} else if f != nil {
				f.origins = nil
			}
		}
		if kind == "UNION_BY_NAME" && slices.ContainsFunc(branch, func(f *field) bool { return f == nil || find(fields, f.name) == nil }) {
			fields = append(fields, nil)
		}
	}
	return fields
}
