// Package fault classes errors by what the caller should do next. A classed error prints only its own
// message; errors.Is finds the class.
package fault

import (
	"errors"
	"fmt"
)

// The classes. Package table documents what each one means to a caller.
var (
	ErrInvalid   = errors.New("invalid")
	ErrNotFound  = errors.New("not found")
	ErrExists    = errors.New("already exists")
	ErrConflict  = errors.New("conflict")
	ErrFenced    = errors.New("fenced")
	ErrExpired   = errors.New("expired")
	ErrCorrupt   = errors.New("corrupt")
	ErrUncertain = errors.New("outcome uncertain")
	ErrClosed    = errors.New("closed")
)

type classed struct{ class, cause error }

func (e classed) Error() string   { return e.cause.Error() }
func (e classed) Unwrap() []error { return []error{e.class, e.cause} }

// Errorf formats an error of the given class, as fmt.Errorf does.
func Errorf(class error, format string, args ...any) error {
	return classed{class, fmt.Errorf(format, args...)}
}

// Invalidf formats an error of class ErrInvalid.
func Invalidf(format string, args ...any) error { return Errorf(ErrInvalid, format, args...) }

// NotFoundf formats an error of class ErrNotFound.
func NotFoundf(format string, args ...any) error { return Errorf(ErrNotFound, format, args...) }

// Conflictf formats an error of class ErrConflict.
func Conflictf(format string, args ...any) error { return Errorf(ErrConflict, format, args...) }

// Corruptf formats an error of class ErrCorrupt.
func Corruptf(format string, args ...any) error { return Errorf(ErrCorrupt, format, args...) }

// Row is bad input in one row of a batch. Its class is ErrInvalid.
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

func (e *Row) Unwrap() []error { return []error{ErrInvalid, e.Err} }
