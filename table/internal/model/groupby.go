package model

import (
	"fmt"
	"math"
	"math/big"
	"slices"
)

// viewQuery is a view's query. It knows its columns by id, and its own by their place.
type viewQuery struct {
	keys       []column
	aggregates []aggregate
	where      condition
}

type aggregate struct {
	function string
	of       column // zero for count(*)
}

// maxSumDigits is the most digits of a decimal whose sum is sure to fit.
const maxSumDigits = 30

func (g *generator) randomViewQuery(l *layout) (q viewQuery, ok bool) {
	candidates := l.where(func(c column) bool { return keyType(c.typ) })
	if len(candidates) == 0 {
		return q, false
	}
	q.keys = some(g, candidates)
	q.keys = q.keys[:min(len(q.keys), pick(g, 1, 1, 2, 3))]
	for range 1 + g.IntN(5) {
		c := pick(g, l.columns...)
		functions := []string{"count"}
		if c.typ.name != "json" {
			functions = append(functions, "min", "max")
		}
		if c.typ.isFloat() || slices.Contains([]string{"int32", "int64", "decimal"}, c.typ.name) {
			functions = append(functions, "avg")
			if c.typ.precision <= maxSumDigits {
				functions = append(functions, "sum", "sum")
			}
		}
		a := aggregate{pick(g, functions...), c}
		q.aggregates = append(q.aggregates, pick(g, a, a, a, a, aggregate{function: "count"}))
	}
	if g.oneIn(2) {
		q.where = g.randomFilter(l)
	}
	return q, true
}

func (q viewQuery) selectList() (list string) {
	for i, a := range q.aggregates {
		argument := a.of.name
		if a.of.id == 0 {
			argument = "*"
		}
		list += fmt.Sprintf(", %s(%s) as a%d", a.function, argument, i)
	}
	return list[2:]
}

// fits reports whether a layout has all the columns that the query reads.
func (q viewQuery) fits(l *layout) bool {
	needed := row{}
	for _, c := range slices.Concat(q.keys, q.where.columns) {
		needed[c.id] = nil
	}
	for _, a := range q.aggregates {
		needed[a.of.id] = nil
	}
	delete(needed, 0)
	return l.hasColumnsOf(needed)
}

// mayOverflow reports whether a layout lets a sum pass 38 digits.
func (q viewQuery) mayOverflow(l *layout) bool {
	return slices.ContainsFunc(q.aggregates, func(a aggregate) bool {
		c, _ := l.byID(a.of.id)
		return a.function == "sum" && c.typ.precision > maxSumDigits
	})
}

// columns returns the view's columns when its source has a layout.
func (q viewQuery) columns(l *layout) (columns []column) {
	for _, key := range q.keys {
		c, _ := l.byID(key.id)
		columns = append(columns, column{id: len(columns), name: key.name, typ: c.typ})
	}
	for i, a := range q.aggregates {
		c, _ := l.byID(a.of.id)
		switch {
		case a.function == "count":
			c.typ = valueType{name: "int64"}
		case a.function == "avg", a.function == "sum" && c.typ.isFloat():
			c.typ = valueType{name: "float64"}
		case a.function == "sum":
			c.typ = valueType{"decimal", 38, c.typ.scale}
		}
		columns = append(columns, column{id: len(columns), name: fmt.Sprint("a", i), typ: c.typ})
	}
	return columns
}

// result computes the query from nothing.
func (q viewQuery) result(source content) (result content) {
	byKey := map[string][]row{}
	for _, r := range source.rows(q.where) {
		byKey[r.text(q.keys)] = append(byKey[r.text(q.keys)], r)
	}
	for _, rows := range byKey {
		out := row{}
		for _, key := range q.keys {
			out[len(out)] = rows[0][key.id]
		}
		for _, a := range q.aggregates {
			out[len(out)] = a.over(rows)
		}
		result.appended = append(result.appended, out)
	}
	return result
}

func (a aggregate) over(rows []row) value {
	var values []value
	for _, r := range rows {
		if v := r[a.of.id]; v == 0.0 { // the two zeros are equal
			values = append(values, 0.0)
		} else if v != nil || a.of.id == 0 {
			values = append(values, v)
		}
	}
	switch {
	case a.function == "count":
		return int64(len(values))
	case values == nil:
		return nil
	case a.function == "min":
		return slices.MinFunc(values, compare)
	case a.function == "max":
		return slices.MaxFunc(values, compare)
	}
	total, notFinite := exactSum(values)
	switch {
	case notFinite != 0:
		return notFinite
	case a.function == "avg":
		total.Quo(total, new(big.Rat).SetInt(powerOfTen(a.of.typ.scale))).Quo(total, big.NewRat(int64(len(values)), 1))
	case !a.of.typ.isFloat():
		return total.Num()
	}
	nearest, _ := total.Float64()
	return nearest
}

// exactSum returns the sum of the finite values, and that of the others.
func exactSum(values []value) (total *big.Rat, notFinite float64) {
	total = new(big.Rat)
	for _, v := range values {
		switch v := v.(type) {
		case int64:
			total.Add(total, big.NewRat(v, 1))
		case *big.Int:
			total.Add(total, new(big.Rat).SetInt(v))
		case float64:
			if math.IsNaN(v) || math.IsInf(v, 0) {
				notFinite += v
			} else {
				total.Add(total, new(big.Rat).SetFloat64(v))
			}
		}
	}
	return total, notFinite
}
