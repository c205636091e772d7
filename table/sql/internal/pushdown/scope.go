package pushdown

import (
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// read is one use of a table. Each use of a CTE makes reads of its own.
type read struct{ filters []Filter }

// origin says that a field has the value of a table's column. Leaving out a row of that read changes only rows in which
// the field has that row's value or, if it is nullable, NULL.
type origin struct {
	*read
	column   Column
	path     string // to a field of that column, as a filter has it
	floors   []unit // what the value is rounded down to, in turn
	year     bool   // the field is the number of the year
	nullable bool   // the field may be NULL where the column is not, as after an outer join
}

// field is a column of a FROM item or of a query. In a list, nil stands for any number of unknown ones.
type field struct {
	name    string      // folded; empty if DuckDB makes one up
	t       schema.Type // if there are origins
	origins []origin    // at most one for each read
}

// find returns the one field of a name, or nil. If an unknown one has the name too, DuckDB refuses the query.
func find(fields []*field, name string) *field {
	named := func(f *field) bool { return f != nil && f.name == name }
	if i := slices.IndexFunc(fields, named); i >= 0 && !slices.ContainsFunc(fields[i+1:], named) {
		return fields[i]
	}
	return nil
}

// equate gives f the origins that an equal field has among some reads.
func (f *field) equate(other *field, reads []*read) {
	if f == nil || other == nil || len(f.origins) == 0 || f.t != other.t {
		return
	}
	for _, o := range other.origins {
		if slices.Contains(reads, o.read) && !slices.ContainsFunc(f.origins, func(own origin) bool { return own.read == o.read }) {
			f.origins = append(f.origins, o)
		}
	}
}

// as returns a copy of a field, which may be nil, under a name.
func (f *field) as(name string) *field {
	if f == nil {
		return &field{name: name}
	}
	return &field{name, f.t, slices.Clone(f.origins)}
}

// named returns the fields of a query as a FROM item has them, the first under other names. DuckDB makes up a name for
// one that has none or repeats one, which may take that of a later one, so the rest are then unknown.
func named(fields []*field, aliases []string) (result []*field) {
	if len(aliases) > 0 && len(aliases) < len(fields) {
		fields = named(fields, nil)
	}
	taken := map[string]bool{"": true}
	for i, f := range fields {
		if f != nil && i < len(aliases) {
			f = f.as(aliases[i])
		}
		if f == nil || taken[f.name] {
			return append(result, nil)
		}
		result, taken[f.name] = append(result, f), true
	}
	return result
}

// scope is what the names of a FROM clause mean.
type scope struct {
	fields  []*field // what * gives, and bare names mean
	items   []item
	aliases []node // the SELECT list, whose aliases a WHERE may use
}

// item is a table, a subquery or the like, under its alias.
type item struct {
	alias  string
	fields []*field
}

// all returns the known fields of the items.
func (s *scope) all() (fields []*field) {
	for _, item := range s.items {
		fields = append(fields, item.fields...)
	}
	return slices.DeleteFunc(fields, func(f *field) bool { return f == nil })
}

// reads returns those that a condition on the scope can reach.
func (s *scope) reads() (reads []*read) {
	for _, f := range s.all() {
		for _, o := range f.origins {
			if !slices.Contains(reads, o.read) {
				reads = append(reads, o.read)
			}
		}
	}
	return reads
}

// forget keeps later conditions from reaching any table, except through the given fields.
func (s *scope) forget(except ...*field) {
	for _, f := range s.all() {
		if !slices.Contains(except, f) {
			f.origins = nil
		}
	}
}

// makeNullable is for the side of an outer join that may be missing.
func (s *scope) makeNullable() {
	for _, f := range s.all() {
		for i := range f.origins {
			f.origins[i].nullable = true
		}
	}
}

// item returns the one item of an alias, or else one whose fields are unknown.
func (s *scope) item(alias string) item {
	aliased := func(i item) bool { return i.alias == alias }
	if i := slices.IndexFunc(s.items, aliased); i >= 0 && !slices.ContainsFunc(s.items[i+1:], aliased) {
		return s.items[i]
	}
	return item{fields: []*field{nil}}
}

// column returns the field that an expression names, or nil. For a struct's field it returns a copy.
func (s *scope) column(n node) *field {
	path := n.names("column_names")
	switch len(path) {
	case 0:
		return nil
	case 1:
		return find(s.fields, path[0])
	}
	// DuckDB tries the first names as a schema's and a table's before it tries them as a column's.
	qualified := false
	for _, it := range s.items {
		madeUp := it.alias == "" || strings.Contains(it.alias, ".")
		if slices.Contains(path[1:len(path)-1], it.alias) {
			return nil
		}
		qualified = qualified || it.alias == path[0] || madeUp && (slices.Contains(it.fields, nil) || find(it.fields, path[1]) != nil)
	}
	if qualified {
		return find(s.item(path[0]).fields, path[1]).within(path[2:])
	}
	return find(s.fields, path[0]).within(path[1:])
}

// within returns the struct's field that some folded names lead to from f, or nil.
func (f *field) within(names []string) *field {
	for _, name := range names {
		if f == nil || len(f.origins) == 0 || fieldNamed(f.t, name) < 0 {
			return nil
		}
		part := f.t.Fields()[fieldNamed(f.t, name)]
		f = &field{name, part.Type, slices.Clone(f.origins)}
		for i := range f.origins {
			f.origins[i].path += "." + lex.QuoteName(part.Name)
		}
	}
	return f
}

// fieldNamed returns the place of a struct's field that has a folded name, or -1. The first of several has it in SQL.
func fieldNamed(t schema.Type, name string) int {
	if t.Kind != schema.Struct {
		return -1
	}
	return slices.IndexFunc(t.Fields(), func(f schema.Field) bool { return syntax.Fold(f.Name) == name })
}

// aliased returns the item of the SELECT list that a bare name means, if it can be no column's.
func (s *scope) aliased(n node) (found node) {
	path := n.names("column_names")
	if len(path) != 1 || slices.ContainsFunc(s.fields, func(f *field) bool { return f == nil || f.name == path[0] }) {
		return nil
	}
	for _, item := range s.aliases {
		if item.name("alias") == path[0] {
			if found != nil {
				return nil
			}
			found = item
		}
	}
	return found
}
