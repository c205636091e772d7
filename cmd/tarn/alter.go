package main

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

// alterFlags keeps the alterations in the order given. Each is made late, since --group may follow its --add.
type alterFlags struct {
	steps           []func() ([]table.Alteration, error)
	group, newGroup string
	setsExpiry      bool
	addsUngrouped   bool // known once the steps have been made
}

func (a *app) alterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TABLE",
		Short: "Add, drop, rename or retype columns, or change settings",
		Long: `Change a table's columns or settings, without stopping its writers. Only --convert rewrites data.
The flags may repeat. They apply in the order given, all or none.
A name may be the path of a field, as who.geo.lat or items.qty.

` + settingsHelp,
		Example: `  tarn alter videos --add 'likes int64' --rename title=name
  tarn alter videos --add 'rating int32 default 3' --convert 'likes float64'
  tarn alter orders --add-group delivery --add 'status string'
  tarn alter videos --set retain=7d --set bloom=name`,
	}
	var f alterFlags
	flags := cmd.Flags()
	flags.Var(f.withTypes(f.addColumn), "add", "add `COLUMNS`, as 'name type' or 'name type default value'")
	flags.StringVar(&f.group, "group", "", "the `GROUP` that added columns join")
	flags.Var(flagFunc(f.addGroup), "add-group", "add a `GROUP`, as name or 'name@ordering_column type', which the columns added after it join")
	flags.Var(flagFunc(f.drop), "drop", "drop `COLUMNS`")
	flags.Var(flagFunc(f.rename), "rename", "rename a `COLUMN`, as old=new")
	flags.Var(f.withTypes(table.WidenColumn), "widen", "give `COLUMNS` a wider type, as 'name int64'")
	flags.Var(f.withTypes(table.ConvertColumn), "convert", "give `COLUMNS` any other type, as 'name float64', if every value fits; this rewrites the table")
	settingFlag(cmd, func(name, value string) {
		f.add(table.Set(name, value))
		f.setsExpiry = f.setsExpiry || strings.HasPrefix(name, "expire-")
	})
	completeFlag(cmd, "drop", a.completeFrom(columnNames))

	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if len(f.steps) == 0 {
			return usagef("nothing to alter; give --add, --add-group, --drop, --rename, --widen, --convert or --set")
		}
		return needs(cmd, "add", "group")
	}
	cmd.RunE = a.onLake(writing, func(ctx context.Context, lake *table.Lake, args []string) error {
		t, err := lake.Table(ctx, args[0])
		if err != nil {
			return err
		}
		var all []table.Alteration
		for _, step := range f.steps {
			more, err := step()
			if err != nil {
				return err
			}
			all = append(all, more...)
		}
		if err := a.alter(ctx, t, all, f.setsExpiry); err != nil {
			return err
		}
		if f.addsUngrouped {
			a.warnIfMirrored(ctx, lake, t.Name())
		}
		a.maintain(ctx, t)
		return nil
	})
	return cmd
}

func (a *app) alter(ctx context.Context, t *table.Table, alterations []table.Alteration, setsExpiry bool) error {
	before, err := t.Snapshot(ctx, table.At{}) // keeps the rows to count, which a service may delete at once
	if err != nil {
		return err
	}
	defer before.Close()
	commit, err := t.Alter(ctx, alterations...)
	if err != nil {
		return err
	}
	a.say("altered %s, which is at commit %d", t.Name(), commit)
	if !setsExpiry {
		return nil
	}
	rows, err := t.CountExpired(ctx, table.AtCommit(commit))
	if err == nil {
		a.sayExpired(t.Name(), rows)
	}
	return err
}

func (a *app) sayExpired(name string, rows int64) {
	a.say("expiry will remove %s of %s now", count(rows, "row"), name)
}

func (f *alterFlags) add(alterations ...table.Alteration) {
	f.steps = append(f.steps, func() ([]table.Alteration, error) { return alterations, nil })
}

func (f *alterFlags) withTypes(alter func(arrow.Field) table.Alteration) flagFunc {
	return func(text string) error {
		f.steps = append(f.steps, func() ([]table.Alteration, error) {
			columns, err := table.ParseSchema(text)
			if err != nil {
				return nil, err
			}
			return mapSlice(columns.Fields(), alter), nil
		})
		return nil
	}
}

func (f *alterFlags) addColumn(c arrow.Field) table.Alteration {
	group := cmp.Or(f.group, f.newGroup)
	f.addsUngrouped = f.addsUngrouped || group == ""
	return table.AddColumn(c, group)
}

func (f *alterFlags) addGroup(text string) error {
	name, column, ordered := strings.Cut(text, "@")
	name = strings.TrimSpace(name)
	var ordering *arrow.Field
	if ordered {
		columns, err := table.ParseSchema(column)
		if err != nil {
			return err
		}
		if columns.NumFields() != 1 {
			return errors.New("give one ordering column after the @, and the others with --add")
		}
		ordering = new(columns.Field(0))
	}
	f.steps = append(f.steps, func() ([]table.Alteration, error) {
		f.newGroup = name
		return []table.Alteration{table.AddGroup(name, ordering)}, nil
	})
	return nil
}

func (f *alterFlags) drop(text string) error {
	columns, err := parseNames(text)
	f.add(mapSlice(columns, table.DropColumn)...)
	return err
}

func (f *alterFlags) rename(text string) error {
	from, to, _ := cutUnquoted(text, '=')
	old, _ := parseNames(from)
	renamed, _ := parseNames(to)
	if len(old) != 1 || len(renamed) != 1 {
		return errors.New("write one renaming as old=new")
	}
	f.add(table.RenameColumn(old[0], renamed[0]))
	return nil
}
