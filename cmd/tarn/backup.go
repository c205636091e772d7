package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the lake as it is at one moment",
		Long: `Copy the lake as it is at one moment into a folder that is new or empty, while writers go on.
The copy is a lake: use it with --lake, or move it into the place of a lost one.`,
		Example: "  tarn backup /backups/monday",
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: a.onLake(reading, func(ctx context.Context, lake *table.Lake, args []string) error {
			stop := a.showProgress("backing up", nil)
			err := lake.Backup(ctx, args[0])
			stop()
			return a.sayOnSuccess(err, "backed up %s to %s", a.lakeDir(), args[0])
		}),
	}
}
