package owner

import (
	"context"
	"fmt"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// Op is one operation of the timeline, whose request is a Q and whose answer is an A. Each is declared beside the
// function that answers it, and listed in ops. Its number, and the CBOR names in Q and A, cross the socket between
// releases, and never change.
type Op[Q, A any] struct {
	number uint8
	traits traits
	answer func(context.Context, *Owner, wire.Header, Q) (A, error)
}

// None is a request or an answer with no fields.
type None struct{}

// firstChangingOp is the lowest number of an operation that may change the timeline.
const firstChangingOp = 64

// traits are what the owner must know of an operation before it is answered.
type traits uint8

const (
	// slow may take any time in a healthy owner, which gives signs of life meanwhile.
	slow traits = 1 << iota
	// needsRoom is refused on a full disk, whose last room is kept for what leads to free space.
	needsRoom
	// mayNotWrite changes the timeline only if it finds something to do. The store is not unsealed for it beforehand,
	// so that an idle lake stays sealed, and a full disk can be swept.
	mayNotWrite
	// waits may wait for another caller, and does nothing if it is cancelled meanwhile.
	waits
)

// Number returns the operation's number on the socket.
func (op Op[Q, A]) Number() uint8 { return op.number }

// Changes reports whether the operation may change the timeline.
func (op Op[Q, A]) Changes() bool { return op.number >= firstChangingOp }

// InFirstRelease reports whether an owner of the first release knows the operation.
func (op Op[Q, A]) InFirstRelease() bool {
	const lastReading, lastChanging = 13, 82
	return op.number <= lastReading || op.Changes() && op.number <= lastChanging
}

// Slow reports whether the operation may take any time in a healthy owner.
func (op Op[Q, A]) Slow() bool { return op.traits&slow != 0 }

// Waits reports whether the operation may wait for another caller.
func (op Op[Q, A]) Waits() bool { return op.traits&waits != 0 }

// Answer carries out a request.
func (op Op[Q, A]) Answer(ctx context.Context, o *Owner, h wire.Header, q Q) (A, error) {
	a, err := op.answer(ctx, o, h, q)
	if disk.IsFull(err) && !op.Changes() { // another's write has failed the store under this read
		return op.answer(ctx, o, h, q)
	}
	return a, err
}

// fromMemory declares an operation that reads only the heads.
func fromMemory[Q, A any](number uint8, t traits, answer func(*Owner, context.Context, manifest.TableID, Q) (A, error)) Op[Q, A] {
	return Op[Q, A]{number, t, func(ctx context.Context, o *Owner, h wire.Header, q Q) (A, error) { return answer(o, ctx, h.Table, q) }}
}

// fromStore declares an operation that reads the store while changes go on.
func fromStore[Q, A any](number uint8, t traits, answer func(*Owner, context.Context, manifest.TableID, Q) (A, error)) Op[Q, A] {
	return Op[Q, A]{number, t, func(ctx context.Context, o *Owner, h wire.Header, q Q) (a A, err error) {
		if err := o.enter(false); err != nil {
			return a, err
		}
		defer o.opened.RUnlock()
		return answer(o, ctx, h.Table, q)
	}}
}

// lakeStep declares an operation that is decided while the tips stand still. It fills a step and the answer.
func lakeStep[Q, A any](number uint8, t traits, fill func(*step, manifest.TableID, Q, *A) error) Op[Q, A] {
	return Op[Q, A]{number, t, func(ctx context.Context, o *Owner, h wire.Header, q Q) (a A, err error) {
		err = o.enterAndDecide(ctx, number >= firstChangingOp && t&mayNotWrite == 0, func(s *step) error {
			a = *new(A) // the step may have been filled before
			return fillOnce(s, h.ID, &a, func() error {
				if t&needsRoom != 0 {
					if err := s.Store.CheckRoom(); err != nil {
						return fmt.Errorf("cannot write to the lake: %w", err)
					}
				}
				return fill(s, h.Table, q, &a)
			})
		})
		return a, err
	}}
}

// tableStep is lakeStep for an operation on a table that exists.
func tableStep[Q, A any](number uint8, t traits, fill func(*step, *table, Q, *A) error) Op[Q, A] {
	return lakeStep(number, t, func(s *step, id manifest.TableID, q Q, a *A) error {
		table, err := s.table(id)
		if err != nil {
			return err
		}
		return fill(s, table, q, a)
	})
}

// tableEdit is tableStep for an operation whose answer has no fields.
func tableEdit[Q any](number uint8, t traits, fill func(*step, *table, Q) error) Op[Q, None] {
	return tableStep(number, t, func(s *step, table *table, q Q, _ *None) error { return fill(s, table, q) })
}

// servedOp is an Op of any types, as the socket sees it.
type servedOp interface {
	Number() uint8
	Slow() bool
	Waits() bool
	serve(ctx context.Context, o *Owner, h wire.Header, request []byte) ([]byte, error)
}

// ops are the operations that another process may ask for, by number. Package wire has taken 14.
var ops = func() (byNumber [256]servedOp) {
	for _, op := range []servedOp{
		List, Find, Head, Heads, Wait, Watch, History, Commits, AtTime, Inline, Holders, Export, Verify,
		Create, Drop, Write, Unhold, Install, SetBuckets, OpenStream, CommitEpoch, AbortEpoch, DropStream,
		AddTag, DropTag, AddConsumer, Ack, DropConsumer, Publish, SetFailure, Clean, Sweep, WriteWithFeatures, CreateWithFeatures,
		Users, PutUser, DropUser,
		Follow, Records, Remotes, AwaitRemotes, ReportRemote, RequestPurge,
		Now, ListAt, FindAt, ReserveTable, Submit,
		CountRows, Retired, Forget, Scrub,
	} {
		byNumber[op.Number()] = op
	}
	return byNumber
}()

func (op Op[Q, A]) serve(ctx context.Context, o *Owner, h wire.Header, request []byte) ([]byte, error) {
	q, err := wire.Decode[Q](request)
	if err != nil {
		return nil, err
	}
	a, err := op.Answer(ctx, o, h, q)
	if err != nil {
		return nil, err
	}
	return wire.Encode(o.Status(h), a)
}

// Status implements wire.Handler.
func (o *Owner) Status(h wire.Header) wire.Status {
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	dropped, _ := o.drops.since(h.Drops)
	return wire.Status{InlineBytes: o.InlineBytes(), Drops: o.drops.count, Dropped: dropped}
}

// Slow implements wire.Handler.
func (o *Owner) Slow(op uint8) bool { return ops[op] != nil && ops[op].Slow() }

// Waits implements wire.Handler.
func (o *Owner) Waits(op uint8) bool { return ops[op] != nil && ops[op].Waits() }

// Serve implements wire.Handler.
func (o *Owner) Serve(ctx context.Context, h wire.Header, request []byte) ([]byte, error) {
	if format := o.Store.Format(); format > max(h.Format, 1) {
		return nil, fault.Invalidf("the lake in %s now has format %d, which this tarn cannot read; use a newer tarn", o.Lake, format)
	}
	if ops[h.Op] == nil {
		return nil, fault.Invalidf("the process that owns the lake runs an older tarn, which has no request %d; end it, and this one takes over", h.Op)
	}
	return ops[h.Op].serve(ctx, o, h, request)
}
