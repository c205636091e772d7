package pushdown

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
)

// Column is a column of the table that is scanned.
type Column struct {
	Name  string // in the table
	Label string // in SQL
	Type  schema.Type
}

// Filter is a filter for a scan. One with no text keeps every row.
type Filter struct {
	Where  string
	Params []any
	// Exact says that the query reads the table once, and that this keeps just the rows that meet its conditions.
	Exact bool
}

// maxDepth keeps a filter well within the nesting that tarn reads.
const maxDepth = 50

// never keeps no row.
const never = "FALSE"

// And returns a filter that keeps the rows which all of some filters keep.
func And(filters ...Filter) Filter {
	known := slices.DeleteFunc(slices.Clone(filters), func(f Filter) bool { return f.Where == "" })
	f := combine(" AND ", known)
	f.Exact = f.Exact && len(known) == len(filters)
	return f
}

func or(filters ...Filter) Filter {
	if slices.ContainsFunc(filters, func(f Filter) bool { return f.Where == "" }) {
		return Filter{}
	}
	if others := slices.DeleteFunc(slices.Clone(filters), func(f Filter) bool { return f.Where == never }); len(others) > 0 {
		filters = others
	}
	return combine(" OR ", filters)
}

func combine(operator string, filters []Filter) Filter {
	switch len(filters) {
	case 0:
		return Filter{}
	case 1:
		return filters[0]
	}
	all, texts := Filter{Exact: true}, make([]string, len(filters))
	for i, f := range filters {
		texts[i], all.Params, all.Exact = f.Where, append(all.Params, f.Params...), all.Exact && f.Exact
	}
	all.Where = "(" + strings.Join(texts, operator) + ")"
	return all
}

// translator turns conditions on a scope into filters for one read.
type translator struct {
	*tracer
	scope *scope
	read  *read
}

// operand is an expression that has the value of one of the read's columns.
type operand struct {
	origin
	t schema.Type // of the expression
}

// translate returns a filter that keeps every row for which n is TRUE, or if negated, FALSE. NOT is moved down to the
// comparisons, so that leaving one out can only make the filter looser.
func (t translator) translate(n node, negated bool, depth int) Filter {
	children := n.children("children")
	truth, isConstant := t.constant(n).(bool)
	switch kind := n.text("type"); {
	case depth > maxDepth:
	case isConstant && truth == negated:
		return Filter{Where: never, Exact: true}
	case kind == "CONJUNCTION_AND", kind == "CONJUNCTION_OR":
		filters := make([]Filter, len(children))
		for i, c := range children {
			filters[i] = t.translate(c, negated, depth+1)
		}
		if (kind == "CONJUNCTION_AND") != negated {
			return And(filters...)
		}
		return or(filters...)
	case kind == "OPERATOR_NOT" && len(children) == 1:
		return t.translate(children[0], !negated, depth+1)
	case (kind == "OPERATOR_IS_NULL" || kind == "OPERATOR_IS_NOT_NULL") && len(children) == 1:
		return t.null(children[0], (kind == "OPERATOR_IS_NULL") != negated)
	case (kind == "COMPARE_IN" || kind == "COMPARE_NOT_IN") && len(children) > 1:
		return t.in(children[0], t.listed(children[1:]), (kind == "COMPARE_NOT_IN") != negated)
	case kind == "COMPARE_BETWEEN":
		return t.between(n, negated)
	case kind == "FUNCTION":
		return t.function(n, negated)
	case kind == "COLUMN_REF", kind == "STRUCT_EXTRACT":
		if c, ok := t.column(n); ok && c.t.Kind == schema.Bool {
			return compare(c, equal, !negated)
		}
	case n.text("class") == "COMPARISON":
		return t.comparison(n, negated)
	}
	return Filter{}
}

// column reports whether n certainly has the value of a column of the read.
func (t translator) column(n node) (operand, bool) {
	if f := t.value(t.scope, n); f != nil {
		for _, o := range f.origins {
			if o.read == t.read {
				return operand{o, f.t}, true
			}
		}
	}
	return operand{}, false
}

func (t translator) null(n node, isNull bool) Filter {
	switch c, ok := t.column(n); {
	case ok && !isNull:
		return c.predicate("IS NOT NULL")
	case ok && !c.nullable:
		return c.predicate("IS NULL")
	}
	return Filter{}
}

func (t translator) comparison(n node, negated bool) Filter {
	op, known := operators[n.text("type")]
	if negated {
		op = op.negated()
	}
	if c, ok := t.column(n.child("left")); ok && known {
		return compare(c, op, t.constant(n.child("right")))
	}
	if c, ok := t.column(n.child("right")); ok && known {
		return compare(c, op.mirrored(), t.constant(n.child("left")))
	}
	return Filter{}
}

func (t translator) between(n node, negated bool) Filter {
	c, ok := t.column(n.child("input"))
	if !ok {
		return Filter{}
	}
	low, high, join := greater|equal, less|equal, And
	if negated {
		low, high, join = less, greater, or
	}
	// DuckDB casts all three to one type, so an end that is not understood could change how the other compares.
	lower, upper := compare(c, low, t.constant(n.child("lower"))), compare(c, high, t.constant(n.child("upper")))
	if lower.Where == "" || upper.Where == "" {
		return Filter{}
	}
	return join(lower, upper)
}

func (t translator) in(n node, constants []any, negated bool) Filter {
	c, ok := t.column(n)
	if !ok || len(constants) == 0 {
		return Filter{}
	}
	values := make([]any, len(constants))
	for i, constant := range constants {
		if values[i] = exactParameter(c.t, constant); values[i] == nil {
			return Filter{}
		}
	}
	switch {
	case c.floors == nil && negated:
		return c.predicate("NOT IN ?", values)
	case c.floors == nil:
		return c.predicate("IN ?", values)
	case negated:
		return Filter{}
	}
	ranges := make([]Filter, len(values))
	for i, value := range values {
		ranges[i] = compareRounded(c.origin, equal, value)
	}
	return or(ranges...)
}

func (t translator) function(n node, negated bool) Filter {
	name, arguments := n.name("function_name"), n.arguments()
	if len(arguments) != 2 {
		return Filter{}
	}
	if list, ok := t.constant(arguments[0]).([]any); ok && name == "contains" && !negated { // as DuckDB reads x IN ?
		if c, _ := t.column(arguments[1]); !listKeepsValues(c.t, list) {
			return Filter{}
		}
		return t.in(arguments[1], list, false)
	}
	c, ok := t.column(arguments[0])
	pattern, isText := exactParameter(c.t, t.constant(arguments[1])).(string)
	switch {
	case !ok || !isText || c.t.Kind != schema.String || name != "~~" && name != "!~~":
		return Filter{}
	case (name == "!~~") != negated:
		return c.predicate("NOT LIKE ?", pattern)
	}
	return c.predicate("LIKE ?", pattern)
}

// listKeepsValues reports whether a list and a column get one type in which no value changes. A string in a list is cast
// to the type of the other items, and not to the column's. Decimals that need over 38 digits together are rounded.
func listKeepsValues(t schema.Type, list []any) bool {
	const bigintDigits = 19
	return t.Scale+bigintDigits <= schema.MaxPrecision && !slices.ContainsFunc(list, func(item any) bool {
		return ifType[decimal](item) != nil || t.Kind != schema.String && ifType[string](item) != nil
	})
}

// predicate returns the filter that is the column followed by a test, such as "> ?".
func (o origin) predicate(test string, params ...any) Filter {
	return Filter{lex.QuoteName(o.column.Name) + o.path + " " + test, params, !o.nullable}
}

// operator is the set of outcomes that a comparison accepts. Both engines order all values, NaN above the rest.
type operator uint8

const (
	less operator = 1 << iota
	equal
	greater
)

var operators = map[string]operator{
	"COMPARE_EQUAL": equal, "COMPARE_NOTEQUAL": less | greater, "COMPARE_LESSTHAN": less, "COMPARE_GREATERTHAN": greater,
	"COMPARE_LESSTHANOREQUALTO": less | equal, "COMPARE_GREATERTHANOREQUALTO": greater | equal,
}

var symbols = [...]string{less: "<", equal: "=", greater: ">", less | equal: "<=", greater | equal: ">=", less | greater: "<>"}

func (op operator) negated() operator { return op ^ (less | equal | greater) }

func (op operator) mirrored() operator { return op&equal | op&less<<2 | op&greater>>2 }

func compare(c operand, op operator, constant any) Filter {
	switch value := exactParameter(c.t, constant); {
	case c.t.IsFloat():
		return compareFloat(c.origin, op, constant)
	case value == nil:
		return Filter{}
	case c.floors != nil:
		return compareRounded(c.origin, op, value)
	default:
		return c.predicate(symbols[op]+" ?", value)
	}
}

// compareFloat leaves a margin, because DuckDB rounds a number to one of the two float types, and tarn does not.
func compareFloat(c origin, op operator, constant any) (f Filter) {
	x := math.NaN()
	switch constant := constant.(type) {
	case int64:
		x = float64(constant)
	case decimal:
		x, _ = strconv.ParseFloat(string(constant), 64)
	case float64:
		x = constant
	}
	margin := math.Abs(x)*1e-5 + 1e-30
	switch {
	case !(math.Abs(x) < 1e30), op == less|greater: // NaN, too large for a margin, or <>: no filter is safe
	case op == equal:
		f = c.predicate("BETWEEN ? AND ?", x-margin, x+margin)
	case op&less != 0:
		f = c.predicate("<= ?", x+margin)
	default:
		f = c.predicate(">= ?", x-margin)
	}
	f.Exact = false
	return f
}
