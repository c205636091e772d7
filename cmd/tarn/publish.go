package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
)

func (a *app) publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish TABLE",
		Short: "Publish a table's newest commit as an Apache Iceberg snapshot",
		Long: `Publish a table's newest commit as a snapshot of an Apache Iceberg table, and print the path
of its metadata file. No base file is copied. "tarn service --iceberg" serves the published
tables as a catalog, and the setting auto-publish keeps one fresh.`,
		Example: `  tarn publish videos
  tarn alter videos --set auto-publish=true`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the snapshot as JSON")
	cmd.RunE = a.onTable(writing, func(ctx context.Context, t *table.Table, _ []string) error {
		stop := a.showProgress("publishing", nil)
		p, err := iceberg.Publish(ctx, t)
		stop()
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(a.stdout).Encode(p)
		case p.Added:
			a.say("published commit %d of %s as snapshot %d", p.Commit, t.Name(), p.Snapshot)
		default:
			a.say("commit %d of %s is published already, as snapshot %d", p.Commit, t.Name(), p.Snapshot)
		}
		_, err = fmt.Fprintln(a.stdout, p.Metadata)
		return err
	})
	return cmd
}

// tokenVariable holds the catalog's token. No flag does, since every user of a machine can read those.
const tokenVariable = "TARN_ICEBERG_TOKEN"

func icebergFlags(cmd *cobra.Command) *endpoint {
	e := &endpoint{name: "iceberg"}
	cmd.Flags().Var(parsed(&e.address, parseAddress), e.name,
		"serve the published tables as a read-only Iceberg REST catalog at this `ADDRESS`, such as 127.0.0.1:8181")
	file := cmd.Flags().String("iceberg-token-file", "",
		"the `FILE` with the catalog's bearer token, which any address but loopback needs (default $"+tokenVariable+")")
	e.handler = func(lake *table.Lake) (http.Handler, error) {
		token, err := readToken(*file)
		if err != nil {
			return nil, err
		}
		catalog, err := iceberg.NewCatalog(lake, iceberg.CatalogOptions{Token: token, Address: e.address})
		if err != nil && token == "" {
			return nil, usagef("%v; give one with --iceberg-token-file or $%s", err, tokenVariable)
		}
		return catalog, err
	}
	return e
}

func readToken(file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	data, err := os.ReadFile(file)
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && token == "" {
		err = fmt.Errorf("%s holds no token", file)
	}
	return token, err
}
