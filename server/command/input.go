package command

import (
	"errors"
	"time"
	_ "time/tzdata" // --time-zone works on a system with no zone files

	"github.com/tarnlake/tarn/table/format"
)

// InputFlags returns the flags that say how to read files, which fill o.
func InputFlags(o *format.Options) []Flag {
	return []Flag{
		Choice(&o.Format, "format", "the files' `FORMAT`: %s (default by content)", "csv", "jsonl", "json", "parquet", "arrow", "debezium", "canal", "maxwell"),
		text(&o.Delimiter, "delimiter", "the `CHARACTER` between CSV cells, or tab (default by content)"),
		text(&o.Encoding, "encoding", "the text's `ENCODING`, such as windows-1251 (default UTF-8, UTF-16 or Windows-1252)"),
		Choice(&o.DateOrder, "date-order", "the `ORDER` of a date such as 03/04/2024: %s", "dmy", "mdy", "ymd"),
		text(&o.Decimal, "decimal", "the decimal `MARK` of a number such as 1,234: . or ,"),
		parsed(&o.TimeZone, parseZone, "time-zone", "the `ZONE` of times that have none, such as UTC, Europe/Oslo or +02:00"),
		parsed(&o.Nulls, func(spelling string) ([]string, error) { return append(o.Nulls, spelling), nil },
			"null", "a `SPELLING` of NULL besides the empty cell, such as NA (repeats)"),
		Choice(&o.Escape, "escape", "the `ESCAPE` of text as MySQL and PostgreSQL export it: %s", "backslash"),
		Choice(&o.Quote, "quote", "with --escape, the `QUOTE` that encloses cells: %s (default by content)", "double", "none").needing("escape"),
		Name(&o.OpColumn, "op-column", "the `COLUMN` that holds each row's op, such as I, U or D, or a boolean that says deleted"),
		text(&o.SourceTable, "source-table", "take only the change-capture messages of the table with this `NAME`"),
		toggle(&o.ExactTypes, "exact-types", "infer lists, structs and maps, and keep a file's own uuid and time, for new columns").needing("evolve"),
	}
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
