// Package failure makes errors of package table's classes.
package failure

import (
	"fmt"

	"github.com/tarnlake/tarn/table"
)

type classed struct {
	error
	class error
}

func (e classed) Unwrap() []error { return []error{e.error, e.class} }

// Errorf is fmt.Errorf for an error of a class, which its text does not show.
func Errorf(class error, format string, args ...any) error {
	return classed{fmt.Errorf(format, args...), class}
}

// Invalidf is Errorf for [table.ErrInvalid].
func Invalidf(format string, args ...any) error { return Errorf(table.ErrInvalid, format, args...) }
