package pushdown

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// TableAt is the table function that reads the table which its first argument names.
const TableAt = "table_at"

// Connection is the one that is about to run the query.
type Connection interface {
	// Strings runs a query and returns its first columns, which are text, row by row.
	Strings(query string, columns int) ([][]string, error)
	// Evaluate is Strings for one column, at the same now() as the queries after it.
	Evaluate(query string) ([][]string, error)
}

// Analysis has the conditions that a query puts on the rows of each table. A nil one has none. It is safe for
// concurrent use.
type Analysis struct {
	query   node
	views   map[string]node // the trees of the plain views that it may read, by folded name
	params  map[string]any
	lists   map[string][]any  // the constants of the long lists, by the names that the trees have in their place
	schemas map[string]string // by the table's folded name

	mu      sync.Mutex
	columns map[string][]Column // likewise; nil for a table that is read with two sets of columns
	traced  *tracer             // nil until a filter is asked for
}

// Analyse parses a query and the views that it may read, by folded name, and works out their constants. It returns nil
// if DuckDB gives no tree; if the query is at fault, running it will say so.
func Analyse(conn Connection, query string, params map[string]any, views map[string]syntax.Span) *Analysis {
	p := &Analysis{params: params, lists: map[string][]any{}, schemas: map[string]string{}, columns: map[string][]Column{}}
	if p.query = parse(conn, syntax.ShortenLists(query, p.keepList)); p.query == nil {
		return nil
	}
	p.views = make(map[string]node, len(views))
	for name, text := range views {
		if p.views[name] = parse(conn, syntax.ShortenLists(text.String(), p.keepList)).child("node"); p.views[name] == nil {
			return nil
		}
	}
	for n := range p.nodes() {
		if n.text("type") == "BASE_TABLE" && !inMain(n) {
			p.schemas[n.name("table_name")] = n.text("schema_name")
		}
	}
	p.fold(conn)
	return p
}

// nodes yields all those of the query and its views.
func (p *Analysis) nodes() iter.Seq[node] {
	return within(append(slices.Collect(maps.Values(p.views)), p.query)...)
}

// parse returns DuckDB's tree of a query, or nil if it gives none.
func parse(conn Connection, query string) node {
	tree, err := conn.Strings("SELECT json_serialize_sql("+lex.QuoteString(query)+", skip_null := true, skip_empty := true)", 1)
	if err != nil || len(tree) != 1 {
		return nil
	}
	var root node
	decoder := json.NewDecoder(strings.NewReader(tree[0][0]))
	decoder.UseNumber() // parts of the tree go back to DuckDB
	if err := decoder.Decode(&root); err != nil || len(root.children("statements")) != 1 {
		return nil
	}
	return root.children("statements")[0]
}

// selectOf returns the text of a SELECT of some expressions, or "" if DuckDB gives none.
func selectOf(conn Connection, list []node) string {
	query := node{"type": "SELECT_NODE", "cte_map": node{}, "select_list": list, "from_table": node{"type": "EMPTY"}, "aggregate_handling": "STANDARD_HANDLING"}
	tree, err := json.Marshal(node{"statements": []node{{"node": query}}})
	if err != nil {
		return ""
	}
	sql, err := conn.Strings("SELECT json_deserialize_sql("+lex.QuoteString(string(tree))+")", 1)
	if err != nil || len(sql) != 1 {
		return ""
	}
	return sql[0][0]
}

func inMain(table node) bool {
	return table.text("schema_name") == "" || table.name("schema_name") == "main"
}

// Qualifier returns the schema, other than main, in which the query looks for a table, if there is one. DuckDB hands a
// replacement scan the name without it.
func (p *Analysis) Qualifier(table string) string {
	if p == nil {
		return ""
	}
	return p.schemas[syntax.Fold(table)]
}

// Bind notes the columns that DuckDB was given for a table.
func (p *Analysis) Bind(table string, columns []Column) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	table = syntax.Fold(table)
	if earlier, ok := p.columns[table]; ok && !slices.Equal(earlier, columns) {
		columns = nil
	}
	p.columns[table], p.traced = columns, nil
}

// trace follows the query, unless that is done. The caller holds mu.
func (p *Analysis) trace() *tracer {
	if p.traced == nil {
		p.traced = &tracer{Analysis: p, reads: map[string][]*read{}}
		p.traced.walk(nil, p.query)
	}
	return p.traced
}

// Filter returns what every scan of a table may leave out. It knows only of the tables that were bound before.
func (p *Analysis) Filter(table string) Filter {
	if p == nil {
		return Filter{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trace().hiddenReads {
		return Filter{}
	}
	var each []Filter
	for _, r := range p.traced.reads[syntax.Fold(table)] {
		each = append(each, And(r.filters...))
	}
	f := or(each...)
	f.Exact = f.Exact && len(each) == 1
	return f
}
