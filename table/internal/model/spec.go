package model

import (
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/table"
)

func anyType(valueType) bool { return true }

func keyType(t valueType) bool { return !t.isFloat() && comparableType(t) }

func comparableType(t valueType) bool { return t.name != "json" && !t.isNested() }

func orderingType(t valueType) bool { return keyType(t) && t.name != "bool" && t.name != "binary" }

// add adds a column with a name of its own, unless it has one.
func (l *layout) add(c column) {
	c.id, c.firstType = l.nextID, c.typ
	if c.name == "" {
		c.name = fmt.Sprint("c", c.id)
	}
	l.columns, l.nextID = append(l.columns, c), l.nextID+1
}

func (g *generator) randomLayout() *layout {
	l := &layout{groups: []string{"default"}, nextID: 1}
	var columns []column
	partitioned := g.oneIn(3)
	if g.burst == 0 && g.oneIn(6) {
		for i := range 1 + g.IntN(5) {
			t := g.randomType(pick(g, anyType, anyType, valueType.isTime))
			columns = append(columns, column{typ: t, partition: partitioned && i < 2 && !t.isNested() && !g.oneIn(3)})
		}
	} else {
		for i := range pick(g, 1, 1, 2, 3) {
			columns = append(columns, column{typ: g.randomType(pick(g, keyType, keyType, valueType.isTime)), key: true, partition: partitioned && (i == 1 || g.oneIn(5))})
		}
		for range pick(g, 0, 0, 1, 2, 3) {
			l.groups = append(l.groups, fmt.Sprint("g", len(l.groups)))
		}
		aggregates := g.oneIn(4) || g.burst > 0 && g.oneIn(2)
		for group := range l.groups {
			columns = append(columns, g.randomGroup(group, aggregates)...)
		}
	}
	for _, i := range g.Perm(len(columns)) {
		l.add(g.withRandomDefault(columns[i]))
	}
	for _, i := range g.Perm(len(columns)) {
		if c := l.columns[i]; c.key {
			l.key = append(l.key, c.id)
		}
	}
	g.choosePartitionings(l)
	return l
}

func (g *generator) randomGroup(group int, aggregates bool) (columns []column) {
	ordered := g.IntN(5) < 2
	if ordered {
		columns = append(columns, column{typ: g.randomType(orderingType), group: group, orders: true})
	}
	for n := g.IntN(4); n > 0 || group > 0 && columns == nil; n-- {
		c := column{typ: g.randomType(anyType), group: group}
		if aggregates && !ordered {
			c.aggregate = pick(g, "", "sum", "sum", "min", "max", "first", "last")
		}
		switch c.aggregate {
		case "sum":
			c.typ = pick(g, valueType{name: "int64"}, valueType{name: "float64"}, valueType{name: "decimal", precision: 38, scale: 2})
		case "min", "max":
			c.typ = g.randomType(comparableType)
		}
		columns = append(columns, c)
	}
	return columns
}

// randomSpec returns a table of the layout, with choices that must not show in any answer.
func (g *generator) randomSpec(l *layout, p Partitioning) table.Spec {
	spec := table.Spec{
		Schema: arrowSchema(l.columns), Key: namesOf(l.keyColumns()), PartitionBy: l.partitionBy(p),
		Aggregates: map[string]string{}, Settings: map[string]string{},
	}
	for group, name := range l.groups {
		ordering, _ := l.byID(l.ordering(group))
		if group == 0 {
			spec.OrderBy = ordering.name
			continue
		}
		members := l.where(func(c column) bool { return !c.key && c.group == group })
		spec.Groups = append(spec.Groups, table.Group{Name: name, Columns: namesOf(members), OrderBy: ordering.name})
	}
	for _, c := range l.where(func(c column) bool { return c.aggregate != "" }) {
		spec.Aggregates[c.name] = c.aggregate
	}
	switch {
	case !l.keyed():
		spec.Index = table.IndexNone
	case g.oneIn(3):
		spec.Index, spec.Buckets = table.IndexBucket, pick(g, 1, 2, 3, 7)
	default:
		spec.Index, spec.Buckets = table.IndexExtensible, pick(g, 0, 0, 1, 2, 3)
	}
	for range g.IntN(4) {
		name, value := g.randomSetting(l)
		spec.Settings[name] = value
	}
	if g.oneIn(6) {
		spec.Settings["retain"] = "0s"
	}
	return spec
}

func (g *generator) randomSetting(l *layout) (name, value string) {
	switch name = pick(g, "bucket-size", "bucket-size", "auto-compact", "bloom", "cluster-by"); {
	case name == "bucket-size":
		return name, fmt.Sprint(pick(g, 4, 16, 1024)*(1+g.keys/500), "KiB")
	case name == "auto-compact":
		return name, pick(g, "true", "false")
	case l.keyed():
		name = "bloom"
	}
	if c := pick(g, l.columns...); !c.typ.isNested() {
		return name, c.name
	}
	return g.randomSetting(l)
}

// randomAlteration returns a schema change and the layout after it, or nil if the one it drew does not apply.
func (g *generator) randomAlteration(l *layout) (*layout, table.Alteration, string) {
	next := l.clone()
	at := g.IntN(len(l.columns))
	c := &next.columns[at]
	if nested := l.where(func(c column) bool { return c.typ.isNested() }); len(nested) > 0 && g.oneIn(2) {
		return g.randomFieldAlteration(l, pick(g, nested...))
	}
	name := fmt.Sprint("c", 1+g.IntN(l.nextID+1)) // often that of a column that was dropped or renamed
	switch kind := g.IntN(4); {
	case kind < 2 && slices.Contains(namesOf(l.columns), name):
	case kind == 0 && l.keyed() && len(l.groups) < mostGroups && g.oneIn(3):
		group := fmt.Sprint("g", len(l.groups))
		next.groups = append(slices.Clip(l.groups), group)
		if g.oneIn(2) {
			return next, table.AddGroup(group, nil), "add the group " + group
		}
		ordering := column{name: name, typ: g.randomType(orderingType), group: len(l.groups), orders: true}
		next.add(ordering)
		return next, table.AddGroup(group, new(ordering.field())), fmt.Sprint("add the group ", group, " ordered by ", name, " ", ordering.typ)
	case kind == 0:
		added := g.withRandomDefault(column{name: name, typ: g.randomType(anyType), group: g.IntN(len(l.groups))})
		next.add(added)
		return next, table.AddColumn(added.field(), l.groups[added.group]), fmt.Sprint("add ", name, " ", added.typ, " default ", added.initial, " to ", l.groups[added.group])
	case kind == 1:
		c.name = name
		return next, table.RenameColumn(l.columns[at].name, name), fmt.Sprint("rename ", l.columns[at].name, " to ", name)
	case kind == 2 && !c.key && !c.partitions() && !c.orders && len(l.columns) > 1:
		next.columns = slices.Delete(next.columns, at, at+1)
		return next, table.DropColumn(l.columns[at].name), "drop " + l.columns[at].name
	case c.aggregate == "" && c.typ.wider() != c.typ:
		c.typ = c.typ.wider()
		return next, table.WidenColumn(column{name: c.name, typ: c.typ}.field()), fmt.Sprint("widen ", c.name, " to ", c.typ)
	}
	return nil, table.Alteration{}, ""
}

func (t valueType) wider() valueType {
	switch t.name {
	case "int32":
		t.name = "int64"
	case "float32":
		t.name = "float64"
	case "decimal":
		t.precision = min(t.precision+9, 38)
	}
	return t
}

// evolvedIDs is where the ids of the columns that writers add begin, so that no two writers share one.
const evolvedIDs = 1 << 20

// randomEvolution returns a layout with one more column, and perhaps a wider one and more fields, for a writer's batches to have.
func (d *Driver) randomEvolution(l *layout, bound []int) *layout {
	next := l.clone()
	if c := &next.columns[d.IntN(len(l.columns))]; c.aggregate == "" && c.typ.wider().precision <= maxSumDigits {
		c.typ = c.typ.wider()
	}
	for i, c := range next.columns {
		if c.typ.isNested() {
			next.columns[i].typ = d.evolvedFields(c.typ)
		}
	}
	d.evolved++
	added := d.withRandomDefault(column{id: evolvedIDs + d.evolved, name: fmt.Sprint("e", d.evolved), typ: d.randomType(anyType)})
	if bound != nil {
		added.group = slices.Min(bound)
	}
	added.firstType, next.columns = added.typ, append(next.columns, added)
	return next
}

// evolve returns the layout after a writer's commit, given the one before it. Only the columns that its batches
// had count, and one that was dropped meanwhile stays dropped.
func (w *writer) evolve(l *layout) *layout {
	next := l.clone()
	for _, c := range w.layout.where(func(c column) bool { return carriedBy(w.inputs, c) }) {
		at := slices.IndexFunc(next.columns, c.is)
		switch was, existed := w.evolvedFrom.byID(c.id); {
		case !existed:
			next.columns = append(next.columns, c)
		case at >= 0:
			next.columns[at].typ = next.columns[at].typ.evolved(was.typ, c.typ)
		}
	}
	return next
}

func carriedBy(inputs []input, c column) bool {
	return slices.ContainsFunc(inputs, func(in input) bool {
		_, carried := in.carried[c.id]
		return carried
	})
}
