package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

// app is one run of the program: its streams and its global flags.
type app struct {
	life   context.Context // ends at an interrupt
	stdin  *os.File
	stdout standardOutput
	stderr *os.File

	lakeFlag string
	memory   int64
	verbose  bool
	replica  remote.ReplicaOptions
}

// section is a heading of the help, and the commands under it.
type section struct {
	title    string
	commands []*cobra.Command
}

func (a *app) sections() []section {
	return []section{
		{"Rows", []*cobra.Command{
			a.mirrorCommand(),
			a.writeCommand(),
			a.deleteCommand(), a.eraseCommand(),
			a.scanCommand(),
			a.getCommand(),
			a.changesCommand(),
			a.sqlCommand(),
		}},
		{"Tables", []*cobra.Command{
			a.createCommand(),
			a.tablesCommand(),
			a.describeCommand(),
			a.alterCommand(),
			a.renameCommand(),
			a.dropCommand(),
			a.viewCommand(),
		}},
		{"History and streams", []*cobra.Command{
			a.logCommand(),
			a.tagCommand(),
			a.restoreCommand(),
			a.streamCommand(),
			a.consumerCommand(),
		}},
		{"Upkeep", []*cobra.Command{
			a.serviceCommand(),
			a.userCommand(),
			a.compactCommand(),
			a.growCommand(),
			a.cleanCommand(),
			a.publishCommand(),
			a.verifyCommand(),
			a.backupCommand(),
			a.recoverCommand(),
		}},
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tarn",
		Short: "An embedded lakehouse: tables that take streams of upserts and serve scans, lookups and changes",
		Long: `Tarn keeps tables in a folder, the lake. They take streams of upserts and deletes,
and serve scans, lookups and changes, to any number of processes at once.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 conflict or fenced.`,
		Example: `  tarn create videos --schema 'id int64, title string, views int64' --key id
  tarn write videos videos.csv
  tarn scan videos --where 'views > 1000'`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cobra.EnableCommandSorting = false
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(suggestFlag)

	a.memory = defaultMemory
	flags := root.PersistentFlags()
	flags.Var(nonBlank(&a.lakeFlag), "lake", "the lake's folder `DIR`, or a remote's URL to read it there (default $TARN_LAKE, else ./lake)")
	flags.Var(parsed(&a.memory, table.ParseSize), "memory", "the budget for buffers and caches, a `SIZE` such as 256MiB (default 1GiB)")
	flags.BoolVar(&a.verbose, "verbose", false, "log what maintenance does")
	_ = root.MarkPersistentFlagDirname("lake") // it exists
	a.replicaFlags(root)

	for _, s := range a.sections() {
		root.AddGroup(&cobra.Group{ID: s.title, Title: s.title + ":"})
		for _, cmd := range s.commands {
			cmd.GroupID = s.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.demoCommand())
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = checkHelpTopic
	}
	root.InitDefaultCompletionCmd()
	a.setUpCommands(root)
	return root
}

// setUpCommands gives every command below parent the argument check and the completion that follow from its Use line,
// and marks the errors of its work, to tell them from those of its usage.
func (a *app) setUpCommands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		a.setUpCommands(cmd)
		cmd.Flags().SortFlags = false
		if cmd.HasSubCommands() {
			cmd.Args, cmd.Run, cmd.RunE = cobra.ArbitraryArgs, nil, needsSubcommand
			continue
		}
		if cmd.Args == nil {
			cmd.Args = checkArguments
		}
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = a.completeArguments
		}
		if work := cmd.RunE; work != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error { return asWorkError(work(cmd, args)) }
		}
	}
}

// commandSet returns a command that only has subcommands.
func commandSet(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, SuggestionsMinimumDistance: 2}
	cmd.Example = strings.Join(mapSlice(children, func(child *cobra.Command) string { return child.Example }), "\n")
	cmd.AddCommand(children...)
	return cmd
}

func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
