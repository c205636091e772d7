package mirror

import (
	"context"
	"errors"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/vector"
)

// A Position is a place between two transactions of the source's log, in the source's own notation.
type Position = string

// Database is a source before any connection is made.
type Database interface {
	// Address names the database to the user. It has no password.
	Address() string
	// Connect connects for a mirror, whose id is fit for the names of what it makes at the source.
	Connect(ctx context.Context, id string) (Source, error)
	// Passing reports whether an error may go away by itself, as those of a dropped connection or a restarting server do.
	Passing(err error) bool
	// KeepsLog reports whether the source keeps its log until the mirror has acknowledged it.
	KeepsLog() bool
}

// Source is a connected database. It is safe for concurrent use.
type Source interface {
	// Server identifies the history that positions belong to. If it changes, they mean nothing.
	Server() string
	// DefaultSchema is the schema whose tables keep their bare names.
	DefaultSchema() string
	// Tables describes the tables that match, as they are now. It is called about once a second.
	Tables(ctx context.Context, match func(schema, name string) bool) ([]*catalog.Table, error)
	// Verify refuses a server that cannot mirror some tables, with the statements or settings that would let it. It may
	// return warnings.
	Verify(ctx context.Context, tables []*catalog.Table) (warnings []string, err error)
	// Begin makes at the source what a mirror needs, in place of any that it has, and returns a position to follow from.
	Begin(ctx context.Context) (Position, error)
	// Tend is called after each listing of a running mirror. It stops the logging of any other table, and says how much of
	// the log the source keeps for the mirror.
	Tend(ctx context.Context, tables []*catalog.Table) (retainedBytes int64, err error)
	// Now returns a position past every transaction that has committed. A log must reach it soon even if the source is idle.
	Now(ctx context.Context) (Position, error)
	// Open connects to the log. With aside it is read beside a running mirror, which must not notice, and it has to keep
	// any position that the mirror stores from now on readable.
	Open(ctx context.Context, aside bool) (Log, error)
	// Snapshot readies a snapshot of a table, and may wait for as long as that takes. From its return until the snapshot is
	// closed, the table cannot be altered. With aside it changes nothing at the source. It may return ErrChanged.
	Snapshot(ctx context.Context, t *catalog.Table, aside bool) (Snapshot, error)
	// Drop removes all that the mirror made at the source.
	Drop(ctx context.Context) error
	Close()
}

// Folding is a source that may store the names of tables in another case than they are written in.
type Folding interface {
	Fold(name string) string
}

// Log is the source's log. One goroutine uses it.
type Log interface {
	// Start makes the log begin at a position. If the source can no longer do that, the error is a [LostError].
	Start(ctx context.Context, from Position) error
	// Next gives one whole transaction to the sink, and returns the time at which it committed. If none begins within wait,
	// it returns the zero time; the position may have moved all the same.
	Next(ctx context.Context, to *Sink, wait time.Duration) (committed time.Time, err error)
	// Position is that after the last transaction.
	Position() Position
	// Reached reports whether the log is at a position, or past it.
	Reached(Position) bool
	// Transaction names the one that Next is in, for [Snapshot.Contains].
	Transaction() string
	// Reconcile is called between transactions, once the log has passed the moment at which the source described a table
	// as now. Where the log itself does not tell of every alteration, it calls [Target.Alter] or [Target.Doubt].
	Reconcile(ctx context.Context, t *Target, now *catalog.Table) error
	// Acknowledge tells the source that everything up to a position is durable in the lake.
	Acknowledge(Position)
	// Close sends the last acknowledgement, if it can.
	Close()
}

// Snapshot is one table at one moment.
type Snapshot interface {
	// Take fixes the moment. The log waits meanwhile, so it must be quick. It returns the table as it was then, and a position
	// past every transaction that the snapshot contains. It may return ErrChanged.
	Take(ctx context.Context) (*catalog.Table, Position, error)
	// Contains reports whether the snapshot has the changes of a transaction.
	Contains(transaction string) bool
	// Estimate returns roughly how many rows there are, or 0.
	Estimate() int64
	// Read adds every row to rows that it gets from newRows, which it may call once for each of its goroutines.
	Read(ctx context.Context, newRows func() *vector.Rows) error
	// Close lets go of the table. It is safe to repeat, and Contains still works.
	Close()
}

// Overlapping is a snapshot of a table with a key, which may have some transactions beyond those that it says it contains. The log
// applies them again, and so must give whole rows.
type Overlapping interface {
	Snapshot
	// MayContain reports false for a transaction that the snapshot surely lacks.
	MayContain(transaction string) bool
}

// ErrChanged says that a table was dropped, renamed or altered while its snapshot was being readied. It is tried again.
var ErrChanged = errors.New("the table has changed")

// LostError says why the source cannot go on from the mirror's position. Only a new copy of every table helps.
type LostError struct{ Cause string }

const lostAdvice = ", so changes may be missing; run the mirror with --recopy '*' to copy its tables anew"

func (e *LostError) Error() string { return e.Cause + lostAdvice }
