package target

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
)

// Batch is rows for a table, and where they came from. Whoever is handed one releases it.
type Batch struct {
	Record arrow.RecordBatch
	Origin
}

// Origin is where some rows came from.
type Origin struct {
	File  string
	Unit  string  // "line", "row" or "message"
	First int64   // the number of the first one, counted from 1
	Steps []int32 // for each row, how far it lies after First; nil if they follow one another
}

// Locate returns err as ErrInvalid, prefixed with the place of a row and, unless it is empty, a column's name.
func (o Origin) Locate(row int, column string, err error) error {
	if row >= 0 && row < len(o.Steps) {
		row = int(o.Steps[row])
	}
	place := strings.TrimPrefix(fmt.Sprintf("%s %s %d", o.File, o.Unit, o.First+int64(row)), " ")
	if column != "" {
		column, err = fault.Place(fmt.Sprintf("%.255s", column), withFieldAdvice(err))
		place += ", column " + column
	}
	return fault.Invalidf("%s: %w", place, err)
}

// AtLine is Origin.Locate for one line of a file.
func AtLine(file string, line int64, column string, err error) error {
	return Origin{File: file, Unit: "line", First: line}.Locate(0, column, err)
}
