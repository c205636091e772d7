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
	if peak, ok := procField("/proc/self/status", "VmHWM"); ok {
		return must(strconv.ParseInt(strings.TrimSuffix(peak, " kB"), 10, 64)) << 10
	}
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss << 10
}

// procField returns a value from one of Linux's files of "name: value" lines.
func procField(path, name string) (string, bool) {
	text, _ := os.ReadFile(path) // other systems have no such file, and so no such field
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}
