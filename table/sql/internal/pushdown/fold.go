package pushdown

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// clockNames are the words that mean the time of the query, unless a column has their name.
var clockNames = []string{"current_date", "current_timestamp", "localtimestamp"}

// stableFunctions give the same for the same arguments throughout a transaction. DuckDB's own list would take longer to
// read than most queries to run, and is silent on macros.
var stableFunctions = strings.Fields(`+ - * / // % || abs ceil ceiling floor round trunc greatest least if ifnull nullif
	concat left right lower upper lpad rpad ltrim rtrim trim replace substr substring
	now today current_date get_current_timestamp transaction_timestamp current_localtimestamp timezone
	date_add date_diff datediff date_sub datesub date_part datepart date_trunc datetrunc time_bucket last_day
	year quarter month week day dayofmonth dayofweek dayofyear isodow weekday hour minute second
	epoch epoch_ms epoch_us make_date make_timestamp make_timestamptz to_timestamp strftime strptime
	to_years to_quarters to_months to_weeks to_days to_hours to_minutes to_seconds to_milliseconds to_microseconds`)

// folded is what DuckDB made of a constant expression. It is kept in the expression's node.
type folded struct {
	value     any
	usesNames bool // of clockNames
}

const foldedKey = "folded"

// varchar is a string that has the type VARCHAR. Unlike a literal, it does not take the type of what it is compared with.
type varchar string

// fold has DuckDB work out the constant expressions of all conditions. If one of them fails, none has a value.
func (p *Analysis) fold(conn Connection) {
	var constants []node
	for n := range p.nodes() {
		for _, condition := range nearest(n["where_clause"], n["condition"]) {
			constants = p.appendUnknown(constants, condition, 0)
		}
	}
	if len(constants) == 0 {
		return
	}
	list := make([]node, len(constants))
	for i, n := range constants {
		list[i] = maps.Clone(n)
		list[i]["alias"] = fmt.Sprint("c", i)
	}
	query := selectOf(conn, list)
	if query == "" {
		return
	}
	values, err := conn.Evaluate("SELECT unnest([*COLUMNS(*)]) FROM (SELECT typeof(COLUMNS(*)) || ':' || COLUMNS(*)::VARCHAR FROM (" + query + "))")
	if err != nil || len(values) != len(constants) {
		return
	}
	for i, n := range constants {
		n[foldedKey] = folded{parseTyped(values[i][0]), has("COLUMN_REF", n)}
	}
}

// appendUnknown appends the operands of a condition that are constant, but whose values only DuckDB can tell.
func (p *Analysis) appendUnknown(constants []node, n node, depth int) []node {
	switch name := n.name("function_name"); {
	case depth > maxDepth, n.text("class") == "CONSTANT", n.text("class") == "PARAMETER", n.text("class") == "SUBQUERY":
	case n["class"] != nil && isStable(n, isClock):
		if p.constant(n) == nil {
			constants = append(constants, n)
		}
	case n.text("class") != "CAST" && (name == "" || name == "contains" || name == "list_value" || name == "~~" || name == "!~~"):
		for _, operand := range n.below() {
			constants = p.appendUnknown(constants, operand, depth+1)
		}
	}
	return constants
}

func isClock(name node) bool {
	path := name.names("column_names")
	return len(path) == 1 && slices.Contains(clockNames, path[0])
}

// isStable reports whether an expression has one value throughout a transaction, if the names that fixed accepts have.
func isStable(n node, fixed func(name node) bool) bool {
	switch n.text("class") {
	case "", "CONSTANT", "PARAMETER", "CAST", "TYPE", "OPERATOR", "COMPARISON", "BETWEEN", "CONJUNCTION", "CASE":
	case "COLUMN_REF":
		return fixed(n)
	case "FUNCTION":
		// With a qualifier, x.lower() is a function of the column x.
		if !slices.Contains(stableFunctions, n.name("function_name")) || len(n.child("qualified_name").names("path")) != 1 {
			return false
		}
	default:
		return false
	}
	return !slices.ContainsFunc(n.below(), func(below node) bool { return !isStable(below, fixed) })
}

// parseTyped reads a type's name, a colon and a value's text as a constant, or returns nil.
func parseTyped(typed string) any {
	name, value, _ := strings.Cut(typed, ":")
	if strings.HasSuffix(name, "]") {
		return nil // a list
	}
	if kind, ok := timeKinds[strings.ToLower(name)]; ok {
		return parseTime(value, kind)
	}
	switch name, _, _ = strings.Cut(name, "("); name {
	case "BOOLEAN":
		return value == "true"
	case "DECIMAL":
		return decimal(value)
	case "UUID", "TIME":
		return cast(value, strings.ToLower(name))
	case "VARCHAR":
		return varchar(value)
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT":
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			return n
		}
	case "DOUBLE", "FLOAT":
		if x, err := strconv.ParseFloat(value, 64); err == nil {
			return x
		}
	}
	return nil
}
