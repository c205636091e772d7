//go:build cgo

package sql

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// matchName finds a name as it is written, or else in any case. It returns -1 if there is none, or no single one.
func matchName(name string, known []string) int {
	if i := slices.Index(known, name); i >= 0 {
		return i
	}
	folded := syntax.Fold(name)
	fits := func(k string) bool { return syntax.Fold(k) == folded }
	if i := slices.IndexFunc(known, fits); i >= 0 && !slices.ContainsFunc(known[i+1:], fits) {
		return i
	}
	return -1
}

// columns are those of a table.
type columns []pushdown.Column

// columnsOf labels a schema's fields.
func columnsOf(s *arrow.Schema) (columns, error) {
	names := make([]string, s.NumFields())
	for i, f := range s.Fields() {
		names[i] = f.Name
	}
	labels := duck.Labels(names)
	all := make(columns, s.NumFields())
	for i, f := range s.Fields() {
		t, err := schema.TypeOf(f)
		if err != nil {
			return nil, err
		}
		all[i] = pushdown.Column{Name: f.Name, Label: labels[i], Type: t}
	}
	return all, nil
}

func (all columns) names() []string {
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = c.Name
	}
	return names
}

func (all columns) labels() []string {
	labels := make([]string, len(all))
	for i, c := range all {
		labels[i] = c.Label
	}
	return labels
}

// find returns the column that a statement means by a name.
func (all columns) find(name string) (pushdown.Column, error) {
	i := matchName(name, all.names())
	if i < 0 {
		i = slices.IndexFunc(all, func(c pushdown.Column) bool { return syntax.Fold(c.Label) == syntax.Fold(name) })
	}
	if i < 0 {
		return pushdown.Column{}, fault.Invalidf("unknown column %q%s", name, fault.Suggest(name, all.names()))
	}
	return all[i], nil
}

// pick returns the named columns, none of which may be named twice.
func (all columns) pick(names []string) (columns, error) {
	picked := make(columns, len(names))
	for i, name := range names {
		var err error
		if picked[i], err = all.find(name); err != nil {
			return nil, err
		}
		if slices.Contains(picked[:i], picked[i]) {
			return nil, fault.Invalidf("column %q is named twice", name)
		}
	}
	return picked, nil
}
