package model

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
)

// generator makes random choices that collide often: few keys, few partitions, and ordering values that tie.
type generator struct {
	*rand.Rand
	keys  int // how many different keys there are to write
	clock int // the middle of the ordering values, which rises so that tombstones do not stop all writes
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
			"string", "string", "binary", "date", "timestamp", "timestamptz", "json")}
		if t.name == "decimal" {
			t.precision, t.scale = pick(g, 7, 9, 10, 18, 19, 38), g.IntN(4)
		}
		if allowed(t) {
			return t
		}
	}
}

// nth returns the nth value of a type. The first few are its extremes and oddities.
func (t valueType) nth(n int) value {
	scattered := int64(n) * 7919 % 1_000_003
	switch t.name {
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
	case "json":
		return nthOr(n, fmt.Sprintf(`{"n":[%d]}`, n), "[null]", `""`, "{}", "1.50")
	default:
		return nthOr(n, (scattered-500_000)*1_000_000_007, 0, -1, 1709287200500000, -62135596800000000, 253402300799999999)
	}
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
	default:
		return int64(n - 6)
	}
}

const partitionValues = 3

// keyPart returns a column's share of the nth key. Most keys are the same after the column is widened.
func keyPart(c column, n int) value {
	switch {
	case c.partition:
		return c.born.nth(n / c.id % partitionValues)
	case n%7 == 6:
		return c.typ.nth(n / (1 + c.id%2))
	default:
		return c.born.nth(n / (1 + c.id%2))
	}
}

func nthKey(l *layout, n int) row {
	key := row{}
	for _, c := range l.columns {
		if c.key {
			key[c.id] = keyPart(c, n)
		}
	}
	return key
}

// keyNumber favours a few hot keys.
func (g *generator) keyNumber() int { return g.IntN(min(g.keys, pick(g, 8, g.keys, g.keys))) }

func (g *generator) randomKey(l *layout) row { return nthKey(l, g.keyNumber()) }

// likelyValue returns a value, never NULL, of the kind that the column is given.
func (g *generator) likelyValue(c column) value {
	switch {
	case c.key || c.partition:
		return keyPart(c, g.keyNumber())
	case c.orders:
		return c.typ.ordinal(g.clock + g.IntN(6))
	}
	v := c.typ.nth(g.IntN(pick(g, 10, 10, 100_000)))
	if v == 0.0 && c.aggregate != "" { // which zero is the lesser, or the sum of none, is left open
		return 0.0
	}
	return v
}
