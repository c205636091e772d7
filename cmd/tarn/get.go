package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get TABLE KEY...",
		Short: "Print the row of a key",
		Long: `Print the row of a key, given as one argument for each key column. With no such row
the exit status is 1. Put -- before a key that starts with a dash and is not a number.`,
		Example: `  tarn get videos 42
  tarn get flights 2001-01-01 LAX SFO --columns delay`,
	}
	var columns []string
	var at table.At
	a.columnsFlag(cmd, &columns)
	a.atFlag(cmd, &at, "at", "read the table as it was")
	out := a.outputFlags(cmd)
	cmd.RunE = a.onTable(reading, func(ctx context.Context, t *table.Table, args []string) error {
		snapshot, err := t.Snapshot(ctx, at)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		row, err := snapshot.Get(ctx, mapSlice(args, func(arg string) any { return strings.TrimPrefix(arg, notAFlag) }), columns...)
		if err != nil {
			return err
		}
		return out.printBatch(row)
	})
	return cmd
}

// notAFlag goes before an argument to keep it from being read as a flag. No real argument can contain it.
const notAFlag = "\x00"

// escapeNegativeKeys lets get take a key such as -7.
func escapeNegativeKeys(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Name() != "get" {
		return args
	}
	escaped := slices.Clone(args)
	for i := 1; i < len(args); i++ {
		before := cmd.Flag(strings.TrimPrefix(args[i-1], "--"))
		isValue := strings.HasPrefix(args[i-1], "--") && before != nil && before.NoOptDefVal == ""
		if len(args[i]) > 1 && args[i][0] == '-' && strings.Contains("0123456789.", args[i][1:2]) && !isValue {
			escaped[i] = notAFlag + args[i]
		}
	}
	return escaped
}
