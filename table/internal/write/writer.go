package write

import (
	"cmp"
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/capture"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Writer makes one commit. It is safe for concurrent use. Its first failure ends it, so that a commit never has
// only some of the rows that it was given.
type Writer struct {
	eng     *engine.Engine
	options Options
	table   *manifest.Table // as it was when the writer began
	// release, unless it is nil, ends what keeps the commits that an overwrite or a transaction is compared with.
	release func()
	hashed  bool // its rows count towards a stream's digest
	bound   schema.GroupSet

	mu    sync.Mutex
	ended error // why it takes no more calls

	base, schema *schema.Schema // they differ once the writer has evolved the table
	converter    *converter     // nil unless that converts a column
	partitions   partitions
	runs         spiller
	rows         int64 // given so far, but for a pending -U
	pending      *retraction
	digests      [2]manifest.Digest // one of each kind
	position     *position          // nil unless a loader keeps one
	rejects      *rejectWriter      // nil unless a loader has set records aside for this commit

	truncated bool              // a captured TRUNCATE has the commit clear the table
	captures  map[string][]byte // see manifest.Changes
}

// New starts a commit.
func New(ctx context.Context, eng *engine.Engine, id manifest.TableID, o Options) (*Writer, error) {
	w, err := engine.Call(ctx, eng, func(ctx context.Context) (*Writer, error) { return begin(ctx, eng, id, o) })
	return w, o.Stage.Spoil(err)
}

func begin(ctx context.Context, eng *engine.Engine, id manifest.TableID, o Options) (_ *Writer, err error) {
	if err := eng.Writable(); err != nil {
		return nil, err
	}
	w := &Writer{eng: eng, options: o, hashed: o.Stream != nil && !o.undigested}
	if o.ReadAt != nil {
		w.options.ReadAt = new(*o.ReadAt)
	}
	var pin *txnlog.Pin
	switch {
	case o.Stage != nil:
		err = o.Stage.enter(w)
	case o.ReadAt != nil:
		pin, err = eng.Log.PinRange(ctx, id, *o.ReadAt, txnlog.Newest)
	case o.Overwrite:
		pin, err = eng.Log.Pin(ctx, id)
	default:
		w.table, err = eng.Log.Head(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	if pin != nil {
		w.table, w.release = pin.Table, pin.Release
	}
	if err := w.configure(); err != nil {
		w.unpin()
		return nil, err
	}
	sparesGroups := o.Overwrite && w.bound != 0 && w.bound != w.schema.AllGroups()
	w.options.Overwrite = o.Overwrite && !sparesGroups
	w.runs.start(eng, w.table, w.options)
	if sparesGroups {
		if err := w.clearOwnGroups(ctx); err != nil {
			w.end(err)
			return nil, err
		}
	}
	return w, nil
}

func (w *Writer) configure() (err error) {
	o, t := w.options, w.table
	if err := o.check(t); err != nil {
		return err
	}
	if o.ReadAt != nil && *o.ReadAt < t.Oldest {
		return t.CheckInHistory(*o.ReadAt)
	}
	w.base, w.schema, w.partitions.table = t.Schema(), cmp.Or(o.Schema, t.Schema()), t
	if w.bound, err = groupSet(w.schema, o.Groups); err != nil || !o.Overwrite {
		return err
	}
	w.partitions.within, err = parsePartitions(o.Where, o.Params, w.schema)
	return err
}

// Once commits one batch, or none if it is nil. It reads the batch in place where a Writer would copy it.
func Once(ctx context.Context, eng *engine.Engine, id manifest.TableID, o Options, batch arrow.RecordBatch, c Checkpoint) (Result, error) {
	r, err := engine.Call(ctx, eng, func(ctx context.Context) (Result, error) {
		w, err := begin(ctx, eng, id, o)
		if err != nil {
			return Result{}, err
		}
		defer w.end(nil)
		if batch != nil {
			if err := w.write(ctx, batch, true); err != nil {
				return Result{}, err
			}
		}
		return w.commit(ctx, c)
	})
	return r, o.Stage.Spoil(err)
}

// Write adds a batch to the commit. The caller still owns it.
func (w *Writer) Write(ctx context.Context, batch arrow.RecordBatch) error {
	return w.call(ctx, func(ctx context.Context) error { return w.write(ctx, batch, false) })
}

// Commit commits or prepares what was written, and ends the writer.
func (w *Writer) Commit(ctx context.Context, c Checkpoint) (r Result, err error) {
	err = w.call(ctx, func(ctx context.Context) error {
		if r, err = w.commit(ctx, c); err == nil {
			w.end(fault.Errorf(fault.ErrClosed, "the writer has committed; make a new one for the next commit"))
		}
		return err
	})
	return r, err
}

// Close ends the writer, and removes what it has not committed.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended == nil {
		w.end(fault.Errorf(fault.ErrClosed, "the writer is closed"))
	}
}

func (w *Writer) call(ctx context.Context, do func(context.Context) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended != nil {
		return w.ended
	}
	err := w.options.Stage.Spoil(w.eng.Do(ctx, do))
	if err != nil {
		w.end(err)
	}
	return err
}

func (w *Writer) end(why error) {
	w.ended = why
	w.converter.close()
	w.runs.close()
	w.unpin()
	if w.rejects != nil {
		w.rejects.writer.end(why)
	}
}

func (w *Writer) unpin() {
	if w.release != nil {
		w.release()
		w.release = nil
	}
}

// write takes in a batch. If it is the only one, it stays valid until the commit.
func (w *Writer) write(ctx context.Context, batch arrow.RecordBatch, only bool) error {
	b, err := w.bind(ctx, batch)
	if err != nil {
		return err
	}
	w.keepState(batch)
	if notes := capture.NotesOf(batch); notes != nil && notes.Truncate {
		if err := w.truncate(ctx); err != nil {
			return err
		}
	}
	most := w.runs.out.sizes.piece
	if footprint, borrowed := estimateFootprint(batch, b); only && footprint-borrowed <= w.runs.out.sizes.run {
		most = footprint
	} else {
		only = false
	}
	return eachPiece(batch, b, most, func(piece arrow.RecordBatch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		in, err := decode(piece, b, w.schema, w.bound)
		if err != nil {
			return err
		}
		var hashes []rowHash
		if w.hashed {
			hashes = w.hash(piece, in.changes)
		}
		return w.accept(ctx, in, hashes, only)
	})
}

func (w *Writer) bind(ctx context.Context, batch arrow.RecordBatch) (*binding, error) {
	if err := checkLengths(batch); err != nil {
		return nil, err
	}
	if w.options.Evolve {
		if err := w.evolve(ctx, batch); err != nil {
			return nil, err
		}
	}
	return bind(batch.Schema(), w.schema, w.options.Refresh != nil, w.options.Evolve)
}

// accept decides the fate of a batch's -U rows, and adds the rest of it to the run. Only a stream has hashes of the rows.
func (w *Writer) accept(ctx context.Context, in *input, hashes []rowHash, only bool) error {
	if err := w.flushPending(ctx, in); err != nil {
		return err
	}
	if err := w.partitions.assign(&in.changes, w.schema); err != nil {
		return err
	}
	decided, survivors := in.rows, in.survivors(w.schema)
	if in.endsInRetraction() {
		w.pending = in.lastRetraction(w.schema, hashes)
		decided--
	}
	w.rows += int64(decided)
	if hashes != nil {
		addInAnyOrder(&w.digests, hashes, survivors)
		w.position.advance(hashes[:decided])
	}
	if only && survivors == nil {
		w.runs.borrow(&in.changes)
		return nil
	}
	return w.runs.add(ctx, &in.changes, survivors, w.schema, w.partitions.names)
}

// flushPending adds the pending -U to the run, if there is one. It drops it instead if next, which may be nil, starts
// with its +U.
func (w *Writer) flushPending(ctx context.Context, next *input) error {
	pending := w.pending
	if pending == nil {
		return nil
	}
	w.pending = nil
	w.rows++
	w.position.advance(pending.hash)
	if next != nil && next.updates(next.pick(w.schema, w.schema.Key), 0, pending.pick(w.schema, w.schema.Key), 0) {
		return nil
	}
	addInAnyOrder(&w.digests, pending.hash, nil)
	if err := w.partitions.assign(&pending.changes, w.schema); err != nil {
		return err
	}
	return w.runs.add(ctx, &pending.changes, nil, w.schema, w.partitions.names)
}
