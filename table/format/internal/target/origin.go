package target

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
)

// Batch is rows for a table, and where they came from. Whoever is handed one releases it.
type Batch struct {
	Record arrow.RecordBatch
	Origin
	Records *Records // nil unless its bad records can be set aside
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
	located := o.Refuse(row, column, err)
	return fault.Invalidf("%s%w", located.place(), located.Cause)
}

// Refuse is Locate for a fault that is the record's alone.
func (o Origin) Refuse(row int, column string, err error) *RecordError {
	if row >= 0 && row < len(o.Steps) {
		row = int(o.Steps[row])
	}
	if column != "" {
		place, cause := fault.Place(fmt.Sprintf("%.255s", column), withFieldAdvice(err))
		err = fmt.Errorf("column %s: %w", place, cause)
	}
	return &RecordError{o.File, o.Unit, o.First + int64(row), column, err}
}

// AtLine is Origin.Locate for one line of a file.
func AtLine(file string, line int64, column string, err error) error {
	return Origin{File: file, Unit: "line", First: line}.Locate(0, column, err)
}
