package main

import (
	"encoding/csv"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// nonBlank is a flag that an unset shell variable cannot turn into its default.
func nonBlank(into *string) pflag.Value { return parsed(into, parseNonBlank) }

func parseNonBlank(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is blank")
	}
	return text, nil
}

// names is a flag of names separated by commas, which may repeat.
func names(into *[]string) pflag.Value {
	return flagFunc(func(text string) error {
		more, err := parseNames(text)
		*into = append(*into, more...)
		return err
	})
}

func parseNames(text string) ([]string, error) {
	r := csv.NewReader(strings.NewReader(text))
	r.TrimLeadingSpace, r.LazyQuotes = true, true
	records, _ := r.ReadAll()
	list := slices.Concat(records...)
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	if len(list) == 0 || slices.Contains(list, "") {
		return nil, errors.New("give names separated by commas")
	}
	return list, nil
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

// parseNumber reads a commit, an epoch or a count.
func parseNumber(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, errors.New("give a whole number, 0 or more")
	}
	return n, nil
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
	cmd.Flags().Var(parsed(into, func(text string) (T, error) {
		if text = strings.ToLower(text); !slices.Contains(words, text) {
			return "", errors.New("use " + oneOf(words))
		}
		return T(text), nil
	}), name, strings.Replace(usage, "%s", oneOf(words), 1))
	completeFlag(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// atFlag adds a flag that names a commit.
func (a *app) atFlag(cmd *cobra.Command, into *table.At, name, usage string) {
	cmd.Flags().Var(parsed(into, func(text string) (table.At, error) {
		if _, err := parseNonBlank(text); err != nil {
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
