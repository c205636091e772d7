package compaction

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog"
)

// ward is what this process knows of one table's maintenance.
type ward struct {
	folding, merging tableLock
	// floor is the newest commit that the fold running in this process may take, or -1 if none runs. It is
	// raised only under the merging lock.
	floor atomic.Int64

	pressure pressure
	written  atomic.Int64 // bytes

	// Each of these belongs to one lane.
	merges mergeSurvey
	folds  foldSurvey
	cleans cleanSchedule
}

func (s *Service) ward(id manifest.TableID) *ward {
	w, ok := s.wards.Load(id)
	if !ok {
		fresh := &ward{folding: newTableLock(s.log, id, "fold"), merging: newTableLock(s.log, id, "merge")}
		fresh.floor.Store(-1)
		w, _ = s.wards.LoadOrStore(id, fresh)
	}
	return w.(*ward)
}

// errBusy says that someone else is doing the work, or has just done it. It is neither a failure nor a success.
var errBusy = errors.New("maintenance is running elsewhere")

// busyPause is how long a lane leaves a table to someone else.
const busyPause = 200 * time.Millisecond

// tableLock is held by one goroutine among all the processes on a lake.
type tableLock struct {
	log   *txnlog.Log
	table manifest.TableID
	name  string
	local chan struct{} // queues this process's goroutines, which a file lock cannot do
}

func newTableLock(log *txnlog.Log, table manifest.TableID, name string) tableLock {
	return tableLock{log, table, name, make(chan struct{}, 1)}
}

// acquire returns errBusy if another process has the lock, unless the effort is thorough. A background lane
// does not wait for this process either, since it has other tables to see to.
func (l tableLock) acquire(ctx context.Context, e effort) (release func(), err error) {
	select {
	case l.local <- struct{}{}:
	default:
		if e == background {
			return nil, errBusy
		}
		select {
		case l.local <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	file, err := l.lockFile(ctx, e == thorough)
	if err != nil {
		<-l.local
		return nil, err
	}
	return func() {
		file.Close()
		<-l.local
	}, nil
}

// lockFile polls, because a wait for a file lock cannot be cancelled.
func (l tableLock) lockFile(ctx context.Context, wait bool) (io.Closer, error) {
	for {
		file, ok, err := l.log.TryLock(l.table, l.name)
		if ok || err != nil {
			return file, err
		}
		if !wait {
			return nil, errBusy
		}
		if err := sleep(ctx, 2*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// mergeFloor returns the commit up to which a merge must leave the blocks in files to a running fold. The
// caller holds the merging lock, without which no fold chooses its inputs.
func (w *ward) mergeFloor(ctx context.Context) (int64, error) {
	if floor := w.floor.Load(); floor >= 0 {
		return floor, nil
	}
	release, err := w.folding.acquire(ctx, background)
	if errors.Is(err, errBusy) {
		return manifest.Forever, nil
	} else if err != nil {
		return 0, err
	}
	release()
	return -1, nil
}
