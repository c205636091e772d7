package mirror

import (
	"fmt"

	"github.com/tarnlake/tarn/table"
)

type classedError struct {
	error
	class error
}

func (e classedError) Unwrap() []error { return []error{e.error, e.class} }

// Errorf is fmt.Errorf for an error of one of package table's classes, which its text does not show.
func Errorf(class error, format string, args ...any) error {
	return classedError{fmt.Errorf(format, args...), class}
}

func invalidf(format string, args ...any) error { return Errorf(table.ErrInvalid, format, args...) }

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
