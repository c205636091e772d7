package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// session is one run of the program. As with testing.T, a failure ends the suite at once: suites call check
// on the goroutine that they were started on, and read as the list of steps that they are.
type session struct {
	config
	ctx      context.Context
	progress io.Writer

	workload *workload             // made when first needed
	results  map[string]peerResult // by engine, likewise

	*section                // of the running suite
	cleanups []func() error // for its end
}

// failure is what check unwinds with.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// expect fails the suite if tarn gave a wrong answer.
func expect[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("wrong answer: %s is %+v, not %+v", what, got, want))
	}
}

// attempt runs work and then its cleanups, and returns the failure that ended it, if any.
func (s *session) attempt(work func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = f.error
		}
		err = errors.Join(err, s.cleanUp())
	}()
	work()
	return nil
}

// cleanUp closes and removes the lakes and folders that the suite has made so far.
func (s *session) cleanUp() (err error) {
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

func (s *session) measure(suite suite) (*section, error) {
	s.note("%s: %s", suite.name, suite.about)
	s.section = &section{title: suite.name + ": " + suite.about}
	return s.section, s.attempt(func() { s.profiled(suite.name, func() { suite.run(s) }) })
}

func (s *session) profiled(name string, work func()) {
	if s.profile != "" {
		check(os.MkdirAll(s.profile, 0o755))
		file := must(os.Create(filepath.Join(s.profile, name+".pprof")))
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	work()
}

func (s *session) note(format string, args ...any) { fmt.Fprintf(s.progress, format+"\n", args...) }

// folder returns an empty folder that lasts until the next cleanUp.
func (s *session) folder() string {
	dir := must(os.MkdirTemp(s.scratch, ""))
	s.cleanups = append(s.cleanups, func() error { return os.RemoveAll(dir) })
	return dir
}

// scaled returns a size for this run, given the one for a full run and the least that makes sense.
func (s *session) scaled(full, least int) int { return max(full*s.rows/fullRows, least) }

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

func (t samples) mean() (sum time.Duration) {
	for _, one := range t {
		sum += one
	}
	return sum / time.Duration(len(t))
}
