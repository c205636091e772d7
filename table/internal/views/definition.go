package views

import (
	"encoding/json"
	"slices"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/filter"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/groupby"
)

// format is the version of a stored definition, and of the state in the view's rows.
const format = 1

// Definition is a view's query as the timeline stores it. The names in its tags must never change.
type Definition struct {
	Format  int      `json:"format"`
	GroupBy []string `json:"group_by"`
	Select  string   `json:"select"`
	Where   string   `json:"where,omitempty"`
	// NamesAt is the commit of the source whose column names these use.
	NamesAt int64 `json:"names_at"`
}

// DefinitionOf returns a view's query, or refuses a table that is no view.
func DefinitionOf(t *manifest.Table) (d Definition, err error) {
	switch {
	case t.Query != "":
		return d, fault.Invalidf("%q is a plain view, not a materialized view: it is never behind its tables", t.Name)
	case t.View == nil:
		return d, fault.Invalidf("%q is a table, not a view", t.Name)
	}
	if err := json.Unmarshal(t.View.Definition, &d); err != nil {
		return d, fault.Corruptf("the definition of view %q cannot be read: %w", t.Name, err)
	}
	if d.Format != format {
		return d, fault.Invalidf("view %q has format %d, and this tarn knows only format %d; upgrade tarn", t.Name, d.Format, format)
	}
	return d, nil
}

// query is a definition under one schema of its source.
type query struct {
	*groupby.Query
	source  *schema.Schema    // with the definition's names
	filter  *filter.Filter    // nil keeps every row
	columns []schema.ColumnID // the Inputs, and then the others that the filter reads
}

func (d Definition) compile(s *schema.Schema, params []any) (q query, err error) {
	q.source = s
	if q.Query, err = groupby.Compile(d.GroupBy, d.Select, s); err != nil {
		return q, err
	}
	if q.filter, err = filter.Parse(d.Where, params, s); err != nil {
		return q, err
	}
	q.columns = slices.Clone(q.Inputs)
	for _, id := range q.filter.Columns() {
		if !slices.Contains(q.columns, id) {
			q.columns = append(q.columns, id)
		}
	}
	return q, nil
}

// queryOf compiles a view's definition for a commit of its source, whose columns may since have been renamed,
// widened or converted.
func queryOf(view *manifest.Table, source manifest.Snapshot) (query, error) {
	return queryUnder(view, source.Table, source.Schema())
}

func queryUnder(view, source *manifest.Table, current *schema.Schema) (query, error) {
	d, err := DefinitionOf(view)
	if err != nil {
		return query{}, err
	}
	s, named := *current, source.SchemaAt(d.NamesAt)
	s.Columns = slices.Clone(s.Columns)
	for i := range s.Columns {
		c := &s.Columns[i]
		if slices.ContainsFunc(view.View.Columns, func(id schema.ColumnID) bool { return id == c.ID || c.Type.PathTo(id) != nil }) {
			then := named.ByID(c.ID)
			c.Name, c.Type = then.Name, withLeavesOf(c.Type, then.Type)
		} else {
			c.Hidden = true
		}
	}
	return d.compile(&s, nil)
}

// withLeavesOf returns a column's type with the fields and names that it had then, but as wide as they are now.
func withLeavesOf(now, then schema.Type) schema.Type {
	if !now.IsNested() || now.Kind != then.Kind {
		return now
	}
	return then.MapFields(func(f schema.Field) schema.Field {
		if current, ok := now.FieldByID(f.ID); ok {
			f.Type = withLeavesOf(current.Type, f.Type)
		}
		return f
	})
}
