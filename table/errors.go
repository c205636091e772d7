package table

import "github.com/tarnlake/tarn/internal/fault"

// Errors are classed by what the caller should do next. Test for a class with [errors.Is]; the message says what
// went wrong and where.
var (
	// ErrInvalid is input that will never be accepted as it is. Nothing was changed.
	ErrInvalid = fault.ErrInvalid
	// ErrDenied is SQL that its connection may not run, as a write on one that only reads. It is ErrInvalid too.
	ErrDenied = fault.ErrDenied
	// ErrNotFound is a lake, table, row, commit, tag, stream, epoch or consumer that does not exist.
	ErrNotFound = fault.ErrNotFound
	// ErrExists is a name that is taken.
	ErrExists = fault.ErrExists
	// ErrConflict is a commit that another writer's stands in the way of. Read again and retry.
	ErrConflict = fault.ErrConflict
	// ErrFenced tells a stream's writer that a newer one has replaced it. It should stop.
	ErrFenced = fault.ErrFenced
	// ErrExpired is history that was cleaned. Start again from a later commit.
	ErrExpired = fault.ErrExpired
	// ErrCorrupt is a damaged file, which the message names. Restore it from a backup.
	ErrCorrupt = fault.ErrCorrupt
	// ErrUncertain is a commit that may or may not have happened. Open the lake again: it is whole or absent.
	ErrUncertain = fault.ErrUncertain
	// ErrClosed is the use of a lake, snapshot or writer after it was closed.
	ErrClosed = fault.ErrClosed
)
