package engine

import (
	"context"
	"errors"
	"iter"

	"github.com/tarnlake/tarn/internal/fault"
)

var (
	errClosed  = fault.Errorf(fault.ErrClosed, "the lake is closed")
	errStopped = errors.New("the loop has ended")
)

// Enter keeps the parts open until Leave, or reports that they are closed. It is for work too short to cancel.
func (e *Engine) Enter() error {
	e.active.Add(1)
	if e.closed.Load() {
		e.Leave()
		return errClosed
	}
	return nil
}

// Leave ends an Enter.
func (e *Engine) Leave() {
	if e.active.Add(-1) == 0 && e.closed.Load() {
		select {
		case e.idle <- struct{}{}:
		default:
		}
	}
}

// Begin is Enter for work that Close should cancel through the context returned. Calling leave ends it.
func (e *Engine) Begin(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if err := e.Enter(); err != nil {
		return nil, nil, err
	}
	if err := ctx.Err(); err != nil {
		e.Leave()
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(e.life, cancel)
	return ctx, func() {
		stop()
		cancel()
		e.Leave()
	}, nil
}

// Do runs work between Begin and leave. If Close cancels it, the error is fault.ErrClosed.
func (e *Engine) Do(ctx context.Context, work func(context.Context) error) error {
	inner, leave, err := e.Begin(ctx)
	if err != nil {
		return err
	}
	defer leave()
	if err = work(inner); errors.Is(err, context.Canceled) && ctx.Err() == nil && e.closed.Load() {
		return errClosed
	}
	return err
}

// Change is Do for work that changes the lake.
func (e *Engine) Change(ctx context.Context, work func(context.Context) error) error {
	return e.Do(ctx, func(ctx context.Context) error {
		if err := e.Writable(); err != nil {
			return err
		}
		return work(ctx)
	})
}

// Call is Do for work that has a result.
func Call[T any](ctx context.Context, e *Engine, work func(context.Context) (T, error)) (result T, err error) {
	err = e.Do(ctx, func(ctx context.Context) error {
		result, err = work(ctx)
		return err
	})
	return result, err
}

// Seq is Do as an iterator. Work passes each value to emit, and returns at once any error that it gives.
//
// The work leaves the engine while the caller's loop body runs, which may take for ever or call Close.
func Seq[T any](ctx context.Context, e *Engine, work func(ctx context.Context, emit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		stopped := false
		err := e.Do(ctx, func(ctx context.Context) error {
			return work(ctx, func(value T) error {
				e.outside(func() { stopped = !yield(value, nil) })
				switch {
				case stopped:
					return errStopped
				case e.closed.Load():
					return errClosed
				}
				return ctx.Err()
			})
		})
		if err != nil && !stopped {
			var zero T
			yield(zero, err)
		}
	}
}

// outside leaves the engine while f runs, and comes back even if it has closed meanwhile.
func (e *Engine) outside(f func()) {
	e.Leave()
	defer e.active.Add(1)
	f()
}
