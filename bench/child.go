package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// childVariable holds the task of a process that this program starts, to measure with cold caches or to
// measure its memory.
const childVariable = "TARN_BENCH_CHILD"

// task has one field set.
type task struct {
	ColdScan *coldScan
	Scale    *scaleRun
	Cliff    *cliffRun
	Lookups  *warmLookups
	Query    *dashboardQuery
	Mirror   *mirrorRun
	Load     *loadRun
}

// dashboardQuery is SQL for a lake, or for DuckDB alone if it names none.
type dashboardQuery struct{ Lake, Query string }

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
		reply := json.NewEncoder(out).Encode
		switch {
		case t.ColdScan != nil:
			check(reply(t.ColdScan.run(s)))
		case t.Scale != nil:
			s.profile = t.Scale.Profile
			s.profiled(fmt.Sprint("scale-", t.Scale.Rows), func() { check(reply(t.Scale.run(s))) })
		case t.Cliff != nil:
			check(reply(t.Cliff.run(s)))
		case t.Lookups != nil:
			check(reply(t.Lookups.run(s)))
		case t.Mirror != nil:
			check(reply(t.Mirror.run(s)))
		case t.Load != nil:
			check(reply(t.Load.run(s)))
		case t.Query != nil:
			check(reply(t.Query.run(s)))
		}
	})
}

// memoryLimit returns the limit that the tarn command gives Go's collector for a budget.
func memoryLimit(budget int64) int64 { return budget*3/2 + 32<<20 }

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
