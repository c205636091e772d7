// Package fault classes errors by what the caller should do next. A classed error prints only its own
// message; errors.Is finds the class.
package fault

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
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

// ErrRaced marks those conflicts that may be gone at a transaction's next attempt, unlike one with a stream's claim.
var ErrRaced = errors.New("another commit came first")

// ErrDenied marks those invalid requests that are refused for who makes them, or from where.
var ErrDenied = errors.New("denied")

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

// Racedf formats an error of class ErrConflict that is ErrRaced too.
func Racedf(format string, args ...any) error { return classed{ErrRaced, Conflictf(format, args...)} }

// Deniedf formats an error of class ErrInvalid that is ErrDenied too.
func Deniedf(format string, args ...any) error { return classed{ErrDenied, Invalidf(format, args...)} }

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
	place, cause := Place(e.Column, e.Err)
	return fmt.Sprintf("row %d, column %s: %v", e.Row, place, cause)
}

func (e *Row) Unwrap() []error { return []error{ErrInvalid, e.Err} }

// Inside is a fault in one part of a nested value.
type Inside struct {
	Path string // from the value to the part, such as "[2].qty"
	Err  error
}

func (e *Inside) Error() string {
	return fmt.Sprintf("at %s: %v", strings.TrimPrefix(e.Path, "."), e.Err)
}

func (e *Inside) Unwrap() error { return e.Err }

// Within returns a fault in the part of a value that one step leads to. If err is an *Inside, the step starts its path.
func Within(step string, err error) error {
	if inner, ok := err.(*Inside); ok { //nolint:errorlint // a wrapped one has its path in the message already
		return &Inside{step + inner.Path, inner.Err}
	}
	return &Inside{step, err}
}

// Place splits a fault in a column's value into where it is, in quotes, such as "items[2].qty", and what it is.
func Place(column string, err error) (place string, cause error) {
	place = strconv.Quote(column)
	if inner, ok := err.(*Inside); ok { //nolint:errorlint // as in Within
		return place[:len(place)-1] + inner.Path + `"`, inner.Err
	}
	return place, err
}

// Suggest returns `; did you mean "x"?` for the known name nearest to a mistyped one, or "" if none is near.
func Suggest(name string, known []string) string {
	const longest = 256 // bounds the quadratic comparison
	best, least := "", min(len(name)/3+1, 3)+1
	for _, candidate := range known {
		if len(name) > longest || len(candidate) > longest {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < least && d < len(candidate) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// distance counts the insertions, deletions, substitutions and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = old[j-1]
			if a[i-1] != b[j-1] {
				row[j] = 1 + min(old[j-1], old[j], row[j-1])
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
