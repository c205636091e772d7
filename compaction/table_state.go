package compaction

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/tablelock"
	"github.com/tarnlake/tarn/txnlog"
)

// tableState is what this process knows of one table's maintenance.
type tableState struct {
	foldLock, mergeLock tableLock
	// foldingThrough is the newest commit that the fold running in this process may take, or -1 if none runs. It is
	// raised only under the merge lock.
	foldingThrough atomic.Int64

	pressure  backPressure
	written   atomic.Int64 // bytes
	overtaken atomic.Int64 // how many plans were not installed, because their inputs had been replaced

	// Each of these is used only by its job's runner.
	merges mergeSchedule
	folds  foldSchedule
	cleans cleanSchedule
}

func (s *Service) stateOf(id manifest.TableID) *tableState {
	state, ok := s.tables.Load(id)
	if !ok {
		fresh := &tableState{foldLock: newTableLock(s.log, id, tablelock.Fold), mergeLock: newTableLock(s.log, id, tablelock.Merge)}
		fresh.foldingThrough.Store(-1)
		state, _ = s.tables.LoadOrStore(id, fresh)
		if s.untilPrune.Add(-1) == 0 {
			s.pruneStates()
		}
	}
	return state.(*tableState)
}

const leastUntilPrune = 8

// pruneStates forgets the dropped tables. Background maintenance hears of most drops at once; without it, this keeps the
// states within twice the number of tables that were found to exist, at a constant cost for each.
func (s *Service) pruneStates() {
	var kept int64
	var failed bool
	for id := range s.tables.Range {
		if !failed {
			_, err := s.log.Head(s.ctx, id.(manifest.TableID))
			if errors.Is(err, fault.ErrNotFound) {
				s.tables.Delete(id)
				continue
			}
			failed = err != nil // an owner that does not answer is waited for only once
		}
		kept++
	}
	s.untilPrune.Store(max(kept, leastUntilPrune))
}

// busyPause is how long a job waits before it tries a busy table again.
const busyPause = 200 * time.Millisecond

// tableLock admits one goroutine among all the processes on a lake.
type tableLock struct {
	log   *txnlog.Log
	table manifest.TableID
	name  string
	local *semaphore.Weighted // queues this process's goroutines, which a file lock cannot do
}

func newTableLock(log *txnlog.Log, table manifest.TableID, name string) tableLock {
	return tableLock{log, table, name, semaphore.NewWeighted(1)}
}

// acquire returns tablelock.ErrBusy if another process has the lock, unless the mode is foregroundWait. Background
// work does not wait for this process either, since it has other tables to see to.
func (l tableLock) acquire(ctx context.Context, mode runMode) (release func(), err error) {
	if !l.local.TryAcquire(1) {
		if mode == background {
			return nil, tablelock.ErrBusy
		}
		if err := l.local.Acquire(ctx, 1); err != nil {
			return nil, err
		}
	}
	var timeout time.Duration
	if mode == foregroundWait {
		timeout = tablelock.WhileRunning
	}
	file, err := tablelock.Acquire(ctx, l.log, l.table, l.name, timeout)
	if err != nil {
		l.local.Release(1)
		return nil, err
	}
	return func() {
		file.Close()
		l.local.Release(1)
	}, nil
}

// holder returns the process that has the lock, if any does.
func (l tableLock) holder() (tablelock.Holder, bool) { return tablelock.HeldBy(l.log, l.table, l.name) }

// leftToFold returns the commit up to which a merge must leave the blocks in files to a running fold. The caller has
// the merge lock, without which no fold chooses its inputs.
func (state *tableState) leftToFold() int64 {
	if after := state.foldingThrough.Load(); after >= 0 {
		return after
	}
	if h, folding := state.foldLock.holder(); folding && !h.Stopped() { // a stopped fold would let blocks pile up without end
		return manifest.Forever
	}
	return -1
}
