package mirror

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/table"
)

// rowCount returns "1 row" or "1,200 rows".
func rowCount(n int64) string {
	if n == 1 {
		return "1 row"
	}
	var lower string
	for ; n >= 1000; n /= 1000 {
		lower = fmt.Sprintf(",%03d", n%1000) + lower
	}
	return fmt.Sprint(n, lower, " rows")
}

// writeError names the way out of a batch that the lake refuses.
func writeError(name string, l layout, err error) error {
	if bad, ok := errors.AsType[*table.RowError](err); ok && bad.Column != "" {
		isText := slices.ContainsFunc(l.stored, func(f arrow.Field) bool { return f.Name == bad.Column && table.TypeName(f) == "string" })
		return valueError(name, bad.Column, isText, bad.Err)
	} else if errors.Is(err, table.ErrInvalid) {
		return fmt.Errorf("table %q: %w; if it was altered in the lake, use --recopy %[1]s", name, err)
	}
	return err
}

// ValueError is the error for a value that its column's type cannot hold.
func ValueError(t *catalog.Table, column int, cause error) error {
	return valueError(t.FullName(), t.Columns[column].Name, false, cause)
}

func valueError(table, column string, isText bool, cause error) error {
	var asText string
	if !isText {
		asText = fmt.Sprintf("use --type %s.%s=string to mirror the column as text, ", table, column)
	}
	return failure.Invalidf("%s.%s: %w; %smend the value at the source and use --recopy %[1]s, or leave the table out of --tables", table, column, cause, asText)
}
