package pushdown

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// TableAt is the table function that reads the table which its first argument names.
const TableAt = "table_at"

// harmless are the other table functions that are known to read no table's rows. One such as query() could.
var harmless = []string{
	"range", "generate_series", "unnest", "repeat", "glob", "json_each", "json_tree", "table_changes", "table_log",
	"read_csv", "read_csv_auto", "read_json", "read_json_auto", "read_ndjson", "read_parquet", "read_text", "read_blob",
}

// Plan is what a query asks of the rows of each table. A nil plan asks nothing.
type Plan struct {
	params   map[string]any
	readings map[string][]reading // by the table's folded name
	schemas  map[string]string    // likewise
	opaque   bool                 // tables may be read in ways that the tree does not show
}

// reading is one mention of a table. It may in truth be of a CTE, which only makes the table's filter looser.
type reading struct {
	alias      string
	conditions []condition
}

// condition is an expression that a row of the query must make TRUE to matter.
type condition struct {
	node
	// padded says that an outer join lies between it and the table. A row that the scan drops may then come back as
	// NULLs, so only what rejects NULLs may be used.
	padded bool
	// merged are the columns whose bare name may mean another table's, because of USING; natural is that for all.
	merged  []string
	natural bool
}

// New reads the output of json_serialize_sql, with skip_null and skip_empty. It returns nil if it cannot.
func New(tree string, params map[string]any) *Plan {
	var root node
	if err := json.Unmarshal([]byte(tree), &root); err != nil || len(root.children("statements")) != 1 {
		return nil
	}
	p := &Plan{params: params, readings: map[string][]reading{}, schemas: map[string]string{}}
	p.visit(root["statements"])
	return p
}

// Qualifier returns the schema, other than main, in which the query looks for a table, if there is one. DuckDB hands a
// replacement scan the name without it.
func (p *Plan) Qualifier(table string) string {
	if p == nil {
		return ""
	}
	return p.schemas[syntax.Fold(table)]
}

// visit looks at every object below a value, so that no reading is missed wherever it lies.
func (p *Plan) visit(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			p.visit(item)
		}
	case map[string]any:
		switch n := node(value); n.text("type") {
		case "SELECT_NODE":
			var conditions []condition
			if where := n.child("where_clause"); where != nil && n["sample"] == nil {
				conditions = []condition{{node: where}}
			}
			p.from(n.child("from_table"), conditions)
			p.visitBut(n, "from_table")
		case "BASE_TABLE", "TABLE_FUNCTION":
			p.from(n, nil)
		default:
			p.visitBut(n)
		}
	}
}

func (p *Plan) visitBut(n node, skipped ...string) {
	for key, value := range n {
		if !slices.Contains(skipped, key) {
			p.visit(value)
		}
	}
}

// from hands conditions down to the tables of a FROM clause.
func (p *Plan) from(n node, conditions []condition) {
	// These choose, rename or number rows and columns before any condition sees them.
	if n["sample"] != nil || n["column_name_alias"] != nil || n.text("with_ordinality") == "WITH_ORDINALITY" {
		conditions = nil
	}
	switch n.text("type") {
	case "JOIN":
		p.join(n, conditions)
		p.visitBut(n, "left", "right")
		return
	case "BASE_TABLE":
		if qualifier := n.text("schema_name"); qualifier != "" && syntax.Fold(qualifier) != "main" {
			p.schemas[syntax.Fold(n.text("table_name"))] = qualifier
		}
		p.add(n.text("table_name"), cmp.Or(n.text("alias"), n.text("table_name")), conditions)
	case "TABLE_FUNCTION":
		p.function(n.child("function"), n.text("alias"), conditions)
	}
	p.visitBut(n)
}

func (p *Plan) function(f node, alias string, conditions []condition) {
	name := syntax.Fold(f.text("function_name"))
	if slices.Contains(harmless, name) {
		return
	}
	if arguments := f.arguments(); name == TableAt && len(arguments) > 0 {
		if table, ok := p.constant(arguments[0]).(string); ok {
			p.add(table, alias, conditions)
			return
		}
	}
	p.opaque = true
}

func (p *Plan) add(table, alias string, conditions []condition) {
	table = syntax.Fold(table)
	p.readings[table] = append(p.readings[table], reading{syntax.Fold(alias), conditions})
}

func (p *Plan) join(n node, above []condition) {
	var on []condition
	if c := n.child("condition"); c != nil {
		on = []condition{{node: c}}
	}
	// across returns the conditions from above as they stand for one side. A merged column is that of the leading side.
	across := func(padded, leading bool) []condition {
		conditions := slices.Clone(above)
		for i := range conditions {
			c := &conditions[i]
			if c.padded = c.padded || padded; !leading {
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
