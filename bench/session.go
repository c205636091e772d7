package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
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

// childVariable holds the task of a process that this program starts, to measure with cold caches or to
// measure its memory.
const childVariable = "TARN_BENCH_CHILD"

// task has one field set.
type task struct {
	ColdScan *coldScan
	Scale    *scaleRun
}

// inChild runs a task in a new process, and returns what it measured.
func inChild[Result any](s *session, t task) (result Result) {
	child := exec.CommandContext(s.ctx, must(os.Executable()))
	child.Env = append(os.Environ(), childVariable+"="+string(must(json.Marshal(t))))
	child.Stderr = s.progress
	check(json.Unmarshal(must(child.Output()), &result))
	return result
}

func runChild(ctx context.Context, encoded string, out io.Writer) error {
	var t task
	if err := json.Unmarshal([]byte(encoded), &t); err != nil {
		return fmt.Errorf("%s: %w", childVariable, err)
	}
	s := &session{ctx: ctx, progress: io.Discard}
	return s.attempt(func() {
		if t.ColdScan != nil {
			check(json.NewEncoder(out).Encode(t.ColdScan.run(s)))
		}
		if t.Scale != nil {
			s.profile = t.Scale.Profile
			s.profiled(fmt.Sprint("scale-", t.Scale.Rows), func() { check(json.NewEncoder(out).Encode(t.Scale.run(s))) })
		}
	})
}

// peakResident returns the most memory that this process has held.
func peakResident() int64 {
	// On Linux, getrusage would count what the parent held when it started this process.
	if peak := procField("/proc/self/status", "VmHWM"); peak != "" {
		return must(strconv.ParseInt(strings.TrimSuffix(peak, " kB"), 10, 64)) << 10
	}
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss << 10
}

// procField returns a value from one of Linux's files of "name: value" lines, or "".
func procField(path, name string) string {
	text, _ := os.ReadFile(path) // other systems have no such file, and so no such field
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
