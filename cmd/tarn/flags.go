package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
)

// flagFunc is a flag that checks and stores its text as the command line is read, so a bad value is wrong usage.
type flagFunc func(string) error

func (p flagFunc) Set(text string) error { return p(text) }
func (flagFunc) String() string          { return "" }
func (flagFunc) Type() string            { return "value" }

// parsed is a flag that stores what parse makes of it.
func parsed[T any](into *T, parse func(string) (T, error)) pflag.Value {
	return flagFunc(func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

// optional is parsed for a flag whose absence means something else than its zero.
func optional[T any](into **T, parse func(string) (T, error)) pflag.Value {
	return flagFunc(func(text string) error {
		*into = new(T)
		return parsed(*into, parse).Set(text)
	})
}

// addFlags adds flags that HTTP shares, and returns their names.
func addFlags(cmd *cobra.Command, flags ...command.Flag) []string {
	for _, f := range flags {
		if f.Switch != nil {
			cmd.Flags().BoolVarP(f.Switch, f.Name, f.Letter, false, f.Usage)
			continue
		}
		cmd.Flags().VarP(flagFunc(f.Set), f.Name, f.Letter, f.Usage)
		if f.Choices != nil {
			completeFlag(cmd, f.Name, cobra.FixedCompletions(f.Choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	return mapSlice(flags, func(f command.Flag) string { return f.Name })
}

// checkFlags is command.Check, whose error is wrong usage.
func checkFlags(flags []command.Flag, given func(name string) bool) error {
	if err := command.Check(flags, given); err != nil {
		return usageError{err}
	}
	return nil
}

// nonBlank is a flag that an unset shell variable cannot turn into its default.
func nonBlank(into *string) pflag.Value { return flagFunc(command.Name(into, "", "").Set) }

// names is a flag of names separated by commas, which may repeat.
func names(into *[]string) pflag.Value { return flagFunc(command.Names(into, "", "").Set) }

func parseNames(text string) (list []string, _ error) {
	err := names(&list).Set(text)
	return list, err
}

// cutUnquoted is strings.Cut at the first mark that is not part of a quoted name.
func cutUnquoted(text string, mark byte) (before, after string, found bool) {
	quoted := false
	for i := range len(text) {
		if quoted = quoted != (text[i] == '"'); text[i] == mark && !quoted {
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

func parsePositive(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("give a whole number, 1 or more")
	}
	return n, nil
}

// choiceFlag adds a flag that takes one of a few words. The usage names them where it has %s.
func choiceFlag[T ~string](cmd *cobra.Command, into *T, name, usage string, words ...string) {
	addFlags(cmd, command.Choice(into, name, usage, words...))
}

// atFlag adds a flag that names a commit.
func (a *app) atFlag(cmd *cobra.Command, into *table.At, name, usage string) {
	cmd.Flags().Var(parsed(into, func(text string) (table.At, error) {
		if err := nonBlank(&text).Set(text); err != nil {
			return table.At{}, err
		}
		return table.ParseAt(text)
	}), name, usage+": a `COMMIT`'s number, a time such as 2024-03-01T10:00:00Z, or a tag")
	completeFlag(cmd, name, a.completeFrom(tagNames))
}

// columnsFlag adds the projection of a read.
func (a *app) columnsFlag(cmd *cobra.Command, into *[]string) {
	cmd.Flags().Var(names(into), "columns", "the `COLUMNS` to give, as a,b (default all)")
	completeFlag(cmd, "columns", a.completeFrom(columnNames))
}

const settingsHelp = `Settings, with their defaults:
  retain=1h            how long a commit stays readable after the next one
  bucket-size=128MiB   the size past which an extensible bucket grows
  tombstone-ttl=never  how long a delete's ordering value is remembered
  cluster-by=          columns to sort the files of a table without a key by
  bloom=               columns to build bloom filters for
  auto-compact=true    whether maintenance compacts and grows the table
  auto-publish=false   whether maintenance publishes it as an Iceberg table
  expire-by=           the date or timestamp column that has a row's time
  expire-after=never   the age at which maintenance deletes a row`

// settingFlag adds --set, which calls set for each use.
func settingFlag(cmd *cobra.Command, set func(name, value string)) {
	cmd.Flags().Var(flagFunc(func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write a setting as name=value, such as retain=24h")
		}
		set(strings.TrimSpace(name), strings.TrimSpace(value))
		return nil
	}), "set", "a `SETTING`, as name=value (repeats)")

	settings := mapSlice(strings.Split(settingsHelp, "\n")[1:], func(line string) string {
		return strings.TrimSpace(line[:strings.Index(line, "=")+1])
	})
	completeFlag(cmd, "set", cobra.FixedCompletions(settings, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp))
}
