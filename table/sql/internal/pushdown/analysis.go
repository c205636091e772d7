package pushdown

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// TableAt is the table function that reads the table which its first argument names.
const TableAt = "table_at"

// tablelessFunctions are the other table functions that are known to read no table's rows. One such as query() could.
var tablelessFunctions = []string{
	"range", "generate_series", "unnest", "repeat", "glob", "json_each", "json_tree", "table_changes", "table_log",
	"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_ndjson", "read_parquet", "read_text", "read_blob",
}

// Analysis has the conditions that a query puts on the rows of each table. A nil one has none.
type Analysis struct {
	params      map[string]any
	references  map[string][]reference // by the table's folded name
	schemas     map[string]string      // likewise
	hiddenReads bool                   // tables may be read in ways that the tree does not show
}

// reference is one mention of a table. It may in truth name a CTE, which only makes the table's filter looser.
type reference struct {
	alias      string
	conditions []condition
}

// condition is an expression that a row of the query must make TRUE to matter.
type condition struct {
	node
	// outerJoined says that an outer join lies between it and the table. A row that the scan drops may then come back as
	// NULLs, so only what rejects NULLs may be used.
	outerJoined bool
	// merged are the columns whose bare name may mean another table's, because of USING; natural is that for all.
	merged  []string
	natural bool
}

// Analyse reads the output of json_serialize_sql, with skip_null and skip_empty. It returns nil if it cannot.
func Analyse(tree string, params map[string]any) *Analysis {
	var root node
	if err := json.Unmarshal([]byte(tree), &root); err != nil || len(root.children("statements")) != 1 {
		return nil
	}
	p := &Analysis{params: params, references: map[string][]reference{}, schemas: map[string]string{}}
	p.walk(root["statements"])
	return p
}

// Qualifier returns the schema, other than main, in which the query looks for a table, if there is one. DuckDB hands a
// replacement scan the name without it.
func (p *Analysis) Qualifier(table string) string {
	if p == nil {
		return ""
	}
	return p.schemas[syntax.Fold(table)]
}

// walk looks at every object below a value, so that no reference is missed wherever it lies.
func (p *Analysis) walk(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			p.walk(item)
		}
	case map[string]any:
		switch n := node(value); n.text("type") {
		case "SELECT_NODE":
			var conditions []condition
			if where := n.child("where_clause"); where != nil && n["sample"] == nil {
				conditions = []condition{{node: where}}
			}
			p.from(n.child("from_table"), conditions)
			p.walkExcept(n, "from_table")
		case "BASE_TABLE", "TABLE_FUNCTION":
			p.from(n, nil)
		default:
			p.walkExcept(n)
		}
	}
}

func (p *Analysis) walkExcept(n node, skipped ...string) {
	for key, value := range n {
		if !slices.Contains(skipped, key) {
			p.walk(value)
		}
	}
}

// from hands conditions down to the tables of a FROM clause.
func (p *Analysis) from(n node, conditions []condition) {
	// These choose, rename or number rows and columns before any condition sees them.
	if n["sample"] != nil || n["column_name_alias"] != nil || n.text("with_ordinality") == "WITH_ORDINALITY" {
		conditions = nil
	}
	switch n.text("type") {
	case "JOIN":
		p.join(n, conditions)
		p.walkExcept(n, "left", "right")
		return
	case "BASE_TABLE":
		if qualifier := n.text("schema_name"); qualifier != "" && syntax.Fold(qualifier) != "main" {
			p.schemas[syntax.Fold(n.text("table_name"))] = qualifier
		}
		p.add(n.text("table_name"), cmp.Or(n.text("alias"), n.text("table_name")), conditions)
	case "TABLE_FUNCTION":
		p.function(n.child("function"), n.text("alias"), conditions)
	}
	p.walkExcept(n)
}

func (p *Analysis) function(f node, alias string, conditions []condition) {
	name := syntax.Fold(f.text("function_name"))
	if slices.Contains(tablelessFunctions, name) {
		return
	}
	if arguments := f.arguments(); name == TableAt && len(arguments) > 0 {
		if table, ok := p.constant(arguments[0]).(string); ok {
			p.add(table, alias, conditions)
			return
		}
	}
	p.hiddenReads = true
}

func (p *Analysis) add(table, alias string, conditions []condition) {
	table = syntax.Fold(table)
	p.references[table] = append(p.references[table], reference{syntax.Fold(alias), conditions})
}

func (p *Analysis) join(n node, above []condition) {
	var on []condition
	if c := n.child("condition"); c != nil {
		on = []condition{{node: c}}
	}
	// across returns the conditions from above as they stand for one side. A merged column is that of the leading side.
	across := func(outerJoined, leading bool) []condition {
		conditions := slices.Clone(above)
		for i := range conditions {
			c := &conditions[i]
			c.outerJoined = c.outerJoined || outerJoined
			if !leading {
				c.merged = slices.Concat(c.merged, n.texts("using_columns"))
				c.natural = c.natural || n.text("ref_type") == "NATURAL"
			}
		}
		return conditions
	}
	var left, right []condition
	if slices.Contains([]string{"REGULAR", "CROSS", "NATURAL"}, n.text("ref_type")) && n["alias"] == nil {
		switch n.text("join_type") {
		case "INNER":
			left, right = append(across(false, true), on...), append(across(false, false), on...)
		case "LEFT":
			left, right = across(false, true), append(across(true, false), on...)
		case "RIGHT":
			left, right = append(across(true, false), on...), across(false, true)
		case "FULL", "OUTER":
			left, right = across(true, false), across(true, false)
		case "SEMI", "ANTI":
			left, right = across(false, true), on
		}
	}
	p.from(n.child("left"), left)
	p.from(n.child("right"), right)
}

// node is an object of the JSON that json_serialize_sql gives. What is absent reads as empty.
type node map[string]any

func (n node) text(key string) string {
	s, _ := n[key].(string)
	return s
}

func (n node) child(key string) node {
	c, _ := n[key].(map[string]any)
	return c
}

func (n node) children(key string) []node {
	items, _ := n[key].([]any)
	nodes := make([]node, len(items))
	for i, item := range items {
		nodes[i], _ = item.(map[string]any)
	}
	return nodes
}

func (n node) texts(key string) []string {
	items, _ := n[key].([]any)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
	}
	return texts
}

// arguments returns those of a function, or nil if any is given by name.
func (n node) arguments() []node {
	arguments := n.children("arguments")
	for i, a := range arguments {
		if a.text("name") != "" {
			return nil
		}
		arguments[i] = a.child("expression")
	}
	return arguments
}
