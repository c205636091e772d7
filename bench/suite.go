package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
)

// suite measures one subject, and adds its figures to the session.
type suite struct {
	name, about string
	run         func(*session)
}

var suites = []suite{
	{"videos", "load, upserts, scans, lookups, compaction and disk use", videosSuite},
	{"commits", "durable commits of 100 rows, from one writer and from eight", commitsSuite},
	{"threads", "a scan of one bucket, by one thread and by two", threadsSuite},
	{"growth", "a table that grew from one bucket, beside a fixed one", growthSuite},
	{"append", "a table without a key, beside a keyed one and a bare file", appendSuite},
	{"text", "loading CSV and JSON Lines", textSuite},
	{"stitch", "three writers with a third of the columns each", stitchSuite},
	{"follow", "the time until a follower has a change", followSuite},
	{"soak", "constant upserts for ten times the table's size", soakSuite},
	{"history", "opening and committing after 100 commits and after 100,000", historySuite},
	{"skipping", "the bytes that cluster-by and bloom save a filter", skippingSuite},
	{"sql", "a GROUP BY in SQL", sqlSuite},
	{"views", "refreshing a view, beside computing it anew", viewsSuite},
	{"shapes", "other keys, changes and values than those of videos", shapesSuite},
	{"scale", "ten times the rows, within a memory budget of 512 MiB", scaleSuite},
}

func choose(names []string) ([]suite, error) {
	if slices.Contains(names, "all") {
		return suites, nil
	}
	var chosen []suite
	for _, name := range names {
		at := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no suite %q; -list shows them", name)
		}
		chosen = append(chosen, suites[at])
	}
	return chosen, nil
}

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

// attempt returns the failure that ends work, if any, and then runs the cleanups that it asked for.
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
