package scan

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/column"
)

// inParallel runs two stages side by side: file groups are resolved and cut, and splits are read. Together they
// use no more cores than the query allows.
func (s *scanner) inParallel(parent context.Context, emit func(*column.Batch) error) error {
	stoppable, stop := context.WithCancel(parent)
	workers, ctx := errgroup.WithContext(stoppable)
	running, queued := s.threads(), s.threads()
	if s.prefetcher != nil { // a reader that waits for the remote must not keep the next splits from being announced
		running, queued = 2*running, splitsAhead
	}
	cores := semaphore.NewWeighted(int64(running))
	splits, batches := make(chan *Split, queued), make(chan *column.Batch, s.threads())
	workers.Go(func() error {
		defer close(splits)
		return s.cutInParallel(ctx, cores, splits)
	})
	for range s.threads() {
		workers.Go(func() error {
			for split := range splits {
				batch, err := readOnCore(ctx, cores, split)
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

// cutInParallel resolves several file groups at once, and sends their splits.
func (s *scanner) cutInParallel(parent context.Context, cores *semaphore.Weighted, splits chan<- *Split) error {
	cutters, ctx := errgroup.WithContext(parent)
	cutters.SetLimit(s.threads())
	stopped := s.fileGroups(func(s *scanner, g *fileGroup) error {
		cutters.Go(func() error {
			if err := cores.Acquire(ctx, 1); err != nil {
				return err
			}
			defer cores.Release(1)
			return s.splitFileGroup(ctx, g, func(split *Split) error {
				cores.Release(1)
				defer func() { _ = cores.Acquire(context.Background(), 1) }() // it cannot fail, and nobody waits while on a core
				return s.queue(ctx, splits, split)
			})
		})
		return ctx.Err()
	})
	return cmp.Or(cutters.Wait(), stopped)
}

// readOnCore reads a split once one of the cores that the query may use is free.
func readOnCore(ctx context.Context, cores *semaphore.Weighted, split *Split) (*column.Batch, error) {
	if err := cores.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer cores.Release(1)
	return split.Read(ctx)
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
