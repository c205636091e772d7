package model

import (
	"fmt"
	"slices"
	"strings"
)

// truth is ordered so that AND is min and OR is max.
type truth int

const (
	no truth = iota
	unknown
	yes
)

// condition is a filter and its meaning. The zero condition keeps every row.
type condition struct {
	text    string
	params  []any
	columns []column
	eval    func(row) truth
}

func (c condition) keeps(r row) bool { return c.eval == nil || c.eval(r) == yes }

func (c condition) onlyOfPartitions() bool {
	return !slices.ContainsFunc(c.columns, func(c column) bool { return !c.partition })
}

func (c condition) String() string { return fmt.Sprintf("%q %v", c.text, c.params) }

func (c condition) not() condition {
	return condition{"not (" + c.text + ")", c.params, c.columns, func(r row) truth { return yes - c.eval(r) }}
}

func (c condition) and(d condition) condition {
	return c.join("and", d, func(r row) truth { return min(c.eval(r), d.eval(r)) })
}

func (c condition) or(d condition) condition {
	return c.join("or", d, func(r row) truth { return max(c.eval(r), d.eval(r)) })
}

func (c condition) join(word string, d condition, eval func(row) truth) condition {
	return condition{"(" + c.text + " " + word + " " + d.text + ")", slices.Concat(c.params, d.params), slices.Concat(c.columns, d.columns), eval}
}

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

func isNull(c column) condition {
	return condition{c.name + " is null", nil, []column{c}, func(r row) truth { return truthOf(r.at(c.id) == nil) }}
}

// predicate returns a test that is unknown for NULL. None of the values is NULL.
func predicate(c column, text string, values []value, test func(value) bool) condition {
	params := make([]any, len(values))
	for i, v := range values {
		params[i] = c.typ.goValue(v)
	}
	return condition{c.name + " " + text, params, []column{c}, func(r row) truth {
		if r.at(c.id) == nil {
			return unknown
		}
		return truthOf(test(r.at(c.id)))
	}}
}

func comparison(c column, operator string, with value) condition {
	return predicate(c, operator+" ?", []value{with}, func(v value) bool {
		return strings.Contains(operator, []string{"<", "=", ">"}[compare(v, with)+1])
	})
}

func oneOf(c column, values ...value) condition {
	return predicate(c, "in (?"+strings.Repeat(", ?", len(values)-1)+")", values, func(v value) bool {
		return slices.ContainsFunc(values, func(with value) bool { return compare(v, with) == 0 })
	})
}

// randomCondition returns a condition on some of the columns.
func (g *generator) randomCondition(columns []column, depth int) condition {
	if depth > 0 {
		a, b := g.randomCondition(columns, depth-1), g.randomCondition(columns, g.IntN(depth))
		return pick(g, a.not(), a.and(b), a.or(b))
	}
	c := pick(g, columns...)
	switch {
	case !comparableType(c.typ) || g.oneIn(8):
		return pick(g, isNull(c), isNull(c).not())
	case c.wholePeriods:
		return comparison(c, pick(g, "<", ">="), c.startOfPeriod(g.likelyValue(c)))
	case c.typ.name == "string" && g.oneIn(4):
		part := pick(g, "a", "1", "é", "v2")
		return pick(g,
			predicate(c, "like ?", []value{part + "%"}, func(v value) bool { return strings.HasPrefix(v.(string), part) }),
			predicate(c, "like ?", []value{"%" + part + "%"}, func(v value) bool { return strings.Contains(v.(string), part) }))
	case g.oneIn(4):
		return oneOf(c, g.likelyValue(c), g.likelyValue(c), g.likelyValue(c))
	default:
		return comparison(c, pick(g, "=", "=", "<>", "<", "<=", ">", ">="), g.likelyValue(c))
	}
}

// keyCondition returns a condition that fixes the whole key, to one of a few.
func (g *generator) keyCondition(l *layout) condition {
	key, columns := g.randomKey(l), l.keyColumns()
	fixed := oneOf(columns[0], key[columns[0].id], g.likelyValue(columns[0]))
	for _, c := range columns[1:] {
		fixed = fixed.and(comparison(c, "=", key[c.id]))
	}
	if g.oneIn(2) {
		return fixed.or(g.keyCondition(l))
	}
	return fixed
}

func (g *generator) randomFilter(l *layout) condition {
	switch {
	case g.oneIn(3):
		return condition{}
	case l.keyed() && g.oneIn(6):
		return g.keyCondition(l)
	case l.keyed() && g.oneIn(10):
		return g.keyCondition(l).and(g.randomCondition(l.readable(), 0))
	default:
		return g.randomCondition(l.readable(), pick(g, 0, 0, 0, 1, 1, 2))
	}
}
