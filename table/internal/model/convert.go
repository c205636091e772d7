package model

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarnlake/tarn/table"
)

// conversion is one change of a column's type.
type conversion struct {
	id       int
	from, to valueType
}

// misfit stands for a value that a conversion would lose.
type misfit struct{}

const microsPerDay = 24 * 60 * 60 * 1_000_000

// convertsTo lists the conversions that the model knows. None is a widening.
var convertsTo = map[string][]string{
	"bool": {"int32", "string"}, "int32": {"string", "float64", "decimal"}, "int64": {"string", "float64", "decimal", "int32"},
	"float32": {"int64"}, "float64": {"float32", "int64"}, "decimal": {"string", "int64", "decimal"}, "string": {"binary", "int64", "uuid"},
	"binary": {"string"}, "json": {"string"}, "uuid": {"string"}, "time": {"string"},
	"date": {"timestamp"}, "timestamp": {"date", "timestamptz"}, "timestamptz": {"timestamp"},
}

// spell returns a value that is neither NULL nor nested as text.
func (t valueType) spell(v value) string {
	switch t.name {
	case "decimal":
		return t.goValue(v).(*big.Rat).FloatString(t.scale)
	case "binary":
		return base64.StdEncoding.EncodeToString([]byte(v.(string)))
	case "date":
		return t.goValue(v).(time.Time).Format(time.DateOnly)
	case "timestamp", "timestamptz":
		return t.goValue(v).(time.Time).Format(time.RFC3339Nano)
	case "time":
		return time.UnixMicro(v.(int64)).UTC().Format("15:04:05.999999")
	default:
		return fmt.Sprint(v)
	}
}

func (c conversion) apply(v value) value {
	fits := func(v value, ok bool) value {
		if ok {
			return v
		}
		return misfit{}
	}
	switch from, to := c.from.name, c.to.name; {
	case v == nil || v == misfit{}:
		return v
	case from == "string" && to == "int64":
		n, err := strconv.ParseInt(v.(string), 10, 64)
		return fits(n, err == nil)
	case from == "string" && to == "uuid":
		return fits(v, len(v.(string)) == 36 && strings.Count(v.(string), "-") == 4)
	case from == "binary":
		return fits(v, utf8.ValidString(v.(string)))
	case to == "string":
		return c.from.spell(v)
	case from == "bool":
		return map[bool]int64{true: 1}[v.(bool)]
	case from == "date":
		return v.(int64) * microsPerDay
	case to == "date":
		return fits(v.(int64)/microsPerDay, v.(int64)%microsPerDay == 0)
	case to == "binary", to == "timestamp", to == "timestamptz":
		return v
	case to == "float32":
		return fits(v, float64(float32(v.(float64))) == v || math.IsNaN(v.(float64)))
	}
	exact, notFinite := exactSum([]value{v})
	exact.Mul(exact, new(big.Rat).SetFrac(powerOfTen(c.to.scale), powerOfTen(c.from.scale)))
	switch n := exact.Num(); {
	case notFinite != 0 || !exact.IsInt():
		return misfit{}
	case c.to.name == "float64":
		return fits(exact.Float64())
	case c.to.name == "decimal":
		return fits(n, n.CmpAbs(powerOfTen(c.to.precision)) < 0)
	default:
		return fits(n.Int64(), n.IsInt64() && (c.to.name == "int64" || n.Int64() == int64(int32(n.Int64()))))
	}
}

// converted returns a row after some conversions.
func (r row) converted(steps []conversion) row {
	if len(steps) > 0 {
		r = maps.Clone(r)
	}
	for _, step := range steps {
		if v, ok := r[step.id]; ok {
			r[step.id] = step.apply(v)
		}
	}
	return r
}

func (r row) hasMisfit(columns []column) bool {
	return slices.ContainsFunc(columns, func(c column) bool { return r[c.id] == misfit{} })
}

// takes reports whether a writer may give the values of a row that was converted.
func (l *layout) takes(r row) bool {
	return !r.hasMisfit(l.columns) && !slices.ContainsFunc(l.columns, func(c column) bool {
		term, ok := r[c.id].(*big.Int)
		return ok && term.CmpAbs(powerOfTen(c.termType().precision)) >= 0
	})
}

// after returns the conversions that l has beyond those of an earlier layout.
func (l *layout) after(earlier *layout) []conversion { return l.conversions[len(earlier.conversions):] }

// under returns a commit's content as a later layout has it, and whether some columns of it all fit that.
func (v version) under(l *layout, columns []column) (_ content, fits bool) {
	steps := l.after(v.layout)
	if len(steps) == 0 {
		return v.withDefaults(l), true
	}
	next, fits := content{entries: map[string]entry{}}, true
	for _, r := range v.appended {
		next.appended = append(next.appended, r.converted(steps))
		fits = fits && !r.converted(steps).hasMisfit(columns)
	}
	for key, e := range v.entries {
		e.row, e.groups = e.row.converted(steps), slices.Clone(e.groups)
		for g, state := range e.groups {
			ordering := row{l.ordering(g): state.ordering}.converted(steps)
			e.groups[g] = groupState{state.live, state.values.converted(steps), ordering[l.ordering(g)]}
			fits = fits && !ordering.hasMisfit(columns)
		}
		next.entries[key], fits = e, fits && !e.row.hasMisfit(columns)
	}
	return next.withDefaults(l), fits
}

// changesUnder returns some changes as a later layout has them, and whether they all fit that.
func changesUnder(l *layout, changes []change) (next []change, fits bool) {
	fits = true
	for _, c := range changes {
		if steps := l.after(c.layout); len(steps) > 0 {
			c.carried, c.layout = c.carried.converted(steps), c.layout.clone()
			c.layout.conversions = l.conversions
			fits = fits && !c.carried.hasMisfit(l.columns)
		}
		next = append(next, c)
	}
	return next, fits
}

// randomConversion returns a layout in which a column has another type, or nil if the one it drew does not apply.
func (d *Driver) randomConversion() (_ *layout, converted column) {
	l := d.model.head().layout.clone()
	c := &l.columns[d.IntN(len(l.columns))]
	if c.key || c.typ.isNested() {
		return nil, *c
	}
	step := conversion{c.id, c.typ, valueType{name: pick(&d.generator, convertsTo[c.typ.name]...)}}
	if step.to.name == "decimal" {
		step.to.precision, step.to.scale = pick(&d.generator, 12, 25, 38), (c.typ.scale+pick(&d.generator, 1, 3))%4
	}
	if c.aggregate == "sum" && step.to.name == "decimal" {
		step.to.precision = 38
	}
	// A writer folds its own changes where it can, so it is left open under which type those compare and add up.
	writing := len(d.writers)+len(d.transactions) > 0
	underWay := writing || slices.ContainsFunc(slices.Collect(maps.Values(d.model.streams)), func(s stream) bool { return len(s.prepared) > 0 })
	switch {
	case (c.orders || c.aggregate != "") && underWay, c.routes() && writing, !step.to.takes(c.period),
		slices.ContainsFunc(d.writers, func(w *writer) bool { return w.evolvedFrom != nil }),
		c.orders && !orderingType(step.to), c.aggregate == "sum" && !slices.Contains([]string{"int64", "float64", "decimal"}, step.to.name):
		return nil, *c
	}
	c.typ, c.firstType, c.initial, l.conversions = step.to, step.to, step.apply(c.initial), append(slices.Clip(l.conversions), step)
	for _, q := range d.views {
		if slices.ContainsFunc(q.where.columns, c.is) || q.mayOverflow(l) {
			return nil, *c
		}
	}
	return l, *c
}

// convert converts a column, sometimes in a transaction that also writes before and after that.
func (d *Driver) convert(ctx context.Context) error {
	l, c := d.randomConversion()
	if l == nil {
		return nil
	}
	head, next := d.model.head(), d.model.clone()
	var before, after []input
	inTransaction := d.oneIn(3) && !d.model.claimed("", l.allGroups())
	if inTransaction {
		before, after = d.randomInputs(head.layout, nil, condition{}, 300), d.randomInputs(l, nil, condition{}, 300)
	}
	d.logf("convert %s to %s; in a transaction %v, after %s\n    and before %s", c.name, c.typ, inTransaction, describe(head.layout, before), describe(l, after))
	earlier, err1 := changesOf(head.layout, nil, before)
	later, err2 := changesOf(l, nil, after)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	head.content = head.with(earlier).withDefaults(head.layout)
	state, fits := head.under(l, l.columns)
	var want outcome
	want.fails(!fits || c.initial == misfit{}, table.ErrInvalid)
	for _, q := range d.views {
		want.fails(!q.fits(l), table.ErrInvalid)
	}
	if fits {
		state = state.with(later).withDefaults(l)
	}
	next.versions = append(next.versions, version{layout: l, content: state, changes: slices.Concat(earlier, later)})
	next.convertStreams(l, &want)
	if c.routes() {
		d.repartitioned = next.newest()
	}
	c.initial = nil
	return d.attempt(next, want, func() error {
		if !inTransaction {
			commit, err := d.table.Alter(ctx, table.ConvertColumn(c.field()))
			return next.checkCommit(table.Commit{Number: commit}, err)
		}
		return d.convertInTransaction(ctx, c, head.layout, l, before, after)
	})
}

func (d *Driver) convertInTransaction(ctx context.Context, c column, was, l *layout, before, after []input) error {
	tx, err := d.Lake().Begin(ctx, table.TxOptions{})
	if err != nil {
		return err
	}
	defer tx.Close()
	t, err := tx.Table(ctx, d.model.name)
	write := func(l *layout, inputs []input) {
		if err == nil && len(inputs) > 0 {
			batch := d.batchOf(l, inputs)
			defer batch.Release()
			_, err = t.Write(ctx, batch)
		}
	}
	if write(was, before); err == nil {
		_, err = t.Alter(ctx, table.ConvertColumn(c.field()))
	}
	if write(l, after); err == nil {
		_, err = tx.Commit(ctx)
	}
	return err
}

// convertStreams converts the prepared epochs, and the inputs of the committed ones. A value that does not fit need not
// stand in the way, since a later change of its epoch may hide it.
func (h *history) convertStreams(l *layout, want *outcome) {
	for _, s := range h.streams {
		for _, epochs := range []map[int64]epoch{s.committed, s.prepared} {
			for number, e := range epochs {
				e.inputs = slices.Clone(e.inputs)
				for i, in := range e.inputs {
					e.inputs[i].carried = in.carried.converted(l.conversions[len(l.conversions)-1:])
				}
				epochs[number] = e
			}
		}
		for number, e := range s.prepared {
			var fits bool
			e.changes, fits = changesUnder(l, e.changes)
			s.prepared[number] = e
			want.mayFail(!fits, table.ErrInvalid)
		}
	}
}
