package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

func (a *app) createCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create TABLE (--schema COLUMNS | --like FILE)",
		Short: "Make a table, and the lake if there is none",
		Long: `Make a table, and the lake if there is none. With a key, a row written again replaces
the earlier one. Without one, the table keeps every row, and takes only inserts
and deletes by a filter.

Types: bool, int32, int64, float32, float64, decimal(p,s), string, binary, date,
timestamp, timestamptz, time, uuid, json, and the nested list<T>, map<K,V> and
struct<name T, ...>. A column may have a default, as in 'level int32 default 7'.

` + settingsHelp,
		Example: `  tarn create videos --schema 'id int64, title string, views int64' --key id
  tarn create airports --like airports.csv --key iata
  tarn create logs --schema 'ts timestamptz, message string' --partition-by 'day(ts)'
  tarn create wide --schema 'id int64, title string, views int64, ts int64' --key id --group stats=views@ts`,
	}
	spec := table.Spec{Aggregates: map[string]string{}, Settings: map[string]string{}}
	var columns, like string
	var input format.Options
	flags := cmd.Flags()
	flags.StringVar(&columns, "schema", "", "the `COLUMNS`, as 'id int64, name string'")
	flags.Var(nonBlank(&like), "like", "take the columns from this `FILE`, with types that lose nothing; it is not loaded")
	flags.Var(names(&spec.Key), "key", "the `COLUMNS` that identify a row")
	flags.StringVar(&spec.OrderBy, "order-by", "", "ignore a change that is lower in this `COLUMN` than its row")
	flags.Var(groups(&spec.Groups), "group", "a `GROUP` of columns that are written apart, as stats=views,likes@ordering_column (repeats)")
	flags.Var(aggregates(spec.Aggregates), "aggregate", "`COLUMNS` that fold by sum, min, max, first or last, as views=sum,peak=max")
	flags.Var(names(&spec.PartitionBy), "partition-by", "the `COLUMNS` to partition by, or periods of a time: hour(ts), day(ts), month(ts) or year(ts)")
	choiceFlag(cmd, &spec.Index, "index", "the index `KIND`: %s (default extensible with a key, else none)", "extensible", "bucket", "none")
	flags.Var(parsed(&spec.Buckets, parsePositive), "buckets", "have `N` buckets, or with an extensible index start with N")
	settingFlag(cmd, func(name, value string) { spec.Settings[name] = value })
	a.attachInput(&input)
	forLike := addFlags(cmd, command.InputFlags(&input)...)

	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !given(cmd, "schema") && like == "" {
			return usagef("give the columns with --schema or --like")
		}
		return cmp.Or(excludes(cmd, "schema", "like"), needs(cmd, "like", forLike...), needs(cmd, "escape", "quote"))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if like != "" {
			spec.Schema, err = a.inferSchema(cmd.Context(), like, input)
		} else {
			spec.Schema, err = table.ParseSchema(columns)
		}
		if err != nil {
			return err
		}
		return a.create(cmd.Context(), args[0], spec)
	}
	return cmd
}

func (a *app) create(ctx context.Context, name string, spec table.Spec) error {
	if err := spec.Validate(); err != nil { // before a lake is made for it
		return err
	}
	return a.withLake(creating, func(lake *table.Lake) error {
		if _, err := lake.Create(ctx, name, spec); err != nil {
			return err
		}
		key := "no key"
		if len(spec.Key) > 0 {
			key = "key " + strings.Join(spec.Key, ", ")
		}
		a.say("created %s: %s, %s", name, count(spec.Schema.NumFields(), "column"), key)
		return nil
	})
}

// groups is a flag that takes name=a,b@c.
func groups(into *[]table.Group) flagFunc {
	return func(text string) (err error) {
		name, members, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write a group as name=column,column or name=column,column@ordering_column")
		}
		g := table.Group{Name: strings.TrimSpace(name)}
		members, ordering, ordered := cutUnquoted(members, '@')
		if ordered {
			order, err := parseNames(ordering)
			if err != nil || len(order) != 1 {
				return errors.New("name one ordering column after the @")
			}
			g.OrderBy = order[0]
		}
		if members != "" || !ordered {
			g.Columns, err = parseNames(members)
		}
		*into = append(*into, g)
		return err
	}
}

// aggregates is a flag that takes a=sum,b=max.
func aggregates(into map[string]string) flagFunc {
	return func(text string) error {
		pairs, err := parseNames(text)
		for _, pair := range pairs {
			at := strings.LastIndex(pair, "=")
			if at < 0 {
				return errors.New("write aggregates as views=sum,peak=max")
			}
			column := strings.TrimSpace(pair[:at])
			if _, twice := into[column]; twice {
				return fmt.Errorf("column %q is named twice", column)
			}
			into[column] = strings.TrimSpace(pair[at+1:])
		}
		return err
	}
}
