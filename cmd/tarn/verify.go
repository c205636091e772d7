package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
)

func (a *app) verifyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every checksum and invariant of the lake",
		Long: `Read all that the lake has stored, history too, and check every checksum and invariant.
Name each damaged file, with the partitions and commits that it affects. Writers go on.`,
		Example: "  tarn verify\n  tarn verify --lake /backups/monday --json",
		RunE: a.onLake(reading, func(ctx context.Context, lake *table.Lake, _ []string) error {
			stop := a.showProgress("verifying", nil)
			v, err := lake.Verify(ctx)
			stop()
			if err != nil && !errors.Is(err, table.ErrCorrupt) {
				return err
			}
			if asJSON {
				return cmp.Or(err, printJSON(a.stdout, v))
			}
			checked := fmt.Sprintf("%s and %s (%s)", count(v.Tables, "table"), count(v.Files, "file"), bytesText(v.Bytes))
			if len(v.Damage) == 0 {
				return a.sayOnSuccess(err, "checked %s; nothing is damaged", checked)
			}
			for _, d := range v.Damage {
				a.say("%s", d)
			}
			return fmt.Errorf("the lake is corrupt: %s in %s", count(len(v.Damage), "fault"), checked)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as a line of JSON")
	return cmd
}
