package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/server/command"
	"github.com/tarnlake/tarn/table"
)

func (a *app) streamCommand() *cobra.Command {
	return commandSet("stream", "List a table's named writers, and commit or abort their prepared epochs",
		a.streamListCommand(), a.streamCommitCommand(), a.streamAbortCommand(), a.streamDropCommand())
}

func streamCells(r command.Stream) []any {
	state := r.State
	if r.Binary != nil {
		state = fmt.Sprintf("(%s)", count(len(r.Binary), "byte"))
	}
	return []any{
		r.Name, numberOrNull(r.Epoch), orNull(state), orNull(strings.Trim(fmt.Sprint(r.Prepared), "[]")),
		orNull(strings.Join(r.Claims, " ")), orNull(r.Position), orNull(r.Commit), orNull(r.Time),
	}
}

func (a *app) streamListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list TABLE", Short: "List a table's streams, and how far they have come", Example: "  tarn stream list videos"}
	columns := "stream string, epoch int64, state string, prepared string, claims string, position int64, commit int64, time timestamptz"
	l := listFlags(a, cmd, columns, streamCells)
	cmd.RunE = a.onTable(reading, func(ctx context.Context, t *table.Table, _ []string) error {
		return l.printAll(command.Streams(ctx, t))
	})
	return cmd
}

func (a *app) streamCommitCommand() *cobra.Command {
	var epoch int64
	return &cobra.Command{
		Use:     "commit TABLE STREAM EPOCH",
		Short:   "Commit the prepared epochs up to one",
		Long:    "Commit a stream's prepared epochs up to one, in order. It is safe to repeat, and fences no writer.",
		Example: "  tarn stream commit videos counters 7",
		PreRunE: numberArgument(&epoch),
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, args []string) error {
			commits, err := t.CommitEpoch(ctx, args[0], epoch)
			for _, c := range commits {
				a.say("committed epoch %d of stream %s, %s, as commit %d", *c.Epoch, args[0], count(c.Rows, "row"), c.Number)
			}
			if err != nil || len(commits) == 0 {
				return a.sayOnSuccess(err, "epoch %d of stream %s is already committed", epoch, args[0])
			}
			a.maintain(ctx, t)
			return nil
		}),
	}
}

func (a *app) streamAbortCommand() *cobra.Command {
	var epoch int64
	return &cobra.Command{
		Use:     "abort TABLE STREAM EPOCH",
		Short:   "Give up a prepared epoch",
		Long:    "Give up a prepared epoch and its rows. It is safe to repeat, and fences no writer.",
		Example: "  tarn stream abort videos counters 8",
		PreRunE: numberArgument(&epoch),
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, args []string) error {
			return a.sayOnSuccess(t.AbortEpoch(ctx, args[0], epoch), "aborted epoch %d of stream %s", epoch, args[0])
		}),
	}
}

func (a *app) streamDropCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "drop TABLE STREAM",
		Short:   "Forget a stream with its epochs, state and claims",
		Long:    "Forget a stream with its epochs, state, claims and prepared rows. The rows that it committed stay.",
		Example: "  tarn stream drop videos counters",
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, args []string) error {
			return a.sayOnSuccess(t.DropStream(ctx, args[0]), "dropped stream %s of %s", args[0], t.Name())
		}),
	}
}
