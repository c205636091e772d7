package main

import (
	"strings"

	"github.com/spf13/cobra"
)

type sqlFlags struct {
	output     *output
	stats      bool
	exactTypes bool
	fromStdin  bool // no QUERY is given
}

func (a *app) sqlCommand() *cobra.Command {
	var f sqlFlags
	cmd := &cobra.Command{
		Use:   "sql [QUERY]",
		Short: "Run SQL on the lake",
		Long: `Run SQL in DuckDB's dialect: the statements of QUERY, or else of stdin, or on a terminal
those typed at a prompt. Each statement that writes is one commit, unless it stands between
BEGIN and COMMIT.

Besides queries there are INSERT (an upsert, or with ON CONFLICT), UPDATE, DELETE, MERGE,
CREATE, ALTER and DROP of a TABLE or a VIEW, SHOW TABLES and DESCRIBE. The past is read with
table_at('t', commit), table_changes('t', since, until) and table_log('t').`,
		Example: `  tarn sql "select channel, sum(views) from videos group by 1"
  tarn sql "create table top primary key (id) as select * from videos where views > 1000"
  tarn sql "select * from table_at('videos', 12)" --output videos.parquet
  tarn sql < job.sql`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.sql(cmd.Context(), args, f) },
	}
	f.output = a.outputFlags(cmd)
	cmd.Flags().BoolVar(&f.stats, "stats", false, "say on stderr, in JSON, how much each statement read")
	cmd.Flags().BoolVar(&f.exactTypes, "exact-types", false, "keep TIME, UUID and nested types in results and in CREATE TABLE ... AS")
	return cmd
}

// escapeComments lets sql take a query that starts with a comment. A space before it changes nothing.
func escapeComments(root *cobra.Command, args []string) []string {
	if cmd, _, err := root.Find(args); err != nil || cmd.Name() != "sql" {
		return args
	}
	return mapSlice(args, func(arg string) string {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") && strings.ContainsAny(name, " \n") {
			return " " + arg
		}
		return arg
	})
}
