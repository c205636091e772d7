package compaction

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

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

// A Job that is also a pacer is run less often in the background. Settle and Once still run it at once.
type pacer interface {
	// Rest returns how long to leave a table alone after a Run.
	Rest(manifest.TableID) time.Duration
}

// Service maintains a lake: on request, and once started also in the background. It is safe for concurrent use.
type Service struct {
	log    *txnlog.Log
	store  *mor.Store
	reader *scan.Reader
	fs     disk.FS
	memory int64
	logger *slog.Logger
	jobs   []Job
	clock  func() time.Time

	wards sync.Map // manifest.TableID → *ward

	// turn keeps background work within its share of the cores: a merge holds it while it computes, and a
	// fold waits for it before each column.
	turn sync.Mutex

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	started atomic.Bool
	workers sync.WaitGroup
}

// New returns a service that does nothing until it is asked to, or started.
func New(o Options) *Service {
	s := &Service{log: o.Log, store: o.Store, reader: o.Reader, fs: o.FS, memory: o.Memory, logger: o.Logger, jobs: o.Jobs, clock: o.Now}
	if s.clock == nil {
		s.clock = time.Now
	}
	if s.fs == nil {
		s.fs = disk.OS{}
	}
	if s.memory <= 0 {
		s.memory = 1 << 30
	}
	if s.logger == nil {
		s.logger = slog.New(slog.DiscardHandler)
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Start begins background maintenance. It is called at most once.
func (s *Service) Start() {
	s.started.Store(true)
	var lanes []*lane
	for _, job := range append([]Job{mergeJob{s}, foldJob{s}, cleanJob{s}}, s.jobs...) {
		l := newLane(s, job)
		lanes = append(lanes, l)
		s.workers.Go(l.serve)
	}
	s.workers.Go(func() { s.watch(lanes) })
	s.workers.Go(s.sweepRegularly)
}

// Close gives up the background plans that are running, and returns when they have stopped. What was asked
// for by a call ends with that call's context.
func (s *Service) Close() {
	s.stop()
	s.workers.Wait()
}

// watch tells the lanes which tables were edited. Its pause makes one wake-up of any number of commits.
func (s *Service) watch(lanes []*lane) {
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
			for _, l := range lanes {
				l.notify(edited)
			}
		}
		if sleep(s.ctx, pause) != nil {
			return
		}
	}
}

// sweepRegularly removes what crashed writers and dropped tables left. A short-lived process is spared it.
func (s *Service) sweepRegularly() {
	for pause := 5 * time.Second; sleep(s.ctx, pause) == nil; pause = time.Minute {
		if _, _, err := s.log.Sweep(s.ctx, 0); err != nil {
			s.warn("cannot remove leftover files", err)
		}
	}
}

// now returns the time as commits record it.
func (s *Service) now() int64 { return s.clock().UnixMicro() }

// timer turns such a time into one to wait for.
func (s *Service) timer(at int64) time.Time { return time.Now().Add(time.UnixMicro(at).Sub(s.clock())) }

func (s *Service) warn(message string, err error) {
	if s.ctx.Err() == nil {
		s.logger.Warn(message, "error", err)
	}
}

// effort is how much of the machine a piece of maintenance takes, and whether it waits for other processes.
type effort uint8

const (
	background effort = iota // half the cores; leaves the work to a process that is already at it
	prompt                   // all cores; leaves the work likewise
	thorough                 // all cores; waits
)

func (e effort) threads() int {
	if e == background {
		return max(runtime.GOMAXPROCS(0)/2, 1)
	}
	return runtime.GOMAXPROCS(0)
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
