// Package processes has the tests in which real processes share a lake, and are killed and stopped.
package processes

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/typed"
)

var kills = flag.Int("kills", 12, "how many times each test kills a process")

const (
	lakeVariable        = "TARN_TEST_LAKE"
	descriptorsVariable = "TARN_TEST_DESCRIPTORS" // how many a child may have open
	passiveVariable     = "TARN_TEST_PASSIVE"     // set for a child with no maintenance
)

// TestMain makes the test binary a child, which takes commands on its input, if it is given a lake.
func TestMain(m *testing.M) {
	if dir := os.Getenv(lakeVariable); dir != "" {
		if n, err := strconv.ParseUint(os.Getenv(descriptorsVariable), 10, 64); err == nil {
			if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: n, Max: n}); err != nil {
				panic(err)
			}
		}
		obey(dir)
		return
	}
	os.Exit(m.Run())
}

type cell struct {
	ID    int64 `tarn:"id,key"`
	Value int64 `tarn:"value"`
}

type event struct {
	N int64 `tarn:"n"`
}

// obey runs each line "tag verb a b" beside the others, and answers "tag number" or "tag error".
func obey(dir string) {
	o := engine.Options{MustExist: true, NoMaintenance: os.Getenv(passiveVariable) != ""}
	if suffix := os.Getenv(stopVariable); suffix != "" {
		o.FS, o.NoMaintenance = &stoppingFS{suffix: suffix}, true
	}
	opened, err := handle.Open(dir, o)
	lake := (*table.Lake)(opened)
	var running sync.WaitGroup
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var tag, verb string
		var a, b int64
		_, _ = fmt.Sscan(lines.Text(), &tag, &verb, &a, &b)
		running.Go(func() {
			n, err := int64(0), err
			if err == nil {
				n, err = carryOut(context.Background(), lake, verb, a, b)
			}
			if err != nil {
				fmt.Println(tag, strconv.Quote(err.Error()))
			} else {
				fmt.Println(tag, n)
			}
		})
	}
	running.Wait()
	if err == nil {
		_ = lake.Close()
	}
}

func carryOut(ctx context.Context, lake *table.Lake, verb string, a, b int64) (int64, error) {
	if job, ok := jobs[verb]; ok {
		return 0, job(ctx, lake, a)
	}
	cells, err := typed.Open[cell](ctx, lake, "cells")
	if err != nil {
		return 0, err
	}
	switch verb {
	case "owns":
		if !(*handle.Lake)(lake).Engine().Log.Owns() {
			return 0, errors.New("another owns the lake")
		}
	case "put":
		_, err = cells.Put(ctx, cell{a, b})
	case "get":
		c, err := cells.Get(ctx, a)
		return c.Value, err
	case "add":
		return increment(ctx, cells, a)
	case "transfer":
		err = transfer(ctx, lake, a, b)
	case "audit":
		return audit(ctx, lake)
	case "backup":
		err = lake.Backup(ctx, backupDir(os.Getenv(lakeVariable), a))
	case "append":
		events, err := typed.Open[event](ctx, lake, "events")
		if err == nil {
			_, err = events.Put(ctx, event{a})
		}
		return 0, err
	case "compact":
		err = cells.Untyped().Compact(ctx, table.CompactOptions{})
	case "publish":
		_, err = iceberg.Publish(ctx, cells.Untyped())
	case "clean":
		_, err = cells.Untyped().Clean(ctx, table.CleanOptions{})
	case "restore":
		_, err = cells.Untyped().Restore(ctx, table.AtCommit(a))
	case "drop":
		err = lake.Drop(ctx, "cells")
	case "grow":
		err = cells.Untyped().Grow(ctx)
	case "descriptors":
		open, err := os.ReadDir("/dev/fd")
		return int64(len(open)), err
	case "follow":
		for changes, err := range cells.Untyped().Changes(ctx, table.ChangeQuery{From: &a, Follow: true}) {
			if err != nil || changes.Last {
				return changes.Commit, err
			}
		}
	}
	return 0, err
}

func increment(ctx context.Context, cells *typed.Table[cell], id int64) (value int64, err error) {
	_, err = cells.Untyped().Transact(ctx, func(s *table.Snapshot, w *table.Writer) error {
		c, err := cells.At(s).Get(ctx, id)
		if err != nil {
			return err
		}
		value = c.Value + 1
		batch, err := cells.Batch(cell{id, value})
		if err != nil {
			return err
		}
		defer batch.Release()
		return w.Write(ctx, batch)
	})
	return value, err
}

// errDied leaves open whether a command was carried out.
var errDied = errors.New("the process died")

// child is a process that has the lake open.
type child struct {
	cmd  *exec.Cmd
	in   io.WriteCloser
	gone chan struct{}

	mu      sync.Mutex
	answers []chan string // by tag
}

func start(t *testing.T, dir string) *child { return startAs(t, dir, os.Args[0], nil) }

func startAs(t *testing.T, dir, binary string, user *syscall.Credential) *child {
	t.Helper()
	c := &child{cmd: exec.Command(binary), gone: make(chan struct{})}
	c.cmd.Env = append(os.Environ(), lakeVariable+"="+dir, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	c.cmd.Stderr, c.cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Credential: user, Setpgid: os.Getenv(stopVariable) != ""} // only the test resumes it
	out, err := c.cmd.StdoutPipe()
	ok(t, err)
	c.in, err = c.cmd.StdinPipe()
	ok(t, err)
	ok(t, c.cmd.Start())
	go func() {
		defer close(c.gone)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			tag, answer, _ := strings.Cut(lines.Text(), " ")
			n, _ := strconv.Atoi(tag)
			c.mu.Lock()
			c.answers[n] <- answer
			c.mu.Unlock()
		}
		_ = c.cmd.Wait()
		if c.cmd.ProcessState.ExitCode() > 0 {
			t.Errorf("a child ended by itself: %v", c.cmd.ProcessState)
		}
	}()
	t.Cleanup(c.kill)
	return c
}

func (c *child) ask(verb string, a, b int64) (int64, error) {
	answer := make(chan string, 1)
	c.mu.Lock()
	c.answers = append(c.answers, answer)
	_, _ = fmt.Fprintln(c.in, len(c.answers)-1, verb, a, b) // a failure shows as gone
	c.mu.Unlock()
	select {
	case text := <-answer:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, nil
		}
		return 0, errors.New(text)
	case <-c.gone:
		return 0, errDied
	}
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	<-c.gone
}

// stop stops the child as Ctrl-Z does, and returns once it has stopped.
func (c *child) stop(t *testing.T) {
	t.Helper()
	ok(t, c.cmd.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(c.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	ok(t, err)
}

// leave lets the child close the lake and exit.
func (c *child) leave() {
	_ = c.in.Close()
	<-c.gone
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const cellCount = 4

// newLake makes a lake in dir with cells that hold 0, and no events.
func newLake(t *testing.T, dir string) string {
	t.Helper()
	lake, err := table.Open(dir, table.Options{})
	ok(t, err)
	defer lake.Close()
	cells, err := typed.Open[cell](t.Context(), lake, "cells")
	ok(t, err)
	_, err = cells.Put(t.Context(), cell{ID: 0}, cell{ID: 1}, cell{ID: 2}, cell{ID: 3})
	ok(t, err)
	_, err = cells.Untyped().Alter(t.Context(), table.Set("retain", "0s"))
	ok(t, err)
	_, err = typed.Open[event](t.Context(), lake, "events")
	ok(t, err)
	return dir
}

// countEvents returns how often each event is in a lake.
func countEvents(t *testing.T, dir string) map[int64]int {
	t.Helper()
	lake, err := table.Open(dir, table.Options{ReadOnly: true})
	ok(t, err)
	defer lake.Close()
	ok(t, (*handle.Lake)(lake).Engine().Log.Verify(t.Context()))
	events, err := typed.Open[event](t.Context(), lake, "events")
	ok(t, err)
	counts := map[int64]int{}
	for e, err := range events.All(t.Context()) {
		ok(t, err)
		counts[e.N]++
	}
	return counts
}
