package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) changesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes TABLE",
		Short: "Print how rows changed, commit by commit",
		Long: `Print how rows changed, commit by commit, with the columns _commit and _op before the
table's. A new row is +I and a removed one -D. A changed row is -U and then +U in retract
mode, and +U alone in upsert mode. Append mode gives the new rows of a table without a key.`,
		Example: `  tarn changes videos --from 10 --to 12
  tarn changes videos --consumer search-index --mode upsert --follow --format jsonl
  tarn changes videos --from snapshot | tarn write copy -`,
	}
	var q table.ChangeQuery
	flags := cmd.Flags()
	flags.Var(start(&q), "from", "start after this `COMMIT`, or with \"snapshot\" from the current rows (default the consumer's position, else 0)")
	flags.Var(optional(&q.To, parseNumber), "to", "end with this `COMMIT` (default the newest)")
	choiceFlag(cmd, &q.Mode, "mode", "the `MODE`: %s (default retract)", "retract", "upsert", "append")
	a.columnsFlag(cmd, &q.Columns)
	flags.Var(nonBlank(&q.Consumer), "consumer", "go on from the position stored under this `NAME`, and move it past what is printed")
	noAck := flags.Bool("no-ack", false, "leave the consumer's position as it is")
	flags.BoolVarP(&q.Follow, "follow", "f", false, "wait for further commits until stopped")
	out := a.outputFlags(cmd)
	completeFlag(cmd, "consumer", a.completeFrom(consumerNames))

	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return needs(cmd, "consumer", "no-ack") }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		how := reading
		if q.Consumer != "" {
			how = writing
		}
		return a.withTable(cmd.Context(), how, args[0], func(t *table.Table) error {
			f := &feed{table: t, query: q, output: out, acknowledges: q.Consumer != "" && !*noAck}
			return f.run(cmd.Context())
		})
	}
	return cmd
}

// start is the flag --from.
func start(q *table.ChangeQuery) parser {
	return func(text string) error {
		if q.From, q.FromSnapshot = nil, text == "snapshot"; q.FromSnapshot {
			return nil
		}
		if optional(&q.From, parseNumber).Set(text) != nil {
			return errors.New("give a commit's number, or snapshot")
		}
		return nil
	}
}
