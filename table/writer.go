package table

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/internal/write"
)

// Commit is what became of a write.
type Commit struct {
	// Number is the new commit's. If Skipped, it is the commit that the epoch made earlier or else the table's
	// newest; if Prepared, or staged in a [Tx], it is 0.
	Number int64
	// Rows counts the changes that were written.
	Rows int64
	// Epoch is the stream's epoch, or nil if the commit has none.
	Epoch *int64
	// Skipped reports that no commit was made: the epoch was committed before, or there was nothing to commit.
	Skipped bool
	// Prepared reports that the rows are durable, and invisible until their epoch is committed.
	Prepared bool
	// Rejected counts the records that a [Loader] set aside in the same step. If they were all that it had, the commit
	// is also Skipped, since this table has none.
	Rejected int64
}

// RowError is bad input in one row of a batch. It matches [ErrInvalid].
type RowError struct {
	Row    int    // counted from 0 within the batch
	Column string // empty if the whole row is at fault
	Err    error
}

func (e *RowError) Error() string { return (*fault.Row)(e).Error() }

// Unwrap returns [ErrInvalid] and the cause.
func (e *RowError) Unwrap() []error { return (*fault.Row)(e).Unwrap() }

// rowError gives the write path's error for a bad row its public type.
func rowError(err error) error {
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		return new(RowError(*bad))
	}
	return err
}

func committed(r write.Result, err error) (Commit, error) { return Commit(r), rowError(err) }

// Write applies a batch in one atomic, durable commit. The caller still owns the batch.
//
// Columns are matched by name, and values are converted where nothing is lost. In a table with a key each row is
// an upsert, which leaves the columns that the batch lacks as they are. Three names are reserved:
//
//   - _op, a string, gives each row's op: +I, +U, -U or -D. NULL and "" are upserts.
//   - _carried, binary, lets rows carry different columns. Bit i of a row's value (byte i/8, bit i%8) says that
//     it carries the batch's column i. NULL carries all.
//   - _commit is ignored, so that one table's changes can be written to another.
//
// A bad row is a [*RowError], and nothing is written.
func (t *Table) Write(ctx context.Context, batch arrow.RecordBatch) (Commit, error) {
	if batch == nil {
		return Commit{}, t.stage().Spoil(fault.Invalidf("the batch is nil"))
	}
	return committed(write.Once(ctx, t.eng(), t.id(), write.Options{Stage: t.stage()}, batch, write.Checkpoint{}))
}

// WriterOptions say what kind of commit a writer makes. The zero value is a plain write.
type WriterOptions struct {
	// Groups binds the writer: it may carry only the key and these groups' columns, and its deletes are for
	// these groups alone.
	Groups []string

	// Overwrite clears the table, or the partitions that Where names, before the rows are applied. It fails
	// with [ErrConflict] if another commit wrote to any of them after the writer began, or after ReadAt.
	//
	// Within a [Tx] it may be bound to Groups, and then clears only those. If the table has others, it does so by
	// deleting each row that the transaction sees, which takes a scan of the keys and leaves older tombstones.
	Overwrite bool
	// Where is a filter on partition columns, and Params are its parameters. A row outside it is refused.
	Where  string
	Params []any

	// ReadAt makes the commit a transaction that read the table at that commit. It fails with [ErrConflict] if a
	// later commit wrote the same column of the same key. See also [Table.Transact].
	ReadAt *int64

	// Evolve adds the columns that the table lacks, and widens those for which a batch has a wider type, in the
	// same commit as the rows. New columns join the default group, or the first that the writer is bound to.
	Evolve bool
	// ExactTypes is [Spec.ExactTypes] for the columns that Evolve adds.
	ExactTypes bool

	// SizeHint is how many rows the writer is expected to take. It makes a large load faster, and may be wrong.
	SizeHint int64
}

func (o WriterOptions) internal(t *Table) write.Options {
	return write.Options{
		Groups: o.Groups, Overwrite: o.Overwrite, Where: o.Where, Params: o.Params, ReadAt: o.ReadAt, Evolve: o.Evolve,
		ExactTypes: o.ExactTypes, ExpectedRows: o.SizeHint, Stage: t.stage(),
	}
}

// Writer makes one commit of any size, in bounded memory. After any error it takes nothing more, and commits
// nothing.
type Writer struct{ writer *write.Writer }

// NewWriter starts a commit. The caller must close the writer.
func (t *Table) NewWriter(ctx context.Context, o WriterOptions) (*Writer, error) {
	w, err := write.New(ctx, t.eng(), t.id(), o.internal(t))
	if err != nil {
		return nil, err
	}
	return &Writer{w}, nil
}

// Write adds a batch, as [Table.Write] describes it. The caller still owns the batch, and batches may differ in
// their columns.
func (w *Writer) Write(ctx context.Context, batch arrow.RecordBatch) error {
	return rowError(w.writer.Write(ctx, batch))
}

// Commit makes all that was written visible and durable at once.
func (w *Writer) Commit(ctx context.Context) (Commit, error) {
	return committed(w.writer.Commit(ctx, write.Checkpoint{}))
}

// Close aborts the commit unless it was made. It is safe to repeat.
func (w *Writer) Close() error {
	w.writer.Close()
	return nil
}
