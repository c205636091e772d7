package write

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Result is what became of a commit. Package table documents it as Commit.
type Result struct {
	Number   int64
	Rows     int64
	Epoch    *int64
	Skipped  bool
	Prepared bool
	Rejected int64
}

// blockOthersFor is how long other commits wait for a transaction that had to check twice, so that it cannot starve.
const blockOthersFor = 2 * time.Second

func (w *Writer) commit(ctx context.Context, c Checkpoint) (Result, error) {
	if err := c.check(w.options); err != nil {
		return Result{}, err
	}
	if c.Prepare && w.truncated {
		return Result{}, errPreparedTruncate
	}
	if err := w.flushPending(ctx, nil); err != nil {
		return Result{}, err
	}
	if err := w.rejects.finish(ctx); err != nil {
		return Result{}, err
	}
	rejected := w.rejects.count()
	if stage := w.options.Stage; stage != nil {
		if err := stage.take(ctx, w); err != nil {
			return Result{}, err
		}
		return Result{Rows: w.rows, Rejected: rejected, Skipped: !w.changesTable() && !w.options.Overwrite && w.schema == w.base}, nil
	}
	if err := w.runs.finish(ctx, w.schema, w.partitions.names); err != nil {
		return Result{}, err
	}
	if err := w.eng.Service.Throttle(ctx, w.table.ID); err != nil {
		return Result{}, err
	}
	if c.Prepare {
		if err := w.commitSchema(ctx); err != nil {
			return Result{}, err
		}
	}
	outcome, err := w.submit(ctx, w.request(c))
	prepared := c.Prepare && !outcome.Skipped
	if errors.Is(err, fault.ErrUncertain) || err == nil && (outcome.Committed || prepared) {
		w.keep()
	}
	if err == nil && !outcome.Skipped {
		w.eng.Log.CountRejected(ctx, w.table.ID, rejected)
	}
	switch {
	case err != nil:
		return Result{}, err
	case prepared:
		return Result{Rows: w.rows, Epoch: cloneEpoch(c.Epoch), Prepared: true}, nil
	case outcome.Committed:
		return Result{Number: outcome.Commit.Number, Rows: w.rows, Epoch: cloneEpoch(c.Epoch), Rejected: rejected}, nil
	case outcome.Skipped:
		return Result{Number: outcome.Commit.Number, Epoch: cloneEpoch(c.Epoch), Skipped: true}, nil
	default:
		return Result{Number: outcome.Commit.Number, Epoch: cloneEpoch(c.Epoch), Skipped: true, Rejected: rejected}, nil
	}
}

// keep hands the commit's files over to the timeline.
func (w *Writer) keep() {
	w.runs.out.keep()
	w.converter.keep()
}

func cloneEpoch(epoch *int64) *int64 {
	if epoch == nil {
		return nil
	}
	return new(*epoch)
}

// request returns the part of the commit that is the same in every attempt.
func (w *Writer) request(c Checkpoint) manifest.Write {
	o := w.options
	request := manifest.Write{Inline: w.runs.out.inline, Refresh: o.Refresh, Kind: o.kind}
	if w.captures != nil {
		request.Features = append(request.Features, manifest.CaptureState)
	}
	if o.kind == manifest.EraseCommit {
		request.Features = append(request.Features, manifest.Erasure)
	}
	switch {
	case w.truncated && !o.Overwrite && o.ReadAt == nil:
		request.Overwrite = &manifest.Overwrite{SchemaAt: w.table.Commit, Began: manifest.InCommitOrder}
	case o.Overwrite || w.truncated:
		request.Overwrite = &manifest.Overwrite{SchemaAt: w.table.Commit, Began: w.table.Commit}
		if o.ReadAt != nil {
			request.Overwrite.Began = *o.ReadAt
		} else if o.inCommitOrder {
			request.Overwrite.Began = manifest.InCommitOrder
		}
		if w.partitions.within != nil {
			request.Overwrite.Filter = w.partitions.within.String()
		}
	case o.ReadAt != nil:
		request.Transaction = &manifest.Transaction{CheckedThrough: *o.ReadAt, ID: w.runs.out.reservation.NewFile()}
	}
	if o.Stream != nil {
		kind := o.digestKind()
		request.Stream = &manifest.StreamWrite{Name: o.Stream.Name, Fence: o.Stream.Fence, Prepare: c.Prepare, Progress: manifest.Progress{
			Epoch: cloneEpoch(c.Epoch), Digest: w.digests[kind], State: slices.Clone(c.State), Position: w.position.stored(kind),
		}}
	}
	return request
}

// submit sends the commit to the timeline. If that reports a schema change or commits to check for conflicts, it
// deals with them and sends the commit again.
func (w *Writer) submit(ctx context.Context, request manifest.Write) (outcome manifest.Outcome, err error) {
	for {
		if err := w.convertTable(ctx); err != nil {
			w.unhold(ctx, &request)
			return outcome, err
		}
		w.complete(&request)
		if outcome, err = w.send(ctx, request); err == nil && !outcome.Unfinished() {
			return outcome, nil
		} else if err == nil {
			err = w.catchUp(ctx, &request, outcome)
		}
		if err != nil {
			w.unhold(ctx, &request)
			return outcome, err
		}
	}
}

// complete sets the part of a request that may differ between attempts.
func (w *Writer) complete(request *manifest.Write) {
	request.Changes, request.Schema = w.runs.out.changes(w.rows), nil
	request.Captures, request.Conversion, request.Conversions = w.captures, w.conversion(), len(w.base.Conversions)
	if w.schema != w.base {
		request.Schema, request.BaseSchema = w.schema, w.base.Since
	}
}

// catchUp readies a request for its next attempt.
func (w *Writer) catchUp(ctx context.Context, request *manifest.Write, outcome manifest.Outcome) error {
	if outcome.Stale {
		return w.overtaken(ctx, request.Transaction)
	}
	if request.Transaction == nil {
		return nil
	}
	t := *request.Transaction
	if len(outcome.Unchecked) > 0 {
		if err := w.check(ctx, t.CheckedThrough, outcome); err != nil {
			return err
		}
		t.CheckedThrough = outcome.Commit.Number
	}
	t.Hold, request.Transaction = blockOthersFor, &t
	return nil
}

// overtaken deals with a Stale outcome.
func (w *Writer) overtaken(ctx context.Context, transaction *manifest.Transaction) error {
	if w.conversion() != nil {
		return w.converter.overtake(transaction) // and convertTable rebases
	}
	return w.rebaseOnHead(ctx)
}

// unhold lets the commits go on that may be waiting for a request which has failed.
func (w *Writer) unhold(ctx context.Context, request *manifest.Write) {
	if t := request.Transaction; t != nil && t.Hold > 0 {
		_ = w.eng.Log.Unhold(context.WithoutCancel(ctx), w.table.ID, t.ID) // if this fails, the others go on after blockOthersFor
	}
}

// send asks for the commit once.
func (w *Writer) send(ctx context.Context, request manifest.Write) (manifest.Outcome, error) {
	return withEitherDigest(request.Stream, w.digests[1-w.options.digestKind()], func() (manifest.Outcome, error) {
		if w.rejects == nil {
			return w.eng.Log.Commit(ctx, w.table.ID, request)
		}
		return w.rejects.submitWith(ctx, manifest.TableWrite{Subject: w.subject(), Write: request})
	})
}

// withEitherDigest calls send, whose request points to stream. An epoch that is refused may be a replay whose first write
// stored the other kind of digest, so it is then sent again with that.
func withEitherDigest[T any](stream *manifest.StreamWrite, other manifest.Digest, send func() (T, error)) (T, error) {
	outcome, err := send()
	if !errors.Is(err, fault.ErrConflict) || errors.Is(err, fault.ErrRaced) || stream == nil || stream.Epoch == nil || stream.Digest == other {
		return outcome, err
	}
	stream.Digest = other
	return send()
}

func (w *Writer) subject() manifest.Subject {
	return manifest.Subject{ID: w.table.ID, Name: w.table.Name}
}

// check compares a transaction with the commits that the timeline handed back.
func (w *Writer) check(ctx context.Context, checked int64, outcome manifest.Outcome) error {
	pin, err := w.eng.Log.PinRange(ctx, w.table.ID, checked, outcome.Commit.Number)
	if err != nil {
		return err
	}
	defer pin.Release()
	both := pin.Table.Schema().WidenedAs(w.schema, w.schema.Key) // the writer may have widened the key
	c := conflictChecker{output: &w.runs.out, name: pin.Table.Name, schema: both, readAt: *w.options.ReadAt, first: checked + 1, last: outcome.Commit.Number}
	return c.check(ctx, pin.Snapshot, outcome.Unchecked)
}

// commitSchema evolves the table in a commit of its own, as a prepared epoch needs: committing that must not
// depend on the schema still being as it was.
func (w *Writer) commitSchema(ctx context.Context) error {
	for w.schema != w.base {
		if err := w.convertTable(ctx); err != nil || w.schema == w.base {
			return err
		}
		outcome, err := w.eng.Log.Commit(ctx, w.table.ID, manifest.Write{Schema: w.schema, BaseSchema: w.base.Since, Conversion: w.conversion()})
		if outcome.Committed || errors.Is(err, fault.ErrUncertain) {
			w.converter.keep()
		}
		if err != nil {
			return err
		}
		if !outcome.Stale {
			w.base = w.schema
		} else if err := w.overtaken(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}
