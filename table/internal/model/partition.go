package model

import (
	"slices"
	"time"
)

// Partitioning is a way to partition a run's table that the model knows nothing of, so it must change no answer. It comes on top
// of the partitions that the history itself may have, and names in its overwrites.
type Partitioning string

// The partitionings.
const (
	Plain      Partitioning = "plain"
	ByColumn   Partitioning = "column" // of the key, if there is one
	ByPeriod   Partitioning = "period" // likewise
	OutsideKey Partitioning = "outside"
)

// Partitionings lists them all.
var Partitionings = []Partitioning{Plain, ByColumn, ByPeriod, OutsideKey}

func (t valueType) isTime() bool {
	return t.name == "date" || t.name == "timestamp" || t.name == "timestamptz"
}

// takes reports whether the type has a period, or "" for none.
func (t valueType) takes(period string) bool {
	return period == "" || t.isTime() && (t.name != "date" || period != "hour")
}

// randomPeriod returns one that a type takes, or "" if it is no time.
func (g *generator) randomPeriod(t valueType) string {
	for t.isTime() {
		if period := pick(g, "hour", "day", "month", "year"); t.takes(period) {
			return period
		}
	}
	return ""
}

// choosePartitionings gives each Partitioning its columns, where a new table has any that fit.
func (g *generator) choosePartitionings(l *layout) {
	own := false
	for i := range l.columns {
		c := &l.columns[i]
		own = own || c.partition
		if c.partition && c.typ.isTime() && !g.oneIn(3) {
			c.partition, c.period = false, g.randomPeriod(c.typ)
		}
	}
	choose := func(p Partitioning, fits func(column) bool) *column {
		for _, i := range g.Perm(len(l.columns)) {
			if c := &l.columns[i]; !c.partitions() && !c.typ.isNested() && fits(*c) {
				c.under = p
				return c
			}
		}
		return new(column)
	}
	c := choose(ByPeriod, func(c column) bool { return c.key == l.keyed() && c.typ.isTime() })
	c.period = g.randomPeriod(c.typ)
	if len(l.key) != 1 || g.keys <= 12 { // the column has few values, which would leave few keys
		choose(ByColumn, func(c column) bool { return c.key == l.keyed() })
	}
	for i := 0; l.keyed() && !own && i < pick(g, 1, 1, 2); i++ {
		if c := choose(OutsideKey, func(c column) bool { return !c.key }); !g.oneIn(4) {
			c.period = g.randomPeriod(c.typ)
		}
	}
}

// partitions reports whether the column partitions the table under any Partitioning.
func (c column) partitions() bool { return c.partition || c.period != "" || c.under != "" }

// routes is partitions for a column that changes are routed by.
func (c column) routes() bool { return c.partitions() && c.under != OutsideKey }

// partitionBy returns what a table of the layout is partitioned by.
func (l *layout) partitionBy(p Partitioning) (terms []string) {
	for _, c := range l.columns {
		if c.partitions() && (c.under == "" || c.under == p) {
			terms = append(terms, c.term())
		}
	}
	return terms
}

// term spells the column, or its period.
func (c column) term() string {
	if c.period == "" {
		return c.name
	}
	return c.period + "(" + c.name + ")"
}

// overwritable returns the columns that an overwrite may name.
func (l *layout) overwritable() []column {
	columns := l.where(func(c column) bool { return c.partitions() && c.under == "" })
	for i := range columns {
		columns[i].wholePeriods = columns[i].period != ""
	}
	return columns
}

// showsPartitioning reports whether a delete by the condition is an overwrite under ByColumn alone, as semantics allow.
func (c condition) showsPartitioning() bool {
	return !c.onlyOfPartitions() && !slices.ContainsFunc(c.columns, func(c column) bool { return !c.partition && c.under != ByColumn })
}

// startOfPeriod returns the start of the column's period that holds a value, or the value if it has no period.
func (c column) startOfPeriod(v value) value {
	if v == nil || c.period == "" {
		return v
	}
	at := c.typ.goValue(v).(time.Time)
	parts := []int{at.Year(), int(at.Month()), at.Day(), at.Hour()}
	kept := 1 + slices.Index([]string{"year", "month", "day", "hour"}, c.period)
	copy(parts[kept:], []int{0, 1, 1, 0}[kept:])
	return c.typ.count(time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], 0, 0, 0, time.UTC))
}

// count returns the value of a date or a timestamp.
func (t valueType) count(at time.Time) int64 {
	if t.name == "date" {
		return at.Unix() / (24 * 60 * 60)
	}
	return at.UnixMicro()
}

// nearBoundary returns the nth of some times that lie to either side of where periods meet, and on it.
func (t valueType) nearBoundary(n int) value {
	boundary := t.count([]time.Time{time.Unix(0, 0), time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)}[n%2])
	distance := int64(n/4) * 37_000_001
	if t.name == "date" {
		distance = int64(n / 4 % 8)
	}
	if n/2%2 == 1 {
		return boundary - 1 - distance
	}
	return boundary + distance
}
