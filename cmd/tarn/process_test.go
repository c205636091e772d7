package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// session runs tarn on a lake of its own.
type session struct {
	*testing.T
	lake string
}

func newSession(t *testing.T) session {
	t.Parallel()
	s := session{t, t.TempDir()}
	s.run("", "create", "t", "--schema", "id int64, n int32", "--key", "id")
	return s
}

func (s session) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute) // ends a hang
	s.Cleanup(cancel)
	return exec.CommandContext(ctx, "tarn", append([]string{"--lake", s.lake}, args...)...)
}

func (s session) run(input string, args ...string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	s.must(err, stderr.String())
	return string(out)
}

func (s session) must(err error, context ...any) {
	s.Helper()
	if err != nil {
		s.Fatal(err, context)
	}
}

func (s session) matches(text, pattern string) {
	s.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		s.Fatalf("%q does not match %q", text, pattern)
	}
}

// process is a tarn that runs while the test goes on.
type process struct {
	session
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	pipe           io.Closer // of stdout
	stdout, stderr *bufio.Reader
}

func (s session) start(args ...string) process {
	cmd := s.command(args...)
	stdin, err := cmd.StdinPipe()
	s.must(err)
	stdout, err := cmd.StdoutPipe()
	s.must(err)
	stderr, err := cmd.StderrPipe()
	s.must(err)
	s.must(cmd.Start())
	s.Cleanup(func() { _ = cmd.Wait() })
	return process{s, cmd, stdin, stdout, bufio.NewReader(stdout), bufio.NewReader(stderr)}
}

func (p process) send(text string) {
	_, err := io.WriteString(p.stdin, text)
	p.must(err)
}

func (p process) prints(lines ...string) {
	p.Helper()
	for _, want := range lines {
		if got, err := p.stdout.ReadString('\n'); got != want+"\n" {
			p.Fatalf("it printed %q (%v), not %q", got, err, want)
		}
	}
}

func (p process) ends(status int, stderrPattern string) {
	p.Helper()
	stderr, err := io.ReadAll(p.stderr)
	p.must(err)
	err = p.cmd.Wait()
	if p.cmd.ProcessState.ExitCode() != status {
		p.Fatalf("it ended with %v, not status %d: %s", err, status, stderr)
	}
	p.matches(string(stderr), stderrPattern)
}

func manyRows(n int) string {
	var b strings.Builder
	b.WriteString("id,n\n")
	for i := range n {
		fmt.Fprintf(&b, "%d,%d\n", i, i)
	}
	return b.String()
}

func TestRowsOfAQuietPipeBecomeVisibleOnTime(t *testing.T) {
	s := newSession(t)
	w := s.start("write", "t", "-", "--commit-every", "20ms", "--json")
	w.send("id,n\n1,1\n")
	w.prints(`{"commit":1,"rows":1,"skipped":false}`)
	s.matches(s.run("", "scan", "t"), "^id,n\n1,1\n$")
	s.must(w.cmd.Process.Signal(syscall.SIGTERM))
	w.ends(0, "stopped.* 1 row .*commit 1")
}

func TestAnInterruptCommitsTheRowsThatWait(t *testing.T) {
	s := newSession(t)
	w := s.start("write", "t", "-", "--commit-every", "2", "--json")
	w.send("id,n\n1,1\n2,2\n3,3\n")
	w.prints(`{"commit":1,"rows":2,"skipped":false}`)
	s.must(w.cmd.Process.Signal(os.Interrupt))
	w.prints(`{"commit":2,"rows":1,"skipped":false}`)
	w.ends(0, "3 rows")
}

func TestAnInterruptedSingleCommitWritesNothing(t *testing.T) {
	s := newSession(t)
	w := s.start("write", "t", "-")
	w.send(manyRows(50_000)) // more than a pipe holds, so the write has begun
	s.must(w.cmd.Process.Signal(os.Interrupt))
	w.ends(1, "interrupted; nothing was written")
	s.matches(s.run("", "scan", "t", "--count"), "^0\n$")
}

func TestAFencedWriterEndsWithStatus3(t *testing.T) {
	s := newSession(t)
	zombie := s.start("write", "t", "-", "--stream", "s", "--commit-every", "1", "--json")
	zombie.send("id,n\n1,1\n")
	zombie.prints(`{"commit":1,"rows":1,"skipped":false}`)
	s.run("id,n\n2,2\n", "write", "t", "-", "--stream", "s")
	zombie.send("3,3\n")
	zombie.ends(3, "kept the 1 row")
}

func TestAKilledLoadResumesWithEachRejectOnce(t *testing.T) {
	s := newSession(t)
	input := strings.ReplaceAll(manyRows(3000), "7\n", "x\n")
	args := []string{"write", "t", "-", "--stream", "s", "--resume", "--commit-every", "20", "--rejects", "bad", "--json"}
	for part := 1; part < 5; part++ {
		w := s.start(args...)
		w.send(input[:part*len(input)/5])
		_, err := w.stdout.ReadString('\n') // it has begun to commit
		s.must(err)
		s.must(w.cmd.Process.Kill())
		w.ends(-1, "")
	}
	s.run(input, args...)
	s.matches(s.run("", "scan", "t", "--count"), "^2700\n$")
	lines := "line\n"
	for line := 9; line <= 3001; line += 10 {
		lines += fmt.Sprintln(line)
	}
	s.matches(s.run("", "scan", "bad", "--columns", "line"), "^"+lines+"$")
}

func TestAClosedPipeEndsAScanQuietly(t *testing.T) {
	s := newSession(t)
	s.run(manyRows(50_000), "write", "t", "-")
	for _, format := range []string{"csv", "table", "arrow", "parquet"} {
		scan := s.start("scan", "t", "--format", format)
		s.must(scan.pipe.Close())
		scan.ends(0, "^$")
	}
	changes := s.start("changes", "t", "--consumer", "c")
	changes.prints("_commit,_op,id,n")
	s.must(changes.pipe.Close())
	changes.ends(0, "^$")
	s.matches(s.run("", "consumer", "list", "t", "--json"), `"position":0`)
}

func TestASignalEndsAScanThatNoOneReads(t *testing.T) {
	s := newSession(t)
	s.run(manyRows(50_000), "write", "t", "-")
	scan := s.start("scan", "t")
	scan.prints("id,n")
	s.must(scan.cmd.Process.Signal(syscall.SIGTERM))
	scan.ends(1, "interrupted")
}

func TestAClosedPipeDoesNotCutALoadShort(t *testing.T) {
	s := newSession(t)
	w := s.start("write", "t", "-", "--commit-every", "1", "--json")
	s.must(w.pipe.Close())
	w.send(manyRows(3))
	s.must(w.stdin.Close())
	w.ends(0, "wrote 3 rows")
}

func TestAFollowerPrintsEachCommitAndAcknowledgesIt(t *testing.T) {
	s := newSession(t)
	f := s.start("changes", "t", "--follow", "--consumer", "c")
	f.prints("_commit,_op,id,n")
	s.run("id,n\n1,1\n", "write", "t", "-")
	f.prints("1,+I,1,1")
	s.run("", "alter", "t", "--widen", "n int64")
	s.run("id,n\n1,5000000000\n", "write", "t", "-")
	f.prints("3,-U,1,1", "3,+U,1,5000000000")
	s.must(f.cmd.Process.Signal(os.Interrupt))
	f.ends(0, "^$")
	s.matches(s.run("", "consumer", "list", "t", "--json"), `"position":3`)
}

func TestAFollowerTakesUpANewColumnOrSaysThatItCannot(t *testing.T) {
	s := newSession(t)
	s.run("id,n\n1,1\n", "write", "t", "-")
	csv, jsonl := s.start("changes", "t", "--follow"), s.start("changes", "t", "--follow", "--format", "jsonl")
	csv.prints("_commit,_op,id,n", "1,+I,1,1")
	jsonl.prints(`{"_commit":1,"_op":"+I","id":1,"n":1}`)
	s.run("id,note\n2,hi\n", "write", "t", "-", "--evolve")
	csv.ends(1, "columns of t changed.*--from 1")
	jsonl.prints(`{"_commit":2,"_op":"+I","id":2,"n":null,"note":"hi"}`)

	// An idle follower also notices that no one reads it.
	s.must(jsonl.pipe.Close())
	jsonl.ends(0, "^$")
}

func TestTheServiceServesMetricsUntilStopped(t *testing.T) {
	s := newSession(t)
	service := s.start("service", "--metrics", "127.0.0.1:0")
	line, err := service.stderr.ReadString('\n')
	s.must(err)
	s.matches(line, `^serving metrics at http://127\.0\.0\.1:\d+/metrics\n`)
	url := strings.Fields(line)[3]
	s.run("id,n\n1,1\n", "write", "t", "-")

	response, err := http.Get(url)
	s.must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	s.must(err)
	s.matches(string(page), `(?m)^tarn_commits_total\{table="t"\} 1$`)

	s.start("service", "--metrics", response.Request.URL.Host).ends(1, "--metrics.*in use")
	s.must(service.cmd.Process.Signal(syscall.SIGTERM))
	service.ends(0, "stopped")
}
