package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

const settingsHelp = `Settings, with their defaults:
  retain=1h            how long a commit stays readable after the next one
  bucket-size=128MiB   the size past which an extensible bucket grows
  tombstone-ttl=never  how long a delete's ordering value is remembered
  cluster-by=          columns to sort the files of a table without a key by
  bloom=               columns to build bloom filters for
  auto-compact=true    whether maintenance compacts and grows the table
  auto-publish=false   whether maintenance publishes it as an Iceberg table`

// settingFlag adds --set, which calls set for each use.
func settingFlag(cmd *cobra.Command, set func(name, value string)) {
	cmd.Flags().Var(parser(func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write a setting as name=value, such as retain=24h")
		}
		set(strings.TrimSpace(name), strings.TrimSpace(value))
		return nil
	}), "set", "a `SETTING`, as name=value (repeats)")

	settings := each(strings.Split(settingsHelp, "\n")[1:], func(line string) string {
		return strings.TrimSpace(line[:strings.Index(line, "=")+1])
	})
	completeFlag(cmd, "set", cobra.FixedCompletions(settings, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp))
}
