package main

import (
	"context"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// time returns how long work takes. The garbage of earlier phases is not charged to it.
func (s *session) time(phase string, work func()) (took time.Duration) {
	runtime.GC()
	pprof.Do(s.ctx, pprof.Labels("phase", phase), func(context.Context) { took = elapsed(work) })
	return took
}

// best returns the least time of three, as peer.py takes for a scan.
func (s *session) best(phase string, work func()) time.Duration {
	return min(s.time(phase, work), s.time(phase, work), s.time(phase, work))
}

func elapsed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// samples are the times of many like operations.
type samples []time.Duration

func (t samples) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(t))[min(len(t)*p/100, len(t)-1)]
}

func (t samples) median() time.Duration { return t.percentile(50) }
