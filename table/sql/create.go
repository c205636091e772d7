//go:build cgo

package sql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
	"github.com/tarnlake/tarn/table/view"
)

func (r *run) create(s *syntax.Create, result *Result) error {
	create := func() error {
		return r.createAs(s.NewName, ordinaryTable, result, func(old *table.Table) error {
			spec, rows, err := r.specAndRows(s)
			if err != nil {
				return err
			}
			if !r.staged {
				_, err := r.lake.Create(r.ctx, s.Name, spec)
				return err
			}
			if rows != nil {
				defer rows.Close()
			}
			t, err := r.replace(old, s.Name, spec, result)
			if err == nil && rows != nil {
				result.Commit, err = r.fill(t, rows)
			}
			return err
		})
	}
	if s.Query == nil && !s.Replace {
		return create()
	}
	return r.atomically(result, create)
}

// specAndRows returns what a CREATE TABLE makes, and with AS, the query for its rows.
func (r *run) specAndRows(s *syntax.Create) (spec table.Spec, rows *duck.Rows, err error) {
	switch {
	case s.Like != "":
		if _, spec, _, err = r.definition(s.Like); err == nil {
			spec.Query = ""
			err = configure(&spec, s)
		}
		return spec, nil, err
	case s.Columns == nil:
		if rows, err = r.query(s.Query.String()); err != nil {
			return spec, nil, err
		}
		spec.Schema = rows.Schema
		if err = configure(&spec, s); err != nil {
			rows.Close()
		}
		return spec, rows, err
	}
	fields := make([]arrow.Field, len(s.Columns))
	for i, c := range s.Columns {
		if fields[i], err = r.fieldOf(c); err != nil {
			return spec, nil, err
		}
	}
	spec.Schema = arrow.NewSchema(fields, nil)
	if err = configure(&spec, s); err != nil || s.Query == nil {
		return spec, nil, err
	}
	all, err := columnsOf(spec.Schema)
	if err != nil {
		return spec, nil, err
	}
	query, given, err := r.insertQuery(&syntax.Insert{Query: s.Query}, spec, all)
	if err == nil {
		rows, err = r.query(query, given.names()...)
	}
	return spec, rows, err
}

func (r *run) fill(t *table.Table, rows *duck.Rows) (table.Commit, error) {
	w, err := t.NewWriter(r.ctx, table.WriterOptions{})
	if err != nil {
		return table.Commit{}, err
	}
	defer w.Close()
	commit, err := r.commit(w, rows)
	commit.Skipped = false // the table was made, if only with no rows
	return commit, err
}

func (r *run) createView(s *syntax.CreateView, result *Result) error {
	if r.staged {
		return fault.Invalidf("a materialized view is filled by commits of its own, so it cannot be created within a transaction; COMMIT first")
	}
	return r.createAs(s.NewName, materializedView, result, func(*table.Table) error {
		source, _, all, err := r.stored(s.Source)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(append(s.Aggregates, s.Where), syntax.Span.HasParameters) {
			return fault.Invalidf("a view's query is stored, so it takes no parameters")
		}
		spec := view.Spec{From: source.Name(), Where: s.Where.String()}
		var items []string
		for _, key := range s.GroupBy {
			c, err := all.find(key.Column)
			if err != nil {
				return err
			}
			key.Column, spec.GroupBy = c.Name, append(spec.GroupBy, key.Transform.Spell(c.Name, all.has))
			if key.Alias != "" {
				items = append(items, key.String()+" AS "+lex.QuoteName(key.Alias))
			}
		}
		for _, a := range s.Aggregates {
			items = append(items, a.String())
		}
		spec.Select = strings.Join(items, ", ")
		_, err = view.Create(r.ctx, r.lake, s.Name, spec)
		return err
	})
}

// fixedOptions are those that are given when a table is created, and only then. Any other is a setting.
var fixedOptions = []string{"key", "partition-by", "order-by", "group", "aggregate", "index", "buckets"}

// specBuilder applies options to a spec that already has its schema.
type specBuilder struct {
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
	b, seen := specBuilder{spec, all}, map[string]bool{}
	for _, o := range s.Options {
		if seen[o.Name] && o.Name != "group" {
			return fault.Invalidf("the table's %s is given twice; several columns go in one list, as in PRIMARY KEY (a, b)", o.Name)
		}
		seen[o.Name] = true
		if err := b.apply(o); err != nil {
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
			g := b.group(c.Group)
			g.Columns = append(g.Columns, c.Name)
		}
	}
	return nil
}

func (b specBuilder) apply(o syntax.Option) (err error) {
	switch o.Name {
	case "key":
		b.Key, err = b.all.list(o.Value)
	case "partition-by":
		b.PartitionBy, err = b.all.partitionBy(o.Value)
	case "order-by":
		b.OrderBy, err = b.one(o.Value)
	case "group":
		err = b.addGroup(o.Value)
	case "aggregate":
		err = b.addAggregates(o.Value)
	case "index":
		b.Index = table.Index(syntax.Fold(o.Value))
	case "buckets":
		if b.Buckets, err = strconv.Atoi(o.Value); err != nil || b.Buckets < 1 {
			err = fault.Invalidf("%q is not a count of buckets", o.Value)
		}
	default:
		b.Settings[o.Name] = b.all.setting(o)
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

// setting returns a setting's value, with any columns spelt as the table has them. A wrong value is left for
// the table to refuse.
func (all columns) setting(o syntax.Option) string {
	if names, err := all.list(o.Value); err == nil && (o.Name == "bloom" || o.Name == "cluster-by" || o.Name == "expire-by") {
		return syntax.QuoteAll(names)
	}
	return o.Value
}

// one reads the name of a single column.
func (b specBuilder) one(text string) (string, error) {
	names, err := b.all.list(text)
	if err != nil || len(names) != 1 {
		return "", cmp.Or(err, fault.Invalidf("name one column, not %q", text))
	}
	return names[0], nil
}

func (b specBuilder) group(name string) *table.Group {
	i := slices.IndexFunc(b.Groups, func(g table.Group) bool { return g.Name == name })
	if i < 0 {
		i, b.Groups = len(b.Groups), append(b.Groups, table.Group{Name: name})
	}
	return &b.Groups[i]
}

// addGroup reads name=a,b@c.
func (b specBuilder) addGroup(text string) (err error) {
	name, rest, ok := strings.Cut(text, "=")
	parts := cutUnquoted(rest, '@')
	if !ok || len(parts) > 2 {
		return fault.Invalidf("write a group as 'stats=views,likes', or with its ordering column as 'stats=views,likes@ts'")
	}
	members, err := b.all.list(parts[0])
	g := b.group(strings.TrimSpace(name))
	g.Columns = append(g.Columns, members...)
	if err == nil && len(parts) == 2 {
		g.OrderBy, err = b.one(parts[1])
	}
	return err
}

// addAggregates reads a=sum,b=max.
func (b specBuilder) addAggregates(text string) error {
	for _, pair := range cutUnquoted(text, ',') {
		parts := cutUnquoted(pair, '=')
		if len(parts) != 2 {
			return fault.Invalidf("write aggregates as 'views=sum,peak=max'")
		}
		column, err := b.one(parts[0])
		if err != nil {
			return err
		}
		b.Aggregates[column] = syntax.Fold(strings.TrimSpace(parts[1]))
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
