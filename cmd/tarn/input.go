package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // --time-zone works on a system with no zone files

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table/format"
)

// inputFlags adds the flags that say how to read files, and returns their names.
func (a *app) inputFlags(cmd *cobra.Command, o *format.Options) []string {
	o.Stdin = a.stdin
	o.OnWarning = func(message string) { a.say("tarn: warning: %s", message) }
	flags := cmd.Flags()
	choiceFlag(cmd, &o.Format, "format", "the files' `FORMAT`: %s (default by content)",
		"csv", "jsonl", "json", "parquet", "arrow", "debezium", "canal", "maxwell")
	flags.StringVar(&o.Delimiter, "delimiter", "", "the `CHARACTER` between CSV cells, or tab (default by content)")
	flags.StringVar(&o.Encoding, "encoding", "", "the text's `ENCODING`, such as windows-1251 (default UTF-8, UTF-16 or Windows-1252)")
	choiceFlag(cmd, &o.DateOrder, "date-order", "the `ORDER` of a date such as 03/04/2024: %s", "dmy", "mdy", "ymd")
	flags.StringVar(&o.Decimal, "decimal", "", "the decimal `MARK` of a number such as 1,234: . or ,")
	flags.Var(parsed(&o.TimeZone, parseZone), "time-zone", "the `ZONE` of times that have none, such as UTC, Europe/Oslo or +02:00")
	flags.StringArrayVar(&o.Nulls, "null", nil, "a `SPELLING` of NULL besides the empty cell, such as NA (repeats)")
	choiceFlag(cmd, &o.Escape, "escape", "the `ESCAPE` of text as MySQL and PostgreSQL export it: %s", "backslash")
	choiceFlag(cmd, &o.Quote, "quote", "with --escape, the `QUOTE` that encloses cells: %s (default by content)", "double", "none")
	flags.Var(nonBlank(&o.OpColumn), "op-column", "the `COLUMN` that holds each row's op, such as I, U or D, or a boolean that says deleted")
	flags.StringVar(&o.SourceTable, "source-table", "", "take only the change-capture messages of the table with this `NAME`")
	flags.BoolVar(&o.ExactTypes, "exact-types", false, "infer lists, structs and maps, and keep a file's own uuid and time, for new columns")
	return []string{"exact-types", "format", "delimiter", "encoding", "date-order", "decimal", "time-zone", "null", "escape", "quote", "op-column", "source-table"}
}

func parseTimeUnit(text string) (time.Duration, error) {
	if !slices.Contains([]string{"s", "ms", "us", "ns"}, text) {
		return 0, errors.New("use s, ms, us or ns")
	}
	return time.ParseDuration("1" + text)
}

func parseZone(text string) (*time.Location, error) {
	for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(layout, text); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(text, offset), nil
		}
	}
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" {
		return nil, errors.New("give a zone such as UTC, Europe/Oslo, Local or +02:00")
	}
	return zone, nil
}

// inferSchema returns the columns of a table that can take a file.
func (a *app) inferSchema(ctx context.Context, path string, o format.Options) (*arrow.Schema, error) {
	in, err := format.Open([]string{path}, o)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	defer a.showProgress("reading "+path, func() progress { return progressOf(in) })()
	return in.Schema(ctx)
}

func progressOf(in *format.Input) progress {
	read, size := in.Progress()
	if size < 0 {
		return progress{done: read, note: bytesText(read)}
	}
	return progress{read, size, fmt.Sprintf("%s of %s", bytesText(read), bytesText(size))}
}
