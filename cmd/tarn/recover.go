package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

func (a *app) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover URL DIR",
		Short: "Make a lake from a remote",
		Long: `Make a lake in a folder that is new or empty, from what was shipped to s3://BUCKET/PREFIX or
file:///PATH. If it is cut off, the same command goes on with what is there.

A lake of the newest moment takes the remote over when it first ships there, and the old lake
is then fenced. Streams and mirrors go on from where the recovered lake stands.`,
		Example: `  tarn recover s3://lakes/shop lake
  tarn recover s3://lakes/shop yesterday --at 2024-03-01T10:00:00Z`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
	}
	var o remote.RecoverOptions
	cmd.Flags().Var(parsed(&o.At, parseMoment), "at", "the last moment that was shipped with no commit after this `TIME` (default: the newest)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		url, dir := args[0], args[1]
		if err := checkRemote("URL", url); err != nil {
			return err
		}
		store, err := openStore(cmd.Context(), url)
		if err != nil {
			return err
		}
		var stop func()
		o.Progress, stop = a.showTransfer("recovering")
		made, err := remote.Recover(cmd.Context(), store, dir, o)
		stop()
		if err != nil {
			return err
		}
		var size string
		if made.Files > 0 { // small commits are in no data file
			size = fmt.Sprintf(", with %s in %s", bytesText(made.Bytes), count(made.Files, "data file"))
		}
		a.say("recovered %s as of %s%s", dir, made.Moment.Format(time.RFC3339Nano), size)
		if made.Published > 0 {
			a.say("%s will go on in the remote; for Iceberg in %s itself, run tarn publish, unless auto-publish is set", count(made.Published, "published table"), dir)
		}
		if made.Newest {
			a.say("nothing ships it yet; to take the remote over: tarn --lake %s service --replicate %s", dir, url)
		} else {
			a.say("nothing ships it yet; the remote has later moments, so ship this lake to another URL")
		}
		return nil
	}
	return cmd
}

func parseMoment(text string) (time.Time, error) {
	at, _ := table.ParseAt(text)
	moment, ok := at.Time()
	if !ok || moment.IsZero() {
		return moment, errors.New("give a time, such as 2024-03-01T10:00:00Z")
	}
	return moment, nil
}
