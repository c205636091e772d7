package model

import (
	"maps"
	"math/big"
	"slices"

	"github.com/tarnlake/tarn/table"
)

// input is a row of a batch: an op, and the columns that it carries.
type input struct {
	op      string
	carried row
}

// change is what an input means, which is fixed when it is written.
type change struct {
	layout  *layout // the writer's
	carried row
	delete  bool
	groups  []int // that an upsert touches, or that a delete is for
}

// changesOf interprets one commit's inputs, from a writer that is bound to some groups or to none.
func changesOf(l *layout, bound []int, inputs []input) ([]change, error) {
	var changes []change
	for i, in := range inputs {
		c := change{layout: l, carried: in.carried, delete: in.op == "-D" || in.op == "-U"}
		if slices.ContainsFunc(l.key, func(id int) bool { return in.carried[id] == nil }) ||
			c.delete && !l.keyed() || in.op == "-U" && l.aggregates() {
			return nil, table.ErrInvalid
		}
		if in.op == "-U" && i+1 < len(inputs) && inputs[i+1].op == "+U" && l.keyOf(in.carried) == l.keyOf(inputs[i+1].carried) {
			continue
		}
		if c.delete {
			c.groups = bound
			if bound == nil {
				c.groups = l.allGroups()
			}
		} else {
			c.groups = touched(l, bound, in.carried)
			for _, g := range c.groups {
				if id := l.ordering(g); id != 0 && in.carried[id] == nil {
					return nil, table.ErrInvalid
				}
			}
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func touched(l *layout, bound []int, carried row) []int {
	var groups []int
	for _, c := range l.columns {
		v, carries := carried[c.id]
		if carries && !c.key && (v != nil || l.ordering(c.group) == 0) && !slices.Contains(groups, c.group) {
			groups = append(groups, c.group)
		}
	}
	switch {
	case groups != nil:
		return groups
	case bound != nil:
		return bound
	default:
		return []int{0}
	}
}

// writes reports whether an upsert carries a column, and touches its group.
func (c change) writes(id int) bool {
	_, carries := c.carried[id]
	column, _ := c.layout.byID(id)
	return carries && !column.key && slices.Contains(c.groups, column.group)
}

// groupState is what one group holds for one key.
type groupState struct {
	live     bool
	values   row
	ordering value
}

// entry is all that a table holds for one key. Like every part of the model, it is replaced and never changed.
type entry struct {
	key    row
	groups []groupState
	row    row // what a reader sees; nil if no group is live
}

func (e entry) isStale(c change, group int) bool {
	offered, current := c.carried[c.layout.ordering(group)], e.groups[group].ordering
	return offered != nil && current != nil && compare(offered, current) < 0
}

// apply returns the entry after a change. The zero entry is that of a key never seen.
func (e entry) apply(c change) entry {
	if e.key == nil {
		e = entry{key: row{}, groups: make([]groupState, mostGroups)}
		for _, id := range c.layout.key {
			e.key[id] = c.carried[id]
		}
	}
	if c.delete && slices.ContainsFunc(c.groups, func(g int) bool { return e.isStale(c, g) }) {
		return e
	}
	next := entry{key: e.key, groups: slices.Clone(e.groups)}
	for _, g := range c.groups {
		if e.isStale(c, g) {
			continue
		}
		state := groupState{live: !c.delete, values: row{}, ordering: c.carried[c.layout.ordering(g)]}
		if state.live {
			maps.Copy(state.values, e.groups[g].values)
			for _, column := range c.layout.columns {
				if column.group == g && c.writes(column.id) {
					state.values[column.id] = combine(column.aggregate, state.values[column.id], c.carried[column.id])
				}
			}
		}
		next.groups[g] = state
	}
	for _, state := range next.groups {
		if state.live && next.row == nil {
			next.row = maps.Clone(e.key)
		}
		maps.Copy(next.row, state.values)
	}
	return next
}

func combine(aggregate string, current, offered value) value {
	switch {
	case aggregate == "" || current == nil:
		return offered
	case offered == nil, aggregate == "first",
		aggregate == "min" && compare(current, offered) <= 0, aggregate == "max" && compare(current, offered) >= 0:
		return current
	case aggregate != "sum":
		return offered
	}
	if x, ok := current.(int64); ok {
		return x + offered.(int64)
	}
	if x, ok := current.(*big.Int); ok {
		return new(big.Int).Add(x, offered.(*big.Int))
	}
	return current.(float64) + offered.(float64)
}

// content is a table's state at one commit.
type content struct {
	entries  map[string]entry // of a table with a key
	appended []row            // of a table without
}

// without returns the content less all that it holds in some partitions.
func (t content) without(partitions condition) content {
	next := content{maps.Clone(t.entries), slices.DeleteFunc(slices.Clone(t.appended), partitions.keeps)}
	maps.DeleteFunc(next.entries, func(_ string, e entry) bool { return partitions.keeps(e.key) })
	return next
}

func (t content) with(changes []change) content {
	next := content{map[string]entry{}, slices.Clip(t.appended)}
	maps.Copy(next.entries, t.entries)
	for _, c := range changes {
		key := c.layout.keyOf(c.carried)
		if c.layout.keyed() {
			next.entries[key] = next.entries[key].apply(c)
		} else {
			next.appended = append(next.appended, c.carried)
		}
	}
	return next
}

// withDefaults returns the content with a layout's defaults wherever a live group has not been given the column.
func (t content) withDefaults(l *layout) content {
	columns := l.where(func(c column) bool { return c.initial != nil })
	if len(columns) == 0 {
		return t
	}
	filled := func(r row, live func(group int) bool) row {
		for _, c := range columns {
			if _, carried := r[c.id]; !carried && live(c.group) {
				r = maps.Clone(r)
				r[c.id] = c.initial
			}
		}
		return r
	}
	next := content{entries: maps.Clone(t.entries)}
	for _, r := range t.appended {
		next.appended = append(next.appended, filled(r, func(int) bool { return true }))
	}
	for key, e := range t.entries {
		e.row = filled(e.row, func(group int) bool { return e.groups[group].live })
		next.entries[key] = e
	}
	return next
}

// rows returns the rows for which a condition is TRUE.
func (t content) rows(where condition) []row {
	rows := slices.Clone(t.appended)
	for _, e := range t.entries {
		if e.row != nil {
			rows = append(rows, e.row)
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool { return !where.keeps(r) })
}
