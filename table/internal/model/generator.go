package model

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// generator makes random choices that collide often: few keys, few partitions, and ordering values that tie.
type generator struct {
	*rand.Rand
	keys  int // how many different keys there are to write
	clock int // the middle of the ordering values, which rises so that tombstones do not stop all writes
	// burst is the most changes that a commit makes to a hot key. It is 0 in a run that has no hot keys.
	burst  int
	fields int // how many fields it has made
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// some returns at least one of the items, in random order.
func some[T any](g *generator, items []T) []T {
	var chosen []T
	for _, i := range g.Perm(len(items))[:1+g.IntN(len(items))] {
		chosen = append(chosen, items[i])
	}
	return chosen
}

func (g *generator) randomType(allowed func(valueType) bool) valueType {
	for {
		t := valueType{name: pick(g, "bool", "int32", "int32", "int64", "int64", "float32", "float64", "decimal",
			"string", "string", "binary", "date", "timestamp", "timestamptz", "json", "uuid", "time")}
		if t.name == "decimal" {
			t.precision, t.scale = pick(g, 7, 9, 10, 18, 19, 38), g.IntN(4)
		}
		if g.oneIn(6) && allowed(t.withFields()) {
			t = g.randomNested(1 + g.IntN(3))
		}
		if allowed(t) {
			return t
		}
	}
}

// oddities is how many of a type's first values may be extreme or odd.
const oddities = 10

// nth returns the nth value of a type.
func (t valueType) nth(n int) value {
	scattered := int64(n) * 7919 % 1_000_003
	switch t.name {
	case "list", "struct", "map":
		return t.nthNested(n)
	case "bool":
		return n%2 == 0
	case "int32":
		return nthOr(n, scattered-500_000, 0, math.MinInt32, -1, math.MaxInt32, 1)
	case "int64":
		return nthOr(n, (scattered-500_000)<<(n%3*20), 0, math.MinInt64, -1, math.MaxInt64, 1)
	case "float32":
		return float64(float32(nthOr(n, float64(scattered)/10-5e4, 0, math.NaN(), -1.5, math.Inf(1), 0.1, math.Inf(-1), math.Copysign(0, -1))))
	case "float64":
		return nthOr(n, float64(scattered)/10-5e4, 0, math.NaN(), -1.5, math.Inf(1), 1e17, math.SmallestNonzeroFloat64, math.Copysign(0, -1))
	case "decimal":
		most := new(big.Int).Sub(powerOfTen(t.precision), big.NewInt(1))
		return nthOr(n, big.NewInt(scattered-500_000), new(big.Int), most, big.NewInt(-1), new(big.Int).Neg(most))
	case "string":
		shared := strings.Repeat("a long shared beginning ", n%5/4*6)
		return nthOr(n, fmt.Sprint(shared, "v", scattered), "", "a,b", "a", "é/..", "a\x00", "b,c", "\U0010ffff", strings.Repeat("\U0010ffff", 40))
	case "binary":
		return nthOr(n, fmt.Sprint("\xff\x00", scattered), "", "\x00", "\xff", "\x00\x01", "\x00\xff", strings.Repeat("\xff", 150))
	case "date":
		return nthOr(n, scattered-500_000, 0, -1, 19783, -719162, 2932896)
	case "time":
		return nthOr(n, scattered*86_399, 0, microsPerDay-1, 1, 1_000_000)
	case "uuid":
		return nthOr(n, uuidOf(uint64(n)*0x9e3779b97f4a7c15, uint64(scattered)), uuidOf(0, 0), uuidOf(math.MaxUint64, math.MaxUint64), uuidOf(1<<63, 0), uuidOf(0, 1<<63))
	case "json":
		return nthOr(n, fmt.Sprintf(`{"n":[%d]}`, n), "[null]", `""`, "{}", "1.50")
	default:
		return nthOr(n, (scattered-500_000)*1_000_000_007, 0, -1, 1709287200500000, -62135596800000000, 253402300799999999)
	}
}

func uuidOf(high, low uint64) string {
	return uuid.UUID(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, high), low)).String()
}

func nthOr[T any](n int, otherwise T, first ...T) T {
	if n < len(first) {
		return first[n]
	}
	return otherwise
}

// ordinal returns values that rise with n, from below zero.
func (t valueType) ordinal(n int) value {
	switch t.name {
	case "string":
		return strings.Repeat("9", n/3) + []string{"", "1", "1\x00"}[n%3]
	case "decimal":
		return big.NewInt(int64(n - 6))
	case "time":
		return int64(n)
	case "uuid":
		return uuidOf(1<<63-3+uint64(n/2), uint64(n%2)<<63)
	default:
		return int64(n - 6)
	}
}

const partitionValues = 3

// keyPart returns a column's share of the nth key. Most keys are the same after the column is widened.
func keyPart(c column, n int) value {
	switch {
	case c.routes() && c.period != "":
		return c.typ.nearBoundary(n)
	case c.routes():
		return c.firstType.nth(n / c.id % partitionValues)
	case n%7 == 6:
		return c.typ.nth(n / (1 + c.id%2))
	default:
		return c.firstType.nth(n / (1 + c.id%2))
	}
}

func nthKey(l *layout, n int) row {
	key := row{}
	for _, c := range l.keyColumns() {
		key[c.id] = keyPart(c, n)
	}
	return key
}

// keyNumber favours a few hot keys.
func (g *generator) keyNumber() int { return g.IntN(min(g.keys, pick(g, 8, g.keys, g.keys))) }

func (g *generator) randomKey(l *layout) row { return nthKey(l, g.keyNumber()) }

// likelyValue returns a value, never NULL, of the kind that the column is given.
func (g *generator) likelyValue(c column) value {
	switch {
	case c.key || c.routes():
		return keyPart(c, g.keyNumber())
	case c.orders:
		return c.typ.ordinal(g.clock + g.IntN(6))
	}
	v := c.termType().nth(g.IntN(pick(g, oddities, oddities, 100_000)))
	if v == 0.0 && c.aggregate != "" { // which zero is the lesser, or the sum of none, is left open
		return 0.0
	}
	return v
}

// termType is the type of the values that a column may be given, which for a sum of decimals are short enough to add up.
func (c column) termType() valueType {
	if c.aggregate == "sum" && c.typ.name == "decimal" {
		c.typ.precision = 28
	}
	return c.typ
}

// withRandomDefault returns a new column, which sometimes has a default.
func (g *generator) withRandomDefault(c column) column {
	if !c.key && !c.partition && !c.orders && !c.typ.isNested() && g.oneIn(3) {
		c.initial = g.likelyValue(c)
	}
	return c
}

// style is how a writer's rows look. Each style takes other paths through the engine.
type style struct {
	columns     []column // that its batches have, beside the key
	varyColumns bool     // rows carry different columns
	nulls       int      // one value in so many is NULL
	ops         []string
	distinct    bool // keys do not repeat
	hotKeys     int  // if not 0, nearly all rows are for so many keys
	drift       int  // by how much the ordering values rise from the first row to the last
}

func (g *generator) randomStyle(l *layout, bound []int) style {
	s := style{
		columns: l.where(func(c column) bool { return !c.key && (bound == nil || slices.Contains(bound, c.group)) }),
		nulls:   pick(g, 2, 8, 8, math.MaxInt), ops: []string{""}, distinct: g.oneIn(3),
	}
	if g.oneIn(3) {
		return s
	}
	s.varyColumns = g.oneIn(3)
	if g.oneIn(2) {
		s.columns = slices.DeleteFunc(s.columns, func(c column) bool { return !c.orders && g.oneIn(2) })
	}
	if l.keyed() && g.oneIn(2) {
		s.ops = pick(g, []string{"-D"}, []string{"", "+I", "+U", "-D"}, []string{"+I", "+U", "-D", "-U", "-U"})
	}
	return s
}

// hotStyle returns a style that gives one or two keys a long history, most of which matters to their rows.
func (g *generator) hotStyle(l *layout, bound []int) style {
	s := g.randomStyle(l, bound)
	s.distinct, s.hotKeys, s.drift = false, pick(g, 1, 1, 2), pick(g, 0, 12, -4)
	if !g.oneIn(4) {
		s.ops = append(make([]string, 100*len(s.ops)), s.ops...) // a delete is rare, since it hides all before it
	}
	return s
}

// randomInputs returns up to most inputs that the table takes, all in the given partitions.
func (g *generator) randomInputs(l *layout, bound []int, partitions condition, most int) (inputs []input) {
	if g.burst == 0 || !l.keyed() || !g.oneIn(5) {
		return g.inputsInStyle(l, bound, partitions, g.randomStyle(l, bound), min(g.commitSize(), most))
	}
	// With several styles in a row, a column or a group may have its value from far back in the key's history.
	styles := pick(g, 1, 2, 3)
	for range styles {
		inputs = append(inputs, g.inputsInStyle(l, bound, partitions, g.hotStyle(l, bound), min(g.IntN(g.burst), most)/styles)...)
	}
	return inputs
}

func (g *generator) inputsInStyle(l *layout, bound []int, partitions condition, s style, n int) (inputs []input) {
	first, clock := g.IntN(g.keys), g.clock
	for i := range n {
		g.clock = max(0, clock+s.drift*i/n)
		in := input{pick(g, s.ops...), g.randomKey(l)}
		if s.distinct {
			in.carried = nthKey(l, (first+2*i)%g.keys)
		} else if s.hotKeys > 0 && !g.oneIn(20) {
			in.carried = nthKey(l, 2*g.IntN(s.hotKeys))
		}
		if last := len(inputs) - 1; last >= 0 && inputs[last].op == "-U" && !g.oneIn(4) {
			in.op = pick(g, "+U", "+U", "+U", "+I", "-U")
			for _, id := range l.key {
				in.carried[id] = inputs[last].carried[id]
			}
		}
		g.fill(in.carried, s)
		if _, err := changesOf(l, bound, []input{in}); err == nil && partitions.keeps(in.carried) {
			inputs = append(inputs, in)
		}
	}
	return inputs
}

func (g *generator) fill(r row, s style) {
	nullGroup := -1
	if len(s.columns) > 0 && g.oneIn(s.nulls) {
		nullGroup = pick(g, s.columns...).group
	}
	for _, c := range s.columns {
		switch {
		case s.varyColumns && g.oneIn(3):
		case c.group == nullGroup || g.oneIn(s.nulls) && (!c.orders || g.oneIn(3)):
			r[c.id] = nil
		case s.hotKeys > 0 && c.aggregate != "":
			r[c.id] = c.typ.nth(oddities + g.IntN(100_000)) // one NaN or extreme would decide a long aggregate
		default:
			r[c.id] = g.likelyValue(c)
		}
	}
}

// badInput returns an input that the table is likely to refuse.
func (g *generator) badInput(l *layout, bound []int) input {
	in := input{pick(g, "", "-U", "-D"), g.randomKey(l)}
	g.fill(in.carried, g.randomStyle(l, bound))
	for _, c := range l.columns {
		if _, carried := in.carried[c.id]; carried && (c.orders || c.key && g.oneIn(3)) {
			in.carried[c.id] = nil
		}
	}
	return in
}

// commitSize is mostly small enough for the timeline, and in a table of many keys sometimes fills many pages.
func (g *generator) commitSize() int {
	if g.keys > 1000 && g.oneIn(3) {
		return g.keys/16 + g.IntN(g.keys/2)
	}
	return pick(g, 0, 1, 1, 2, 3, 5, 8, 20, min(g.keys, 300))
}

// describe shows inputs, or the first few of many.
func describe(l *layout, inputs []input) string {
	const most = 24
	var out strings.Builder
	fmt.Fprintf(&out, "%d rows", len(inputs))
	for _, in := range inputs[:min(len(inputs), most)] {
		ids := slices.Collect(maps.Keys(in.carried))
		fmt.Fprintf(&out, "\n        %2s %s", in.op, in.carried.text(l.where(func(c column) bool { return slices.Contains(ids, c.id) })))
	}
	return out.String()
}
