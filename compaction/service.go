package compaction

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/compaction/internal/policy"
	"github.com/tarnlake/tarn/internal/cache"
	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/mor"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/txnlog"
)

// Options configure a Service.
type Options struct {
	Log    *txnlog.Log
	Store  *mor.Store
	Reader *scan.Reader
	FS     disk.FS          // the store's; nil is the operating system's
	Memory int64            // the lake's whole budget, of which a plan takes a small share; 0 is 1 GiB
	Pool   *cache.Pool      // if set, the caches that give way to a plan while it runs
	Logger *slog.Logger     // may be nil
	Now    func() time.Time // the clock of commit times; nil is the system's
	Jobs   []Job            // run beside the service's own
}

// Job is a kind of upkeep that follows the edits to tables.
type Job interface {
	// Name is the word by which the job's failures are reported.
	Name() string
	// Run does what t needs, and must be cheap if that is nothing. It is called after t was edited, once for
	// any number of edits; again at the time it returns, unless that is zero; and after a growing pause if it
	// fails. Other processes, and Settle, may run the same job at the same time.
	Run(ctx context.Context, t *manifest.Table) (again time.Time, err error)
}

// A Job that is also rateLimited is run less often in the background. Settle and Once still run it at once.
type rateLimited interface {
	// Rest returns how long to leave a table alone after a Run.
	Rest(manifest.TableID) time.Duration
}

// A Job that is also forgetful is told of the tables that were dropped.
type forgetful interface{ Forget(manifest.TableID) }

// Service maintains a lake: on request, and once started also in the background. It is safe for concurrent use.
type Service struct {
	log    *txnlog.Log
	store  *mor.Store
	reader *scan.Reader
	fs     disk.FS
	memory int64
	pool   *cache.Pool
	logger *slog.Logger
	jobs   []Job
	clock  func() time.Time

	tables sync.Map // manifest.TableID → *tableState
	// untilPrune is how many more tables may get a state before those of dropped tables are looked for.
	untilPrune atomic.Int64

	// backgroundCPU keeps background work within its share of the cores: a merge locks it while it computes, and a
	// fold waits for it before each column.
	backgroundCPU sync.Mutex

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	started atomic.Bool
	workers sync.WaitGroup
}

// New returns a service that does nothing until it is asked to, or started.
func New(o Options) *Service {
	s := &Service{
		pool: cmp.Or(o.Pool, cache.NewPool(0)),
		log:  o.Log, store: o.Store, reader: o.Reader, jobs: o.Jobs, clock: o.Now, memory: cmp.Or(max(o.Memory, 0), 1<<30),
		fs: cmp.Or[disk.FS](o.FS, disk.OS{}), logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
	}
	if s.clock == nil {
		s.clock = time.Now
	}
	s.untilPrune.Store(leastUntilPrune)
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Start begins background maintenance. It is called at most once.
func (s *Service) Start() {
	s.started.Store(true)
	var runners []*jobRunner
	for _, job := range append([]Job{mergeJob{s}, foldJob{s}, cleanJob{s}}, s.jobs...) {
		r := newJobRunner(s, job)
		runners = append(runners, r)
		s.workers.Go(r.serve)
	}
	s.workers.Go(func() { s.watch(runners) })
	s.workers.Go(s.sweepRegularly)
}

// Close gives up the background plans that are running, and returns when they have stopped. What was asked
// for by a call ends with that call's context.
func (s *Service) Close() {
	s.stop()
	s.workers.Wait()
}

// watch tells the runners which tables were edited. It pauses each time, so that many commits cause one wake-up.
func (s *Service) watch(runners []*jobRunner) {
	const coalesce = 20 * time.Millisecond
	watcher := s.log.Watch()
	for failures := 0; ; {
		pause := coalesce
		if edited, err := watcher.Next(s.ctx); err != nil {
			s.warn("cannot follow the timeline", err)
			pause = backOff(failures)
			failures++
		} else {
			failures = 0
			for _, r := range runners {
				r.notify(edited)
			}
		}
		if sleep(s.ctx, pause) != nil {
			return
		}
	}
}

// sweepRegularly removes what crashed writers and dropped tables left. It waits first, so that a short-lived process
// never sweeps.
func (s *Service) sweepRegularly() {
	for pause := 5 * time.Second; sleep(s.ctx, pause) == nil; pause = time.Minute {
		if err := s.log.SweepDue(s.ctx); err != nil {
			s.warn("cannot remove leftover files", err)
		}
	}
}

// now returns the time as commits record it.
func (s *Service) now() int64 { return s.clock().UnixMicro() }

// wallTime converts a time of the commits' clock to one of the system's, which can be waited for.
func (s *Service) wallTime(at int64) time.Time {
	return time.Now().Add(time.UnixMicro(at).Sub(s.clock()))
}

func (s *Service) warn(message string, err error) {
	if s.ctx.Err() == nil {
		s.logger.Warn(message, "error", err)
	}
}

// runMode is how many cores a piece of maintenance takes, and whether it waits for other processes.
type runMode uint8

const (
	background     runMode = iota // half the cores; skips work that another process is doing
	foreground                    // all cores; skips it likewise
	foregroundWait                // all cores; waits for the other process
)

func (mode runMode) threads() int {
	if mode == background {
		return max(runtime.GOMAXPROCS(0)/2, 1)
	}
	return runtime.GOMAXPROCS(0)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Status is the state of a table's maintenance. Its last failure is in manifest.Table.
type Status struct {
	PendingPlans int // due now, even if auto-compact is off

	// These are of this process alone.
	Delay        time.Duration // what each commit is held back by now
	Throttled    time.Duration // the sum of those delays
	BytesWritten int64
}

// Status looks at every file group of a table.
func (s *Service) Status(t *manifest.Table) Status {
	state := s.stateOf(t.ID)
	state.pressure.mu.Lock()
	s.updateDelay(state, t)
	state.pressure.mu.Unlock()
	folds := foldPass{partitions: everyPartition, plan: policy.Planner.Due}.plans(t, s.now(), whole)
	return Status{
		PendingPlans: len(folds) + len(policy.InlineMergesIfDue(t, t.Partitions(), false)) + len(policy.AllSmallBlockMerges(t, t.Partitions(), -1)),
		Delay:        time.Duration(state.pressure.delay.Load()),
		Throttled:    time.Duration(state.pressure.throttled.Load()),
		BytesWritten: state.written.Load(),
	}
}
