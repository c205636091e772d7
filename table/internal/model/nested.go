package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/table"
)

// A struct's fields, a list's element, and a map's key and value are columns within a type, with ids of their own. A
// struct's value is a row of them, and a list's or a map's is a []row. So a field that a value lacks is NULL, and one
// that the type has lost does not show.

// fieldIDs is where the ids of fields begin.
const fieldIDs = 1 << 24

func (t valueType) isNested() bool { return t.inner != nil }

func flatType(t valueType) bool { return !t.isNested() }

func (t valueType) fields() []column {
	if t.inner == nil {
		return nil
	}
	return *t.inner
}

func (t valueType) withFields(fields ...column) valueType {
	return valueType{name: t.name, inner: &fields}
}

func (g *generator) newField(name string, t valueType) column {
	g.fields++
	return column{id: fieldIDs + g.fields, name: name, typ: t}
}

// randomNested returns a type that nests at most so deep.
func (g *generator) randomNested(depth int) valueType {
	if depth == 0 {
		return g.randomType(flatType)
	}
	field := func(name string) column { return g.newField(name, g.randomNested(g.IntN(depth))) }
	switch t := (valueType{name: pick(g, "struct", "struct", "list", "map")}); t.name {
	case "list":
		return t.withFields(field("element"))
	case "map":
		return t.withFields(g.newField("key", valueType{name: pick(g, "string", "int32", "date")}), field("value"))
	default:
		return t.withFields([]column{field("f1"), field("f2"), field("f3")}[:1+g.IntN(3)]...)
	}
}

func (t valueType) nestedString() string {
	var parts []string
	for _, f := range t.fields() {
		if t.name == "struct" {
			parts = append(parts, f.name+" "+f.typ.String())
		} else {
			parts = append(parts, f.typ.String())
		}
	}
	if t.name == "struct" {
		return "struct<" + strings.Join(parts, ", ") + ">"
	}
	return t.name + "<" + strings.Join(parts, ",") + ">"
}

// nthNested is nth for a nested type. A few lists are longer than a page.
func (t valueType) nthNested(n int) value {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	entry := func(i int) row {
		r := row{}
		for at, f := range t.fields() {
			if t.name == "map" && at == 0 {
				r[f.id] = f.typ.nth(n + i)
			} else if random.IntN(4) > 0 {
				r[f.id] = f.typ.nth(random.IntN(n + oddities))
			}
		}
		return r
	}
	if t.name == "struct" {
		return entry(0)
	}
	entries := make([]row, n%4)
	if n%4001 == 4000 {
		entries = make([]row, 5000)
	}
	for i := range entries {
		entries[i] = entry(i)
	}
	return entries
}

// entriesOf returns the rows within a value.
func entriesOf(v value) []row {
	if r, ok := v.(row); ok {
		return []row{r}
	}
	entries, _ := v.([]row)
	return entries
}

// appendText is appendValue for a value of any type.
func (t valueType) appendText(dst []byte, v value) []byte {
	if v == nil || !t.isNested() {
		return appendValue(dst, v)
	}
	dst = append(dst, '[')
	for _, entry := range entriesOf(v) {
		dst = append(append(append(dst, '{'), entry.text(t.fields())...), '}')
	}
	return append(dst, ']')
}

// at returns the value of a column, or of a field that only structs lead to.
func (r row) at(id int) value {
	if v, ok := r[id]; ok || id < fieldIDs {
		return v
	}
	for _, v := range r {
		if inner, ok := v.(row); ok && inner.at(id) != nil {
			return inner.at(id)
		}
	}
	return nil
}

// withPaths returns some columns and the fields within them, named by their paths. It goes into lists and maps if asked to.
func withPaths(columns []column, intoLists bool) (all []column) {
	for _, c := range columns {
		all = append(all, c)
		if c.typ.name == "struct" || intoLists {
			for _, f := range withPaths(c.typ.fields(), intoLists) {
				f.name = c.name + "." + f.name
				all = append(all, f)
			}
		}
	}
	return all
}

// readable returns all that a query can name.
func (l *layout) readable() []column { return withPaths(l.columns, false) }

// hasAll reports whether each of a row's values, at any depth, is of a column or a field that is among some.
func hasAll(columns []column, r row) bool {
	for id, v := range r {
		at := slices.IndexFunc(columns, column{id: id}.is)
		if at < 0 || slices.ContainsFunc(entriesOf(v), func(entry row) bool { return !hasAll(columns[at].typ.fields(), entry) }) {
			return false
		}
	}
	return true
}

// retyped returns some columns with another type for the column or the field that has an id.
func retyped(columns []column, id int, t valueType) []column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if c.id == id {
			columns[i].typ = t
		} else if c.typ.isNested() {
			columns[i].typ = c.typ.withFields(retyped(c.typ.fields(), id, t)...)
		}
	}
	return columns
}

// randomFieldAlteration is randomAlteration for a field of a nested column.
func (g *generator) randomFieldAlteration(l *layout, c column) (*layout, table.Alteration, string) {
	parent := pick(g, slices.DeleteFunc(withPaths([]column{c}, true), func(f column) bool { return !f.typ.isNested() })...)
	fields := slices.Clone(parent.typ.fields())
	at, name := g.IntN(len(fields)), fmt.Sprint("f", 1+g.IntN(5)) // often that of a field that was dropped or renamed
	f, isStruct := fields[at], parent.typ.name == "struct"
	f.name = parent.name + "." + f.name
	var alteration table.Alteration
	var text string
	switch kind, free := g.IntN(4), isStruct && !slices.Contains(namesOf(fields), name); {
	case kind == 0 && free:
		added := g.newField(name, g.randomNested(g.IntN(2)))
		fields = append(fields, added)
		added.name = parent.name + "." + name
		alteration, text = table.AddColumn(added.field(), ""), fmt.Sprint("add ", added.name, " ", added.typ)
	case kind == 1 && free:
		fields[at].name = name
		alteration, text = table.RenameColumn(f.name, name), fmt.Sprint("rename ", f.name, " to ", name)
	case kind == 2 && isStruct && len(fields) > 1:
		fields = slices.Delete(fields, at, at+1)
		alteration, text = table.DropColumn(f.name), "drop "+f.name
	case f.typ.wider() != f.typ:
		f.typ = f.typ.wider()
		fields[at].typ = f.typ
		alteration, text = table.WidenColumn(f.field()), fmt.Sprint("widen ", f.name, " to ", f.typ)
	default:
		return nil, alteration, ""
	}
	next := l.clone()
	next.columns = retyped(l.columns, parent.id, parent.typ.withFields(fields...))
	return next, alteration, text
}

// evolvedFields returns a type in which some structs have one more field, and some numbers are wider.
func (g *generator) evolvedFields(t valueType) valueType {
	if !t.isNested() {
		if t.name != "decimal" && g.oneIn(2) {
			return t.wider()
		}
		return t
	}
	fields := slices.Clone(t.fields())
	for i := range fields {
		fields[i].typ = g.evolvedFields(fields[i].typ)
	}
	if t.name == "struct" && g.oneIn(2) {
		fields = append(fields, g.newField(fmt.Sprint("e", g.fields), g.randomType(flatType)))
	}
	return t.withFields(fields...)
}

// evolved returns the type that t becomes when a writer commits who changed it from was to mine.
func (t valueType) evolved(was, mine valueType) valueType {
	if !t.isNested() {
		if t == was {
			return mine
		}
		return t
	}
	fields := slices.Clone(t.fields())
	for _, f := range mine.fields() {
		if before := slices.IndexFunc(was.fields(), f.is); before < 0 {
			fields = append(fields, f)
		} else if at := slices.IndexFunc(fields, f.is); at >= 0 {
			fields[at].typ = fields[at].typ.evolved(was.fields()[before].typ, f.typ)
		}
	}
	return t.withFields(fields...)
}

// exactArrowType also returns the metadata without which a table would take the type for json, a string or binary.
func (t valueType) exactArrowType() (arrow.DataType, arrow.Metadata) {
	s, err := table.ParseSchema("c " + t.String())
	if err != nil {
		panic(err)
	}
	return s.Field(0).Type, s.Field(0).Metadata
}

// appendTo adds a value of any type to a builder.
func (t valueType) appendTo(b array.Builder, v value) {
	if v == nil || !t.isNested() {
		appendTo(b, v)
		return
	}
	var parts []array.Builder
	switch b := b.(type) {
	case *array.ListBuilder:
		b.Append(true)
		parts = []array.Builder{b.ValueBuilder()}
	case *array.MapBuilder:
		b.Append(true)
		parts = []array.Builder{b.KeyBuilder(), b.ItemBuilder()}
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			parts = append(parts, b.FieldBuilder(i))
		}
	}
	for _, entry := range entriesOf(v) {
		for i, f := range t.fields() {
			f.typ.appendTo(parts[i], entry[f.id])
		}
	}
}

// valueAt returns a value of any type from an array.
func (t valueType) valueAt(a arrow.Array, i int) value {
	if a.IsNull(i) || !t.isNested() {
		return valueAt(a, i)
	}
	if a, ok := a.(*array.Struct); ok {
		r := row{}
		for at, f := range t.fields() {
			r[f.id] = f.typ.valueAt(a.Field(at), i)
		}
		return r
	}
	list, entries := a.(array.ListLike), []row{}
	for from, to := list.ValueOffsets(i); from < to; from++ {
		if element := t.fields()[0]; t.name == "list" {
			entries = append(entries, row{element.id: element.typ.valueAt(list.ListValues(), int(from))})
		} else {
			entries = append(entries, t.valueAt(list.ListValues(), int(from)).(row))
		}
	}
	return entries
}
