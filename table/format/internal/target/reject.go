package target

import (
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
)

// RecordError is the fault of one record, which says nothing against the records around it. It matches fault.ErrInvalid.
type RecordError struct {
	File, Unit string
	Line       int64 // counted in Unit
	Column     string
	Cause      error // names the column, if one is at fault
}

func (e *RecordError) Error() string { return e.place() + e.Cause.Error() }

// place returns what precedes the cause in the message.
func (e *RecordError) place() string {
	separator := ": "
	if e.Column != "" {
		separator = ", "
	}
	return strings.TrimPrefix(fmt.Sprintf("%s %s %d%s", e.File, e.Unit, e.Line, separator), " ")
}

// Unwrap returns fault.ErrInvalid and the cause.
func (e *RecordError) Unwrap() []error { return []error{fault.ErrInvalid, e.Cause} }

// Reject is a bad record, and its place among the rows of a batch.
type Reject struct {
	From, To int // the rows that it gave; if there are none, the row that follows it
	Err      *RecordError
	Text     []byte
}

// Records tell of the records that a batch was made from. A batch has them if it was read under Rules.Reject.
type Records struct {
	// Rejects are the records that gave no rows because they are bad, in order.
	Rejects []Reject
	// Of identifies each row's record. Only a captured message gives several rows.
	Of []int32
	// Text returns a record as it was read. It works only until the reader is asked for its next batch.
	Text func(record int32) []byte
	// Headed says that a header, and not each record, chose the columns.
	Headed bool
}
