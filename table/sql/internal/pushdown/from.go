package pushdown

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

var (
	// seriesFunctions are the table functions that give one column, of their own name.
	seriesFunctions = []string{"range", "generate_series"}
	// tablelessFunctions are the others that are known to read no table's rows. One such as query() could.
	tablelessFunctions = []string{
		"unnest", "repeat", "glob", "json_each", "json_tree", "table_changes", "table_log",
		"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_ndjson", "read_parquet", "read_text", "read_blob",
	}
)

// from traces a FROM clause.
func (t *tracer) from(visible *cte, n node) *scope {
	if n.text("type") == "JOIN" {
		s := t.join(visible, n)
		if n["sample"] != nil {
			s.forget()
		}
		return s
	}
	it := item{cmp.Or(n.name("alias"), n.name("table_name")), named(t.source(visible, n), n.names("column_name_alias"))}
	t.noteName(it.alias)
	for _, f := range it.fields {
		if f == nil {
			t.clockShadowed = true
		} else {
			t.noteName(f.name)
		}
	}
	s := &scope{fields: it.fields, items: []item{it}}
	if n["sample"] != nil {
		s.forget()
	}
	return s
}

// source returns the fields of a FROM item that is no join.
func (t *tracer) source(visible *cte, n node) (fields []*field) {
	if n.text("type") == "SUBQUERY" {
		return t.query(visible, n.child("subquery").child("node"))
	}
	t.walk(visible, n.below()...)
	switch n.text("type") {
	case "EMPTY":
		return nil
	case "EXPRESSION_LIST":
		if rows, _ := n["values"].([]any); len(rows) > 0 && n["expected_names"] == nil {
			for i := range nearest(rows[0]) {
				fields = append(fields, &field{name: fmt.Sprint("col", i)})
			}
			return fields
		}
	case "BASE_TABLE":
		if c := visible.find(n.name("table_name")); c != nil && n["schema_name"] == nil {
			return t.use(c)
		} else if view := t.views[n.name("table_name")]; view != nil {
			if fields := t.use(&cte{query: view}); inMain(n) { // it sees none of the query's CTEs
				return fields
			}
		} else if fields := t.read(n.name("table_name")); inMain(n) {
			return fields
		}
	case "TABLE_FUNCTION":
		if fields := t.function(n.child("function")); n.text("with_ordinality") != "WITH_ORDINALITY" {
			return fields
		}
	}
	return []*field{nil}
}

func (t *tracer) function(call node) []*field {
	name, arguments := call.name("function_name"), call.arguments()
	if slices.Contains(seriesFunctions, name) {
		return []*field{{name: name}}
	}
	if name == TableAt && len(arguments) > 0 {
		if table, ok := t.constant(arguments[0]).(string); ok {
			return t.read(syntax.Fold(table))
		}
	}
	t.hiddenReads = t.hiddenReads || !slices.Contains(tablelessFunctions, name)
	return []*field{nil}
}

// read returns the fields of a new read of a table. A name that was never bound is that of a file or the like.
func (t *tracer) read(table string) (fields []*field) {
	r := new(read)
	t.reads[table] = append(t.reads[table], r)
	if t.columns[table] == nil {
		return []*field{nil}
	}
	for _, c := range t.columns[table] {
		fields = append(fields, &field{syntax.Fold(c.Label), c.Type, []origin{{read: r, column: c}}})
	}
	return fields
}

func (t *tracer) join(visible *cte, n node) *scope {
	left := t.from(visible, n.child("left"))
	right := t.from(visible, n.child("right"))
	both := &scope{fields: slices.Concat(left.fields, right.fields), items: slices.Concat(left.items, right.items)}
	for key, value := range n {
		if key != "left" && key != "right" {
			t.walk(visible, nearest(value)...)
		}
	}
	if !slices.Contains([]string{"REGULAR", "CROSS", "NATURAL"}, n.text("ref_type")) {
		both.forget() // in an ASOF or a POSITIONAL join, which rows match depends on the others
	}

	// The join's own condition reaches the sides whose rows matter only if they match.
	var matched []*read
	var missing []*scope
	kind := n.text("join_type")
	switch kind {
	case "INNER", "SEMI":
		matched = both.reads()
	case "LEFT", "ANTI":
		matched, missing = right.reads(), []*scope{right}
	case "RIGHT":
		matched, missing = left.reads(), []*scope{left}
	case "FULL", "OUTER":
		missing = []*scope{left, right}
	default:
		t.clockShadowed = true
		return &scope{fields: []*field{nil}}
	}
	t.restrict(both, n.child("condition"), matched)
	using, known := usingColumns(n, left, right)
	for _, name := range using {
		l, r := find(left.fields, name), find(right.fields, name)
		l.equate(r, matched)
		r.equate(l, matched)
	}
	for _, side := range missing {
		side.makeNullable()
	}
	switch {
	case kind == "SEMI" || kind == "ANTI":
		return left
	case known:
		both.fields = joinedFields(kind, left.fields, right.fields, using)
	default:
		both.fields = []*field{nil}
	}
	return both
}

// usingColumns returns the names that a join merges, and whether those are all.
func usingColumns(join node, left, right *scope) (names []string, known bool) {
	if join.text("ref_type") != "NATURAL" {
		return join.names("using_columns"), true
	}
	for _, f := range left.fields {
		if f != nil && slices.ContainsFunc(right.fields, func(r *field) bool { return r != nil && r.name == f.name }) {
			names = append(names, f.name)
		}
	}
	return names, !slices.Contains(left.fields, nil) && !slices.Contains(right.fields, nil)
}

// joinedFields returns what * gives. A merged column stands where the left one would, and is that of the side which
// is never missing.
func joinedFields(kind string, left, right []*field, using []string) (fields []*field) {
	merged := func(f *field) bool { return f != nil && slices.Contains(using, f.name) }
	for _, f := range left {
		if merged(f) && kind != "INNER" && kind != "LEFT" {
			if r := find(right, f.name); r != nil && kind == "RIGHT" {
				f = r
			} else {
				f = &field{name: f.name}
			}
		}
		fields = append(fields, f)
	}
	return append(fields, slices.DeleteFunc(slices.Clone(right), merged)...)
}

// restrict gives some reads the filters that follow from a condition, which rows of a scope must meet to matter.
func (t *tracer) restrict(s *scope, condition node, reads []*read) {
	if condition == nil {
		return
	}
	t.equate(s, condition, reads)
	for _, r := range reads {
		r.filters = append(r.filters, translator{t, s, r}.translate(condition, false, 0))
	}
}

// equate lets a filter on one side of each equality that a condition demands reach the other side too.
func (t *tracer) equate(s *scope, condition node, reads []*read) {
	switch left, right := condition.child("left"), condition.child("right"); condition.text("type") {
	case "CONJUNCTION_AND":
		for _, c := range condition.children("children") {
			t.equate(s, c, reads)
		}
	case "COMPARE_EQUAL":
		s.column(left).equate(t.value(s, right), reads)
		s.column(right).equate(t.value(s, left), reads)
	}
}
