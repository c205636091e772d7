package write

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Loader writes an input of any length as a series of commits. It is safe for concurrent use.
type Loader struct {
	eng     *engine.Engine
	id      manifest.TableID
	options LoaderOptions
	failed  chan struct{}
	checker Checker
	rejects *rejectTable // nil if a bad record ends the load

	timerCtx context.Context // of the commits that the timer makes
	cancel   context.CancelFunc

	mu       sync.Mutex
	ended    error
	writer   *Writer // nil between a commit and the next row
	timer    *time.Timer
	reported bool
	rejected int64              // so far, with those that resuming skipped
	resume   *manifest.Position // nil once the input has passed it

	// What one writer leaves to the next.
	schema   *schema.Schema // nil once the next has had a batch
	pending  *retraction
	position *position
}

// NewLoader starts a load.
func NewLoader(ctx context.Context, eng *engine.Engine, id manifest.TableID, o LoaderOptions) (*Loader, error) {
	if err := o.check(); err != nil {
		return nil, o.Stage.Spoil(err)
	}
	if o.Stage != nil {
		o.EveryRows, o.Every = 0, 0 // the transaction is one commit
	}
	if o.automatic() {
		o.ExpectedRows = min(o.ExpectedRows, o.EveryRows)
	}
	w, err := New(ctx, eng, id, o.Options)
	if err != nil {
		return nil, err
	}
	l := &Loader{eng: eng, id: id, options: o, failed: make(chan struct{}), writer: w}
	l.checker = Checker{w.options, w.table, w.schema, w.bound, w.partitions.within}
	if o.Rejects != "" {
		l.rejects, err = engine.Call(ctx, eng, func(ctx context.Context) (*rejectTable, error) { return openRejects(ctx, w, o.Rejects) })
		if err != nil {
			w.Close()
			return nil, o.Stage.Spoil(err)
		}
	}
	l.timerCtx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if o.Stream != nil && o.Epoch == nil {
		l.position = new(position) // even if this load does not resume one, the next may resume this
		w.position = l.position
	}
	if o.Resume {
		l.resume = w.table.Streams[o.Stream.Name].Position
	}
	return l, nil
}

// KeepNoDigests saves the hashing of a stream's rows, for a load that has no epochs and that none will resume. It must be the first call.
func (l *Loader) KeepNoDigests() {
	l.options.undigested, l.position = true, nil
	l.writer.hashed, l.writer.position = false, nil
}

// Write adds a batch, and makes the commits that fall due within it.
func (l *Loader) Write(ctx context.Context, batch arrow.RecordBatch) error {
	return l.call(ctx, func(ctx context.Context) error {
		if err := checkLengths(batch); err != nil {
			return err
		}
		for from, rows := int64(0), batch.NumRows(); ; {
			if err := l.begin(ctx, batch.Schema()); err != nil {
				return err
			}
			to := from + min(l.rowsUntilCheck(), rows-from)
			if err := withSlice(batch, from, to, func(slice arrow.RecordBatch) error { return l.write(ctx, slice) }); err != nil {
				return err
			}
			if to == rows {
				return nil
			}
			from = to
		}
	})
}

// rowsUntilCheck returns how many rows may be written before the loader must commit, or compare with an earlier load.
func (l *Loader) rowsUntilCheck() int64 {
	switch {
	case l.resume != nil:
		return l.resume.Rows - l.position.rows
	case l.options.EveryRows > 0:
		return max(l.options.EveryRows-l.writer.rows-int64(bit(l.writer.pending != nil)), 1)
	default:
		return math.MaxInt64
	}
}

func (l *Loader) write(ctx context.Context, batch arrow.RecordBatch) error {
	if l.resume != nil {
		return l.skip(ctx, batch)
	}
	if err := l.writer.write(ctx, batch, false); err != nil {
		return err
	}
	return l.commitIfDue(ctx)
}

// commitIfDue commits if enough rows or rejects are waiting, and otherwise sees that they will not wait too long.
func (l *Loader) commitIfDue(ctx context.Context) error {
	w := l.writer
	if every := l.options.EveryRows; every > 0 && max(w.rows, w.rejects.count()) >= every {
		return l.commitSoFar(ctx)
	}
	if l.options.Every > 0 && l.timer == nil && w.hasWork() {
		l.timer = time.AfterFunc(l.options.Every, func() {
			_ = l.call(l.timerCtx, func(ctx context.Context) error { // the loader keeps the error
				if l.writer != w {
					return nil
				}
				return l.commitSoFar(ctx)
			})
		})
	}
	return nil
}

// begin starts a writer if there is none. The writer uses the table's newest schema, unless that gives the input's
// names another meaning: then it acts as one that began before the schema changed.
func (l *Loader) begin(ctx context.Context, input *arrow.Schema) error {
	if l.writer == nil {
		w, err := begin(ctx, l.eng, l.id, l.options.Options)
		if err != nil {
			return err
		}
		l.writer, w.pending, w.position, l.pending = w, l.pending, l.position, nil
	}
	if w := l.writer; input != nil && l.schema != nil {
		if w.schema != l.schema && !meansTheSame(input, l.schema, w.schema) {
			w.base, w.schema = l.schema, l.schema
		}
		l.schema = nil
	}
	return nil
}

// meansTheSame reports whether each name of the input that one schema has is the same column in the next, and no
// other name of the first has passed to another column.
func meansTheSame(input *arrow.Schema, old, next *schema.Schema) bool {
	names := columnsByName{columns: next.Columns}
	for _, c := range old.Columns {
		if now := names.find(c.Name); now == nil && input.HasField(c.Name) || now != nil && now.ID != c.ID {
			return false
		}
	}
	return true
}

// commitSoFar commits all but a -U at the end, which waits for the next commit.
func (l *Loader) commitSoFar(ctx context.Context) error {
	l.pending, l.writer.pending = l.writer.pending, nil
	_, err := l.commit(ctx, Checkpoint{})
	return err
}

func (l *Loader) commit(ctx context.Context, c Checkpoint) (Result, error) {
	result, err := l.writer.commit(ctx, c)
	l.schema = cmp.Or(l.schema, l.writer.schema)
	l.endWriter()
	if err == nil && l.options.OnCommit != nil && (!result.Skipped || result.Rejected > 0 || !l.reported) {
		l.options.OnCommit(result)
	}
	l.reported = true
	return result, err
}

func (l *Loader) endWriter() {
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.writer != nil {
		l.writer.end(nil)
	}
	l.writer, l.timer = nil, nil
}

// Finish commits the rest of the input, with the checkpoint.
func (l *Loader) Finish(ctx context.Context) error {
	return l.callAndEnd(ctx, func(ctx context.Context) error {
		if err := l.refuseEmptyOverwrite(); err != nil {
			return err
		}
		_, err := l.commitAll(ctx, l.options.Checkpoint)
		return err
	})
}

// Commit commits all that is waiting, with a checkpoint, and goes on.
func (l *Loader) Commit(ctx context.Context, c Checkpoint) (r Result, err error) {
	err = l.call(ctx, func(ctx context.Context) error {
		o := &l.options
		if o.Stage != nil || o.Prepare {
			return fault.Invalidf("a load that is prepared, or within a transaction, is one commit; end it with Finish")
		}
		r, err = l.commitAll(ctx, c)
		o.Overwrite, o.Where, o.Params, o.ReadAt = false, "", nil, nil
		o.ExpectedRows = r.Rows + r.Rows/4 // the next is likely to be much like it
		return err
	})
	return r, err
}

func (l *Loader) commitAll(ctx context.Context, c Checkpoint) (Result, error) {
	if l.resume != nil {
		return Result{}, l.notTheSame(fmt.Sprintf("has only %d", l.position.rows))
	}
	if err := l.begin(ctx, nil); err != nil {
		return Result{}, err
	}
	return l.commit(ctx, c)
}

// Stop ends a load whose input has not ended. Only one that commits every so often commits what it has.
func (l *Loader) Stop(ctx context.Context) error {
	return l.callAndEnd(ctx, func(ctx context.Context) error {
		if !l.options.automatic() || l.writer == nil || !l.writer.hasWork() {
			return nil
		}
		return l.commitSoFar(ctx)
	})
}

// Close ends the load, and removes what it has not committed.
func (l *Loader) Close() {
	l.cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended == nil {
		l.end(errLoadEnded)
	}
}

var errLoadEnded = fault.Errorf(fault.ErrClosed, "the load has ended")

// Failed returns a channel that is closed when the load fails.
func (l *Loader) Failed() <-chan struct{} { return l.failed }

// Err returns why the load failed, or nil.
func (l *Loader) Err() error {
	select {
	case <-l.failed:
		return l.ended
	default:
		return nil
	}
}

func (l *Loader) callAndEnd(ctx context.Context, do func(context.Context) error) error {
	return l.call(ctx, func(ctx context.Context) error {
		err := do(ctx)
		if err == nil {
			l.end(errLoadEnded)
		}
		return err
	})
}

func (l *Loader) call(ctx context.Context, do func(context.Context) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended != nil {
		return l.ended
	}
	err := l.options.Stage.Spoil(l.eng.Do(ctx, do))
	if err != nil {
		l.end(err)
		close(l.failed)
	}
	return err
}

func (l *Loader) end(why error) {
	l.ended = why
	l.endWriter()
}
