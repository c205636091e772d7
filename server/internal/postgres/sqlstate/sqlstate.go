// Package sqlstate gives errors the codes by which PostgreSQL's clients tell them apart.
package sqlstate

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

// Code is an SQLSTATE.
type Code string

// The codes that the server gives by name.
const (
	Success             Code = "00000"
	Warning             Code = "01000"
	ProtocolViolation   Code = "08P01"
	NotSupported        Code = "0A000"
	OutOfRange          Code = "22003"
	BadEncoding         Code = "22021"
	BadParameterValue   Code = "22023"
	BadText             Code = "22P02"
	BadBinary           Code = "22P03"
	BadCopyFormat       Code = "22P04"
	ActiveTransaction   Code = "25001"
	ReadOnlyTransaction Code = "25006"
	NoTransaction       Code = "25P01"
	FailedTransaction   Code = "25P02"
	IdleTransaction     Code = "25P03"
	UnknownStatement    Code = "26000"
	BadAuthorization    Code = "28000"
	BadPassword         Code = "28P01"
	UnknownCursor       Code = "34000"
	UnknownSavepoint    Code = "3B001"
	Denied              Code = "42501"
	SyntaxError         Code = "42601"
	DuplicateColumn     Code = "42701"
	UnknownColumn       Code = "42703"
	UnknownObject       Code = "42704"
	UnknownTable        Code = "42P01"
	UnknownParameter    Code = "42P02"
	DuplicateCursor     Code = "42P03"
	DuplicateStatement  Code = "42P05"
	LimitExceeded       Code = "54000"
	WrongState          Code = "55000"
	FixedSetting        Code = "55P02"
	Cancelled           Code = "57014"
	Shutdown            Code = "57P01"
	Internal            Code = "XX000"
)

type coded struct {
	code Code
	error
}

// Errorf formats an error that has the code.
func (c Code) Errorf(format string, args ...any) error { return coded{c, fmt.Errorf(format, args...)} }

// rule gives a code to the errors of a class whose messages match a pattern. Either may be nil.
type rule struct {
	class   error
	pattern *regexp.Regexp
	code    Code
}

func invalid(pattern string, code Code) rule {
	return rule{table.ErrInvalid, regexp.MustCompile(pattern), code}
}

// rules are tried in order. A class says what a caller should do next, which is coarser than an SQLSTATE, and DuckDB tells
// its errors apart by their words alone.
var rules = []rule{
	{core.ErrStatementTime, nil, Cancelled},
	{core.ErrTooManyConnections, nil, "53300"},
	{core.ErrRevoked, nil, BadAuthorization},
	{table.ErrDenied, nil, Denied},
	{table.ErrUncertain, nil, "40003"},
	{remote.ErrUnavailable, nil, "57P03"},
	{table.ErrConflict, nil, "40001"},
	{table.ErrFenced, nil, WrongState},
	{table.ErrExpired, nil, "72000"},
	{table.ErrCorrupt, nil, "XX001"},
	{table.ErrClosed, nil, Shutdown},
	{table.ErrExists, nil, "42P07"},
	{table.ErrNotFound, regexp.MustCompile(`no (commit|tag)|^(commit|tag) `), UnknownObject},
	{table.ErrNotFound, nil, UnknownTable},
	{nil, regexp.MustCompile(`(?i)^out of memory`), "53200"},
	{nil, regexp.MustCompile(`no space left on device|disk is full`), "53100"},
	invalid(`^Parser Error`, SyntaxError),
	invalid(`^Permission Error`, Denied),
	invalid(`^Not implemented Error`, NotSupported),
	invalid(`^Catalog Error: Type`, UnknownObject),
	invalid(`^Catalog Error: .*Function|^Binder Error: (No function matches|Could not choose|Macro|Cannot compare)`, "42883"),
	invalid(`^Catalog Error|^Binder Error: Referenced table|^Invalid Input Error: relation .* does not exist`, UnknownTable),
	invalid(`^Invalid Input Error: (type|schema) .* does not exist|^Invalid Input Error: unrecognized configuration`, UnknownObject),
	invalid(`^Binder Error: Ambiguous`, "42702"),
	invalid(`^Binder Error: .*(Referenced column|does not have a column|Could not find key)|unknown column|has no column`, UnknownColumn),
	invalid(`^Binder Error: .*(GROUP BY|aggregate)`, "42803"),
	invalid(`^Binder Error: .*(type|cast)`, "42804"),
	invalid(`^Binder Error`, SyntaxError),
	invalid(`^[\w ]+ Error: Division by zero`, "22012"),
	invalid(`^[\w ]+ Error: More than one row`, "21000"),
	invalid(`^Conversion Error: .*(date|time\w*) field value out of range`, "22008"),
	invalid(`^Conversion Error: invalid (date|time)|is not a (date|time)`, "22007"),
	invalid(`^Out of Range Error|out of range|does not fit`, OutOfRange),
	invalid(`^Conversion Error|^Invalid Input Error: Malformed JSON|^(row|line) \d+, column ".* is not `, BadText),
	invalid(`^[\w ]+ Error: `, BadParameterValue),
	invalid(`cannot be NULL|lacks the key column`, "23502"),
	invalid(`^MERGE would insert the key`, "23505"),
	invalid(`would change the row of the key .* twice`, "21000"),
	invalid(`is not supported|cannot set the|has no key|takes no `, NotSupported),
	invalid(`is a (plain )?view, which`, "42809"),
	invalid(`unknown type`, UnknownObject),
	invalid(`named twice|is already a column`, DuplicateColumn),
	invalid(`^line \d+, column \d+: |^each row has \d+ values`, SyntaxError),
	{table.ErrInvalid, nil, "22000"},
}

// Of returns the code of an error.
func Of(err error) Code {
	if own, ok := errors.AsType[coded](err); ok {
		return own.code
	}
	for _, r := range rules {
		if (r.class == nil || errors.Is(err, r.class)) && (r.pattern == nil || r.pattern.MatchString(err.Error())) {
			return r.code
		}
	}
	return Internal
}
