package pushdown

import "github.com/tarnlake/tarn/table/sql/internal/syntax"

// Equality says that a condition holds only where a column equals an expression.
type Equality struct {
	Column     string // folded
	Expression string // SQL, which gives the same for the same row
}

// Equalities returns those that a condition demands of the columns of a table, which it calls by an alias. The caller
// must check that each column is the table's, since it may have had no qualifier.
func Equalities(conn Connection, condition, alias string) (found []Equality) {
	alias = syntax.Fold(alias)
	ofTable := func(n node) bool {
		path := n.names("column_names")
		return len(path) == 2 && path[0] == alias
	}
	try := func(column, other node) {
		path := column.names("column_names")
		if len(path) != 1 && !ofTable(column) || !isStable(other, func(n node) bool { return !ofTable(n) }) {
			return
		}
		if query := selectOf(conn, []node{other}); query != "" {
			found = append(found, Equality{path[len(path)-1], query[len("SELECT "):]})
		}
	}
	for pending := []node{parse(conn, "SELECT 1 WHERE "+condition).child("node").child("where_clause")}; len(pending) > 0; pending = pending[1:] {
		switch n := pending[0]; n.text("type") {
		case "CONJUNCTION_AND":
			pending = append(pending, n.children("children")...)
		case "COMPARE_EQUAL":
			try(n.child("left"), n.child("right"))
			try(n.child("right"), n.child("left"))
		}
	}
	return found
}
