package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/views"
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
	candidates := slices.DeleteFunc(l.readable(), func(c column) bool { return !keyType(c.typ) })
	if len(candidates) == 0 {
		return q, false
	}
	q.keys = some(g, candidates)
	q.keys = q.keys[:min(len(q.keys), pick(g, 1, 1, 2, 3))]
	for i, key := range q.keys {
		q.keys[i].period = pick(g, "", g.randomPeriod(key.typ))
	}
	for range 1 + g.IntN(5) {
		c := pick(g, l.readable()...)
		functions := []string{"count"}
		if comparableType(c.typ) {
			functions = append(functions, "min", "max")
		}
		if c.typ.isNumber() {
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

// fits reports whether a layout has all the columns that the query reads, in types that it takes.
func (q viewQuery) fits(l *layout) bool {
	dropped := func(c column) bool { return c.id != 0 && !slices.ContainsFunc(l.readable(), c.is) }
	typeOf := func(c column) valueType {
		c, _ = l.byID(c.id)
		return c.typ
	}
	return !slices.ContainsFunc(slices.Concat(q.keys, q.where.columns), dropped) &&
		!slices.ContainsFunc(q.keys, func(c column) bool { return !keyType(typeOf(c)) || !typeOf(c).takes(c.period) }) &&
		!slices.ContainsFunc(q.aggregates, func(a aggregate) bool {
			return dropped(a.of) || (a.function == "sum" || a.function == "avg") && !typeOf(a.of).isNumber()
		})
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
		columns = append(columns, column{id: len(columns), name: strings.TrimSuffix(key.name+"_"+key.period, "_"), typ: c.typ})
	}
	for i, a := range q.aggregates {
		c, _ := l.byID(a.of.id)
		switch {
		case a.function == "count":
			c.typ = valueType{name: "int64"}
		case a.function == "avg", a.function == "sum" && c.typ.isFloat():
			c.typ = valueType{name: "float64"}
		case a.function == "sum":
			c.typ = valueType{name: "decimal", precision: 38, scale: c.typ.scale}
		}
		columns = append(columns, column{id: len(columns), name: fmt.Sprint("a", i), typ: c.typ})
	}
	return columns
}

// result computes the query from nothing.
func (q viewQuery) result(source version) (result content) {
	byKey, keys := map[string][]row{}, q.columns(source.layout)[:len(q.keys)]
	for _, r := range source.rows(q.where) {
		text := q.keyOf(source.layout, r).text(keys)
		byKey[text] = append(byKey[text], r)
	}
	for _, rows := range byKey {
		out := q.keyOf(source.layout, rows[0])
		for _, a := range q.aggregates {
			if a.of.id != 0 {
				a.of, _ = source.layout.byID(a.of.id)
			}
			out[len(out)] = a.over(rows)
		}
		result.appended = append(result.appended, out)
	}
	return result
}

// keyOf returns the first columns of the view's row that a row of its source counts for.
func (q viewQuery) keyOf(l *layout, r row) row {
	out := row{}
	for i, key := range q.keys {
		now, _ := l.byID(key.id)
		key.typ = now.typ
		out[i] = key.startOfPeriod(r.at(key.id))
	}
	return out
}

func (a aggregate) over(rows []row) value {
	var values []value
	for _, r := range rows {
		if v := r.at(a.of.id); v == 0.0 { // the two zeros are equal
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

// Views are made and refreshed through their engine, since package view is a layer above this one.

func (d *Driver) manageView(ctx context.Context) error {
	name := pick(&d.generator, "v", "w")
	d.afterFault = func(ctx context.Context) error { return d.dropView(ctx, name) }
	if _, exists := d.views[name]; exists {
		if d.oneIn(3) {
			return d.dropView(ctx, name)
		}
		return nil
	}
	q, ok := d.randomViewQuery(d.model.head().layout)
	if !ok {
		return nil
	}
	spec := views.Spec{From: d.model.name, Select: q.selectList(), Where: q.where.text, Params: q.where.params}
	for _, key := range q.keys {
		spec.GroupBy = append(spec.GroupBy, key.term())
	}
	if d.oneIn(2) {
		spec.Settings = map[string]string{"bucket-size": "16KiB", "retain": "0s"}
	}
	d.logf("create view %s: %+v", name, spec)
	if err := views.Create(ctx, (*handle.Lake)(d.Lake()).Engine(), name, spec); err != nil {
		return err
	}
	d.views[name] = q
	return nil
}

func (d *Driver) dropView(ctx context.Context, name string) error {
	d.logf("drop view %s", name)
	delete(d.views, name)
	if err := d.Lake().Drop(ctx, name); !errors.Is(err, table.ErrNotFound) {
		return err
	}
	return nil
}

// extremeColumns returns the columns of which a view keeps a min or a max.
func (d *Driver) extremeColumns() []column {
	return d.model.head().layout.where(func(c column) bool {
		return slices.ContainsFunc(slices.Concat(d.views["v"].aggregates, d.views["w"].aggregates), func(a aggregate) bool {
			return a.of.is(c) && (a.function == "min" || a.function == "max")
		})
	})
}

// checkViews refreshes some of the views, and compares each with its query at the commit that it says it has.
func (d *Driver) checkViews(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(d.views)) {
		view, err := d.Lake().Table(ctx, name)
		fresh := !d.oneIn(4)
		d.logf("check view %s, after a refresh %v", name, fresh)
		if err == nil && fresh {
			h := (*handle.Table)(view)
			_, err = views.Refresh(ctx, h.Engine(), h.ID())
		}
		if err == nil && d.oneIn(8) {
			d.logf("  and a compaction")
			err = view.Compact(ctx, table.CompactOptions{})
		}
		if err == nil {
			err = d.checkView(ctx, view, d.views[name], fresh)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) checkView(ctx context.Context, view *table.Table, q viewQuery, fresh bool) error {
	s, err := view.Snapshot(ctx, table.At{})
	if err != nil {
		return err
	}
	defer s.Close()
	files := (*handle.Snapshot)(s).Pin().Snapshot
	position := files.Table.View.Position
	if position < 0 || position > d.model.newest() || fresh && position != d.model.newest() {
		return wrongf("the view is at commit %d of %d", position, d.model.newest())
	}
	source := d.model.versions[position]
	columns := q.columns(source.layout)
	for i := 0; !fresh && i < len(columns); i++ { // a refresh under way may have widened them already
		columns[i].typ = valueType{name: files.Schema().Columns[i].Type.String()}
	}
	want := version{content: q.result(source)}.texts(condition{}, columns)
	return query{columns: columns, want: want}.check(s.Scan(ctx, table.Query{}))
}
