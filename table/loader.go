package table

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/write"
)

// LoaderOptions say how a [Loader] cuts its input into commits. The zero value makes one plain commit at the end.
type LoaderOptions struct {
	WriterOptions

	// EveryRows commits as soon as that many rows are waiting, and Every once the first has waited that long, even
	// if no more come. Neither falls between a -U and its +U. An overwrite, a transaction and an epoch are one
	// commit each, and take neither.
	EveryRows int64
	Every     time.Duration

	// Stream, if set, makes the commits that stream's. Without an epoch, each stores how far the input has come.
	Stream *Stream
	// Resume skips the rows that the stream's last load committed. If the input does not start with those rows,
	// the load fails with [ErrConflict].
	Resume bool
	// Checkpoint is stored by Finish, which with Prepare only prepares its epoch.
	Checkpoint Checkpoint
	Prepare    bool

	// Rejects (--rejects) names the table for bad records, which is made if there is none. They are committed in one
	// step with the rows around them, and a stream counts them as it does rows. It cannot go with Prepare.
	Rejects string
	// MaxRejects (--max-rejects) is how many the whole load may have, with any that Resume skips. Nil is no limit.
	MaxRejects *int64

	// OnCommit is called as each commit lands, one call at a time, possibly from another goroutine. If the load
	// finishes without a commit, it is called once with one that is Skipped. It must not call the loader.
	OnCommit func(Commit)
}

// Loader writes an input of any length, an endless one too, as a series of commits. An error ends it: the commits
// before stay, and the rows since the last of them are dropped.
type Loader handle.Loader

func (l *Loader) internal() *write.Loader { return (*handle.Loader)(l).Internal() }

// NewLoader starts a load. The caller must close the loader.
func (t *Table) NewLoader(ctx context.Context, o LoaderOptions) (*Loader, error) {
	options := write.LoaderOptions{
		Options: o.internal(t), Checkpoint: o.Checkpoint.internal(o.Prepare), EveryRows: o.EveryRows, Every: o.Every, Resume: o.Resume,
		Rejects: o.Rejects, MaxRejects: o.MaxRejects,
	}
	if s := o.Stream; s != nil {
		if s.table.eng() != t.eng() || s.table.id() != t.id() {
			return nil, t.stage().Spoil(fault.Invalidf("stream %q was opened on another table or lake", s.opening.Name))
		}
		options.Options = s.writerOptions(o.WriterOptions)
		options.Stage = t.stage()
	}
	if o.OnCommit != nil {
		options.OnCommit = func(r write.Result) { o.OnCommit(Commit(r)) }
	}
	l, err := write.NewLoader(ctx, t.eng(), t.id(), options)
	if err != nil {
		return nil, err
	}
	return (*Loader)(handle.LoaderOf(l)), nil
}

// Write adds a batch, as [Table.Write] describes it, and makes the commits that fall due within it.
func (l *Loader) Write(ctx context.Context, batch arrow.RecordBatch) error {
	return rowError(l.internal().Write(ctx, batch))
}

// Reject is a record that cannot become rows.
type Reject struct {
	Source string // such as a file's name
	Line   int64  // or another number that places it in the source
	Err    error
	Record []byte // as it was read
}

// Reject sets a record aside for the table [LoaderOptions.Rejects]. If there is none, or MaxRejects has been reached, it
// returns the record's error as [ErrInvalid], and the load can still be stopped or go on. The caller still owns the record.
func (l *Loader) Reject(ctx context.Context, r Reject) error {
	return rowError(l.internal().Reject(ctx, write.Reject(r)))
}

// Commit commits the rows and rejects that are waiting, even if there are none, with a checkpoint of the stream, and goes
// on. Overwrite and ReadAt hold only for a load's first commit.
func (l *Loader) Commit(ctx context.Context, c Checkpoint) (Commit, error) {
	return committed(l.internal().Commit(ctx, c.internal(false)))
}

// Finish says that the input has ended, and commits the rest of it.
func (l *Loader) Finish(ctx context.Context) error { return rowError(l.internal().Finish(ctx)) }

// Stop ends a load whose input has not ended, as on an interrupt. With EveryRows or Every it commits the rows
// that are waiting, but for a -U at their end; otherwise it commits nothing. Later calls fail with [ErrClosed].
func (l *Loader) Stop(ctx context.Context) error { return rowError(l.internal().Stop(ctx)) }

// Failed returns a channel that is closed when the load fails, which a commit on time may do while the caller
// waits for input.
func (l *Loader) Failed() <-chan struct{} { return l.internal().Failed() }

// Err returns why the load failed, or nil.
func (l *Loader) Err() error { return rowError(l.internal().Err()) }

// Close ends the load, and drops the rows that are not committed. It is safe to repeat.
func (l *Loader) Close() error {
	l.internal().Close()
	return nil
}
