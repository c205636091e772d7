package write

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// threadsFor returns how many goroutines are worth starting for work on so many bytes of decoded rows.
func threadsFor(bytes int) int {
	if bytes < 256<<10 {
		return 1
	}
	return runtime.GOMAXPROCS(0)
}

// inParallel calls do for 0 to n-1, starting them in that order on up to so many goroutines. It starts none after the
// first failure, which it returns.
func inParallel(n, threads int, do func(i int) error) error {
	var next atomic.Int64
	work := func() error {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if err := do(i); err != nil {
				next.Store(int64(n))
				return err
			}
		}
		return nil
	}
	if min(n, threads) <= 1 {
		return work()
	}
	var workers errgroup.Group
	for range min(n, threads) - 1 {
		workers.Go(work)
	}
	return cmp.Or(work(), workers.Wait()) // the caller works too, since short work may be done before another thread wakes
}
