package table

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/write"
)

// StreamOptions say which columns a stream writes.
type StreamOptions struct {
	// Groups binds the stream's writers, unless they name groups of their own.
	Groups []string
	// Claim makes the stream the only one that may upsert into those groups, or into any if none is named, until
	// it is dropped. If another stream has claimed one of them, opening fails with [ErrConflict].
	Claim bool
}

// Checkpoint is the progress that a stream stores in the same atomic commit as its rows.
type Checkpoint struct {
	// Epoch numbers the commit; nil gives it no number. Epochs rise, and need not be consecutive. Writing one
	// again is skipped if it has the same changes, and fails with [ErrConflict] if it has others.
	Epoch *int64
	// State is up to 64 KiB of the caller's own, such as offsets. Nil leaves the last state as it is.
	State []byte
}

func (c Checkpoint) internal(prepare bool) write.Checkpoint {
	return write.Checkpoint{Epoch: c.Epoch, State: c.State, Prepare: prepare}
}

// Stream is the current writer of a named stream. Once the stream is opened again, by any process, its commits
// fail with [ErrFenced]. It needs no closing.
type Stream struct {
	table   *Table
	opening write.Stream
	groups  []string
}

// OpenStream makes the named stream if there is none, and fences whoever wrote it before.
func (t *Table) OpenStream(ctx context.Context, name string, o StreamOptions) (*Stream, error) {
	if err := t.handle().Unbound("opening a stream"); err != nil {
		return nil, err
	}
	if err := schema.CheckName("stream", name); err != nil {
		return nil, err
	}
	opening, err := write.OpenStream(ctx, t.eng(), t.id(), name, o.Groups, o.Claim)
	if err != nil {
		return nil, err
	}
	return &Stream{table: t, opening: opening, groups: slices.Clone(o.Groups)}, nil
}

// Status returns the stream's progress, from which a job goes on after a restart.
func (s *Stream) Status(ctx context.Context) (StreamStatus, error) {
	all, err := s.table.Streams(ctx)
	if err != nil {
		return StreamStatus{}, err
	}
	for _, status := range all {
		if status.Name == s.opening.Name {
			return status, nil
		}
	}
	return StreamStatus{}, fault.NotFoundf("stream %q was dropped", s.opening.Name)
}

func (s *Stream) writerOptions(o WriterOptions) write.Options {
	options := o.internal(s.table)
	options.Stream = &s.opening
	if len(options.Groups) == 0 {
		options.Groups = s.groups
	}
	return options
}

// Write commits one batch with a checkpoint, as [Table.Write] does. With a nil batch it commits the checkpoint
// alone.
func (s *Stream) Write(ctx context.Context, batch arrow.RecordBatch, c Checkpoint) (Commit, error) {
	return committed(write.Once(ctx, s.table.eng(), s.table.id(), s.writerOptions(WriterOptions{}), batch, c.internal(false)))
}

// Commit commits every prepared epoch up to the given one, in order, and returns a commit for each. It is safe to
// repeat, and then returns none. An epoch that is neither prepared nor committed is [ErrNotFound].
func (s *Stream) Commit(ctx context.Context, epoch int64) ([]Commit, error) {
	return s.table.commitEpoch(ctx, s.opening, epoch)
}

// Abort gives up a prepared epoch. It is safe to repeat.
func (s *Stream) Abort(ctx context.Context, epoch int64) error {
	return s.table.abortEpoch(ctx, s.opening, epoch)
}

// EpochWriter is a [Writer] whose commit belongs to a stream.
type EpochWriter struct{ writer *write.Writer }

// NewWriter starts a commit of the stream. The caller must close the writer.
func (s *Stream) NewWriter(ctx context.Context, o WriterOptions) (*EpochWriter, error) {
	w, err := write.New(ctx, s.table.eng(), s.table.id(), s.writerOptions(o))
	if err != nil {
		return nil, err
	}
	return &EpochWriter{w}, nil
}

// Write adds a batch, as [Writer.Write] does.
func (w *EpochWriter) Write(ctx context.Context, batch arrow.RecordBatch) error {
	return rowError(w.writer.Write(ctx, batch))
}

// Commit commits the rows and the checkpoint at once.
func (w *EpochWriter) Commit(ctx context.Context, c Checkpoint) (Commit, error) {
	return committed(w.writer.Commit(ctx, c.internal(false)))
}

// Prepare makes the rows and the checkpoint durable, and leaves them invisible until [Stream.Commit], which then
// cannot fail for a conflict. Preparing an epoch again replaces it. An overwrite or a transaction cannot be
// prepared, and a writer that evolves the table commits the new schema now.
func (w *EpochWriter) Prepare(ctx context.Context, c Checkpoint) (Commit, error) {
	return committed(w.writer.Commit(ctx, c.internal(true)))
}

// Close aborts the writer unless it has committed or prepared. It is safe to repeat.
func (w *EpochWriter) Close() error {
	w.writer.Close()
	return nil
}
