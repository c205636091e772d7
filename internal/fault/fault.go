// Package fault classes errors by what the caller should do next. A classed error prints only its own
// message; errors.Is finds the class.
package fault

import (
	"errors"
	"fmt"
)

// The classes. Package table documents what each one means to a caller.
var (
	Invalid   = errors.New("invalid")
	NotFound  = errors.New("not found")
	Exists    = errors.New("already exists")
	Conflict  = errors.New("conflict")
	Fenced    = errors.New("fenced")
	Expired   = errors.New("expired")
	Corrupt   = errors.New("corrupt")
	Uncertain = errors.New("outcome uncertain")
	Closed    = errors.New("closed")
)

type classed struct{ class, cause error }

func (e classed) Error() string   { return e.cause.Error() }
func (e classed) Unwrap() []error { return []error{e.class, e.cause} }

// Errorf formats an error of the given class, as fmt.Errorf does.
func Errorf(class error, format string, args ...any) error {
	return classed{class, fmt.Errorf(format, args...)}
}

// Invalidf formats an error of class Invalid.
func Invalidf(format string, args ...any) error { return Errorf(Invalid, format, args...) }

// NotFoundf formats an error of class NotFound.
func NotFoundf(format string, args ...any) error { return Errorf(NotFound, format, args...) }

// Conflictf formats an error of class Conflict.
func Conflictf(format string, args ...any) error { return Errorf(Conflict, format, args...) }

// Corruptf formats an error of class Corrupt.
func Corruptf(format string, args ...any) error { return Errorf(Corrupt, format, args...) }

// Row is bad input in one row of a batch. Its class is Invalid.
type Row struct {
	Row    int    // counted from 0 within the batch
	Column string // empty if the whole row is at fault
	Err    error
}

func (e *Row) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("row %d: %v", e.Row, e.Err)
	}
	return fmt.Sprintf("row %d, column %q: %v", e.Row, e.Column, e.Err)
}

func (e *Row) Unwrap() []error { return []error{Invalid, e.Err} }
