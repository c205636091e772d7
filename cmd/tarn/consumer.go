package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) consumerCommand() *cobra.Command {
	return commandSet("consumer", "List, move and drop the named readers of a table's changes",
		a.consumerListCommand(), a.consumerAckCommand(), a.consumerDropCommand())
}

func (a *app) consumerListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list TABLE", Short: "List a table's consumers, and how far behind they are", Example: "  tarn consumer list videos"}
	l := listFlags(a, cmd, "consumer string, position int64, lag int64, time timestamptz", func(c table.Consumer) []any {
		return []any{c.Name, c.Position, c.Lag, orNull(c.Time)}
	})
	cmd.RunE = a.onTable(reading, func(ctx context.Context, t *table.Table, _ []string) error { return l.printAll(t.Consumers(ctx)) })
	return cmd
}

func (a *app) consumerAckCommand() *cobra.Command {
	var commit int64
	return &cobra.Command{
		Use:     "ack TABLE CONSUMER COMMIT",
		Short:   "Move a consumer to a commit that it has dealt with",
		Example: "  tarn consumer ack videos search-index 12",
		PreRunE: numberArgument(&commit),
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, args []string) error {
			return a.sayOnSuccess(t.Ack(ctx, args[0], commit), "consumer %s acknowledged commit %d of %s", args[0], commit, t.Name())
		}),
	}
}

func (a *app) consumerDropCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "drop TABLE CONSUMER",
		Short:   "Forget a consumer, and let the history that it keeps expire",
		Example: "  tarn consumer drop videos search-index",
		RunE: a.onTable(writing, func(ctx context.Context, t *table.Table, args []string) error {
			return a.sayOnSuccess(t.DropConsumer(ctx, args[0]), "dropped consumer %s of %s", args[0], t.Name())
		}),
	}
}
