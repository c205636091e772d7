package scan

import (
	"context"
	"errors"
	"iter"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
)

// Splits yields the splits of a query, whose Limit it ignores.
func (r *Reader) Splits(ctx context.Context, snapshot manifest.Snapshot, q Query) iter.Seq2[*Split, error] {
	return sequence(func(emit func(*Split) error) error { return r.scanner(snapshot, q).splits(ctx, emit) })
}

// Count counts the rows of a query, whose Columns it ignores.
func (r *Reader) Count(ctx context.Context, snapshot manifest.Snapshot, q Query) (int64, error) {
	q.Columns = nil
	var rows int64
	for batch, err := range r.Scan(ctx, snapshot, q) {
		if err != nil {
			return 0, err
		}
		rows += int64(batch.Rows)
	}
	return rows, nil
}

// errEnough ends a scan that has reached its limit.
var errEnough = errors.New("the limit was reached")

// Scan yields the rows of a query in batches, none of them empty, which become the caller's.
func (r *Reader) Scan(ctx context.Context, snapshot manifest.Snapshot, q Query) iter.Seq2[*column.Batch, error] {
	return sequence(func(emit func(*column.Batch) error) error {
		var rows int64
		err := r.scanner(snapshot, q).batches(ctx, func(batch *column.Batch) error {
			if batch.Rows == 0 {
				batch.Free()
				return nil
			}
			if q.Limit > 0 && rows+int64(batch.Rows) > q.Limit {
				batch.Truncate(int(q.Limit - rows))
			}
			if rows += int64(batch.Rows); q.Stats != nil {
				q.Stats.Rows.Add(int64(batch.Rows))
			}
			if err := emit(batch); err != nil || rows != q.Limit {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}

// batches reads every split, and emits the results on the caller's goroutine.
func (s *scanner) batches(ctx context.Context, emit func(*column.Batch) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	read := func(split *Split) error {
		batch, err := split.Read(ctx)
		if err != nil {
			return err
		}
		return emit(batch)
	}
	if key, ok := s.fixedKeys(); ok {
		return s.splitKeys(ctx, key, read)
	}
	if glance := s.Filter == nil && s.Limit > 0 && s.Limit <= storedRows; glance || s.threads() == 1 {
		return s.splits(ctx, read)
	}
	return s.inParallel(ctx, emit)
}

// inParallel runs two stages side by side: groups are resolved and cut, and splits are read. Together they
// use no more cores than the query allows.
func (s *scanner) inParallel(parent context.Context, emit func(*column.Batch) error) error {
	stoppable, stop := context.WithCancel(parent)
	workers, ctx := errgroup.WithContext(stoppable)
	cores := semaphore.NewWeighted(int64(s.threads()))
	splits, batches := make(chan *Split, s.threads()), make(chan *column.Batch, s.threads())
	workers.Go(func() error {
		defer close(splits)
		return s.cutInParallel(ctx, cores, splits)
	})
	for range s.threads() {
		workers.Go(func() error {
			for split := range splits {
				batch, err := onCore(ctx, cores, func() (*column.Batch, error) { return split.Read(ctx) })
				if err == nil {
					err = send(ctx, batches, batch)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	var failure error
	go func() {
		failure = workers.Wait()
		close(batches)
	}()
	defer func() {
		stop()
		for batch := range batches {
			batch.Free()
		}
	}()
	for batch := range batches {
		if err := parent.Err(); err != nil {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
	return failure
}

func (s *scanner) cutInParallel(parent context.Context, cores *semaphore.Weighted, splits chan<- *Split) error {
	cutters, ctx := errgroup.WithContext(parent)
	cutters.SetLimit(s.threads())
	stopped := s.groups(func(g *group) error {
		cutters.Go(func() error {
			r, err := onCore(ctx, cores, func() (*resolution, error) { return s.resolve(ctx, g) })
			if err != nil {
				return err
			}
			return s.splitGroup(g, r, func(split *Split) error { return send(ctx, splits, split) })
		})
		return ctx.Err()
	})
	if err := cutters.Wait(); err != nil {
		return err
	}
	return stopped
}

func onCore[T any](ctx context.Context, cores *semaphore.Weighted, work func() (*T, error)) (*T, error) {
	if err := cores.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer cores.Release(1)
	return work()
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
