//go:build cgo

package sql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// fixedOptions are those that are given when a table is created, and only then. Any other is a setting.
var fixedOptions = []string{"key", "partition-by", "order-by", "group", "aggregate", "index", "buckets"}

// definer fills in a spec that has its schema.
type definer struct {
	*table.Spec
	all columns
}

// configure applies all that a CREATE TABLE says beyond its columns' names and types.
func configure(spec *table.Spec, s *syntax.Create) error {
	all, err := columnsOf(spec.Schema)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(all, func(c pushdown.Column) bool { return c.Label != c.Name }); i >= 0 && s.Like == "" {
		return fault.Invalidf("there are two columns named %q; give each its own name", all[i].Name)
	}
	if s.Like == "" {
		spec.Aggregates, spec.Settings = map[string]string{}, map[string]string{}
	}
	d, seen := definer{spec, all}, map[string]bool{}
	for _, o := range s.Options {
		if seen[o.Name] && o.Name != "group" {
			return fault.Invalidf("the table's %s is given twice; several columns go in one list, as in PRIMARY KEY (a, b)", o.Name)
		}
		seen[o.Name] = true
		if err := d.apply(o); err != nil {
			return fault.Invalidf("%s: %w", o.Name, err)
		}
	}
	for _, c := range s.Columns {
		if c.NotNull && !slices.Contains(spec.Key, c.Name) {
			return fault.Invalidf("NOT NULL is not supported on column %q: every column outside the key is nullable", c.Name)
		}
		if c.Aggregate != "" {
			spec.Aggregates[c.Name] = c.Aggregate
		}
		if c.Group != "" {
			g := d.group(c.Group)
			g.Columns = append(g.Columns, c.Name)
		}
	}
	return nil
}

func (d definer) apply(o syntax.Option) (err error) {
	switch o.Name {
	case "key":
		d.Key, err = d.all.list(o.Value)
	case "partition-by":
		d.PartitionBy, err = d.all.list(o.Value)
	case "order-by":
		d.OrderBy, err = d.one(o.Value)
	case "group":
		err = d.addGroup(o.Value)
	case "aggregate":
		err = d.addAggregates(o.Value)
	case "index":
		d.Index = table.Index(syntax.Fold(o.Value))
	case "buckets":
		if d.Buckets, err = strconv.Atoi(o.Value); err != nil || d.Buckets < 1 {
			err = fault.Invalidf("%q is not a count of buckets", o.Value)
		}
	default:
		d.Settings[o.Name] = d.all.setting(o)
	}
	return err
}

// list reads names with commas between them, and returns them as the table spells them.
func (all columns) list(text string) ([]string, error) {
	names, err := schema.ParseNames(text)
	if err != nil {
		return nil, err
	}
	picked, err := all.pick(names)
	return picked.names(), err
}

// setting returns a setting's value, with any columns spelt as the table has them. What is wrong is left for it to refuse.
func (all columns) setting(o syntax.Option) string {
	if names, err := all.list(o.Value); err == nil && (o.Name == "bloom" || o.Name == "cluster-by") {
		return syntax.QuoteAll(names)
	}
	return o.Value
}

func (d definer) one(text string) (string, error) {
	names, err := d.all.list(text)
	if err != nil || len(names) != 1 {
		return "", cmp.Or(err, fault.Invalidf("name one column, not %q", text))
	}
	return names[0], nil
}

func (d definer) group(name string) *table.Group {
	i := slices.IndexFunc(d.Groups, func(g table.Group) bool { return g.Name == name })
	if i < 0 {
		i, d.Groups = len(d.Groups), append(d.Groups, table.Group{Name: name})
	}
	return &d.Groups[i]
}

// addGroup reads name=a,b@c.
func (d definer) addGroup(text string) (err error) {
	name, rest, ok := strings.Cut(text, "=")
	parts := cutUnquoted(rest, '@')
	if !ok || len(parts) > 2 {
		return fault.Invalidf("write a group as 'stats=views,likes', or with its ordering column as 'stats=views,likes@ts'")
	}
	members, err := d.all.list(parts[0])
	g := d.group(strings.TrimSpace(name))
	if g.Columns = append(g.Columns, members...); err == nil && len(parts) == 2 {
		g.OrderBy, err = d.one(parts[1])
	}
	return err
}

// addAggregates reads a=sum,b=max.
func (d definer) addAggregates(text string) error {
	for _, pair := range cutUnquoted(text, ',') {
		parts := cutUnquoted(pair, '=')
		if len(parts) != 2 {
			return fault.Invalidf("write aggregates as 'views=sum,peak=max'")
		}
		column, err := d.one(parts[0])
		if err != nil {
			return err
		}
		d.Aggregates[column] = syntax.Fold(strings.TrimSpace(parts[1]))
	}
	return nil
}

// cutUnquoted splits text at each separator outside double quotes.
func cutUnquoted(text string, separator byte) (parts []string) {
	from, quoted := 0, false
	for i := range len(text) {
		if quoted = quoted != (text[i] == '"'); text[i] == separator && !quoted {
			parts, from = append(parts, text[from:i]), i+1
		}
	}
	return append(parts, text[from:])
}
