package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIR|URL",
		Short: "Copy the lake as it is at one moment, or ship it to a remote",
		Long: `Copy the lake as it is at one moment into a folder that is new or empty, while writers go on.
The copy is a lake: use it with --lake, or move it into the place of a lost one.

With s3://BUCKET/PREFIX or file:///PATH, ship only what that remote lacks. It keeps its
earlier moments too: read it with --lake URL, or make a lake of it with tarn recover.`,
		Example: `  tarn backup /backups/monday
  tarn backup s3://lakes/shop --keep 30d`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
	}
	var o remote.ShipOptions
	cmd.Flags().Var(parsed(&o.Keep, parseKeep), "keep", "remove a remote's moments that are older than this `DURATION`, such as 30d (default: remove none)")
	forget := cmd.Flags().Bool("forget", false, "ship nothing, and stop reporting how far this remote lags")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return excludes(cmd, "forget", "keep") }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *forget:
			return a.withLake(writing, func(lake *table.Lake) error {
				return a.sayOnSuccess(remote.Forget(cmd.Context(), lake, args[0]), "forgot %s, which keeps what it has", args[0])
			})
		case isRemote(args[0]):
			return a.withLake(writing, func(lake *table.Lake) error { return a.ship(cmd.Context(), lake, args[0], o) })
		case given(cmd, "keep"):
			return usagef("--keep is for a remote, which is s3://BUCKET/PREFIX or file:///PATH")
		}
		return a.withLake(reading, func(lake *table.Lake) error {
			stop := a.showProgress("backing up", nil)
			err := lake.Backup(cmd.Context(), args[0])
			stop()
			if errors.Is(err, table.ErrInvalid) && strings.Contains(args[0], "://") {
				return fmt.Errorf("%w; a remote is s3://BUCKET/PREFIX or file:///PATH", err)
			}
			return a.sayOnSuccess(err, "backed up %s to %s", a.lakeDir(), args[0])
		})
	}
	return cmd
}

func (a *app) ship(ctx context.Context, lake *table.Lake, url string, o remote.ShipOptions) error {
	store, err := openStore(ctx, url)
	if err != nil {
		return err
	}
	var stop func()
	o.Progress, stop = a.showTransfer("shipping")
	shipped, err := remote.Ship(ctx, lake, store, o)
	stop()
	if shipped.Bytes == 0 {
		return a.sayOnSuccess(err, "backed up %s to %s, with nothing to upload", a.lakeDir(), url)
	}
	return a.sayOnSuccess(err, "backed up %s to %s: uploaded %s, with %s", a.lakeDir(), url, bytesText(shipped.Bytes), count(shipped.Files, "data file"))
}
