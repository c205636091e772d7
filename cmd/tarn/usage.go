package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarnlake/tarn/server/command"
)

// parameters returns the arguments that a command's Use line names, such as TABLE, FILE... and [QUERY].
func parameters(cmd *cobra.Command) []string {
	words := strings.Fields(cmd.Use)[1:]
	for i, word := range words {
		if strings.HasPrefix(strings.TrimLeft(word, "[("), "-") {
			return words[:i]
		}
	}
	return words
}

// checkArguments checks the number of arguments against the Use line.
func checkArguments(cmd *cobra.Command, args []string) error {
	names := parameters(cmd)
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return usagef("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) > len(names) && (len(names) == 0 || !strings.Contains(names[len(names)-1], "...")):
		return usagef("unexpected argument %q", args[len(names)])
	}
	return nil
}

func checkHelpTopic(help *cobra.Command, args []string) error {
	_, _, err := help.Root().Find(args)
	return err
}

func needsSubcommand(cmd *cobra.Command, args []string) error {
	names := mapSlice(cmd.Commands(), (*cobra.Command).Name)
	if len(args) == 0 {
		return usagef("%s needs a command: %s", cmd.Name(), oneOf(names))
	}
	return usagef("unknown command %q for %q; use %s", args[0], cmd.CommandPath(), oneOf(names))
}

// suggestFlag adds the nearest flag to the error for a mistyped one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	// Cobra's suggestions are for commands, so the flags stand in as those.
	flags := &cobra.Command{SuggestionsMinimumDistance: 2}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		flags.AddCommand(&cobra.Command{Use: f.Name, Run: func(*cobra.Command, []string) {}})
	})
	if near := flags.SuggestionsFor(unknown.GetSpecifiedName()); len(near) > 0 && unknown.GetSpecifiedShortnames() == "" {
		return fmt.Errorf("%w; did you mean --%s?", err, near[0])
	}
	return err
}

// needs refuses any of the flags without the one that they depend on.
func needs(cmd *cobra.Command, needed string, flags ...string) error {
	for _, flag := range flags {
		if given(cmd, flag) && !given(cmd, needed) {
			return usagef("--%s needs --%s", flag, needed)
		}
	}
	return nil
}

// excludes refuses a flag together with any of the others.
func excludes(cmd *cobra.Command, flag string, others ...string) error {
	for _, other := range others {
		if given(cmd, flag) && given(cmd, other) {
			return usagef("--%s cannot be used with --%s", flag, other)
		}
	}
	return nil
}

func given(cmd *cobra.Command, name string) bool {
	f := cmd.Flags().Lookup(name)
	return f.Changed && (f.Value.Type() != "bool" || f.Value.String() == "true")
}

// required returns a PreRunE that asks for some flags.
func required(flags ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if at := slices.IndexFunc(flags, func(flag string) bool { return !given(cmd, flag) }); at >= 0 {
			return usagef("--%s is missing", flags[at])
		}
		return nil
	}
}

// numberArgument returns a PreRunE that reads the last argument as a commit or an epoch.
func numberArgument(into *int64) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var n *int64
		last := len(args) - 1
		if err := command.Number(&n, "", "").Set(args[last]); err != nil {
			return usagef("%s cannot be %q: %v", parameters(cmd)[last], args[last], err)
		}
		*into = *n
		return nil
	}
}
