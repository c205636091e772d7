package processes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/txnlog"
)

func mustOwn(t *testing.T, dir string) *child {
	t.Helper()
	c := start(t, dir)
	_, err := c.ask("owns", 0, 0)
	ok(t, err)
	return c
}

func answers(t *testing.T, c *child, want int64, verb string, a, b int64) {
	t.Helper()
	if got, err := c.ask(verb, a, b); got != want || err != nil {
		t.Fatalf("%s %d gives %d and %v, want %d", verb, a, got, err, want)
	}
}

func refuses(t *testing.T, c *child, phrase, verb string) {
	t.Helper()
	if _, err := c.ask(verb, 1, 666); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("%s gives the error %v, want one with %q", verb, err, phrase)
	}
}

func TestALakeMayHaveAPathLongerThanASocketAddress(t *testing.T) {
	dir := newLake(t, filepath.Join(t.TempDir(), strings.Repeat("deep", 40), strings.Repeat("down", 40)))
	owner := mustOwn(t, dir)
	answers(t, start(t, dir), 0, "put", 1, 7)
	answers(t, owner, 7, "get", 1, 0)
}

func TestAFollowerIsWokenFromAnotherProcessAndThroughATakeover(t *testing.T) {
	dir := newLake(t, t.TempDir())
	owner, follower, writer := mustOwn(t, dir), start(t, dir), start(t, dir)
	woken := make(chan int64, 1)
	answers(t, follower, 0, "get", 1, 0)
	go func() {
		commit, _ := follower.ask("follow", 1, 0)
		woken <- commit
	}()
	time.Sleep(200 * time.Millisecond) // so that it is most likely waiting
	owner.kill()
	answers(t, writer, 0, "put", 1, 7)
	if commit := <-woken; commit != 2 {
		t.Fatalf("the follower got commit %d, want 2", commit)
	}
}

func TestAStoppedOwnerIsNamedToAllWhoWaitAndMayGoOn(t *testing.T) {
	dir, ctx := newLake(t, t.TempDir()), t.Context()
	owner, options := mustOwn(t, dir), txnlog.Options{Timeout: time.Second}
	log, err := txnlog.Open(dir, options)
	ok(t, err)
	defer log.Close()
	events, err := log.Table(ctx, "events")
	ok(t, err)
	owner.stop(t)

	var callers sync.WaitGroup
	var uncertain atomic.Int64
	fails := func(call func() error) {
		callers.Go(func() {
			err := call()
			if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("process %d ", owner.cmd.Process.Pid)) || !strings.Contains(err.Error(), "stopped or hung") {
				t.Errorf("got the error %v", err)
			}
			if errors.Is(err, table.ErrUncertain) {
				uncertain.Add(1)
			}
		})
	}
	fails(func() error { _, err := txnlog.Open(dir, options); return err })
	const each = 200
	for range each {
		fails(func() error { _, err := log.Tables(ctx); return err })
		fails(func() error { _, err := log.Wait(ctx, events.ID, events.Commit); return err })
		fails(func() error {
			_, err := log.Commit(ctx, events.ID, manifest.Write{Changes: manifest.Changes{Rows: 1}})
			return err
		})
	}
	callers.Wait()
	if n := uncertain.Load(); n == 0 || n == each {
		t.Errorf("%d commits are uncertain; those in the queue should fail with the first, and not be sent", n)
	}
	ok(t, owner.cmd.Process.Signal(syscall.SIGCONT))
	answers(t, start(t, dir), 1, "add", 1, 0)
	if head, err := log.Head(ctx, events.ID); err != nil || head.Commit > events.Commit+uncertain.Load() {
		t.Fatalf("after %d uncertain commits the head is %+v, with the error %v", uncertain.Load(), head, err)
	}
}

// askAll has a child carry out a command many times at once, and expects each to succeed.
func askAll(t *testing.T, callers *sync.WaitGroup, c *child, times int, verb string, a int64) {
	for range times {
		callers.Go(func() {
			if _, err := c.ask(verb, a, 0); err != nil {
				t.Errorf("%s: %v", verb, err)
			}
		})
	}
}

func TestHundredsOfCallersInAProcessShareAFewConnections(t *testing.T) {
	dir := newLake(t, t.TempDir())
	owner, other := mustOwn(t, dir), start(t, dir)
	before, err := owner.ask("descriptors", 0, 0)
	ok(t, err)
	var followers, callers sync.WaitGroup
	askAll(t, &followers, other, 400, "follow", 1)
	askAll(t, &callers, other, 400, "get", 1)
	askAll(t, &callers, other, 200, "append", 1)
	callers.Wait()
	if n, err := owner.ask("descriptors", 0, 0); err != nil || n > before+60 {
		t.Errorf("the owner had %d descriptors, and has %d, with the error %v", before, n, err)
	}
	answers(t, owner, 0, "put", 1, 7)
	followers.Wait()
}

func TestAnOwnerWithFewDescriptorsServesMoreProcessesThanItHasRoomFor(t *testing.T) {
	dir := newLake(t, t.TempDir())
	t.Setenv(descriptorsVariable, "64")
	owner := mustOwn(t, dir)
	t.Setenv(descriptorsVariable, "")
	const processes, appends, adds = 5, 60, 4
	var followers, callers sync.WaitGroup
	for range processes {
		c := start(t, dir)
		askAll(t, &followers, c, 20, "follow", 1)
		askAll(t, &callers, c, appends, "append", 1)
		askAll(t, &callers, c, adds, "add", 0)
	}
	askAll(t, &callers, owner, appends, "append", 1)
	callers.Wait()
	followers.Wait()
	answers(t, owner, processes*adds, "get", 0, 0)
	if n := countEvents(t, dir)[1]; n != (processes+1)*appends {
		t.Fatalf("there are %d events, want %d", n, (processes+1)*appends)
	}
}

func TestTheSocketAdmitsThoseWhoMayWriteTheFolder(t *testing.T) {
	for folder, want := range map[fs.FileMode]fs.FileMode{0o755: 0o600, 0o775: 0o660, 0o777: 0o666} {
		dir := newLake(t, t.TempDir())
		ok(t, os.Chmod(dir, folder))
		mustOwn(t, dir)
		info, err := os.Stat(filepath.Join(dir, "sessions", "socket"))
		ok(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("in a folder of mode %v the socket has %v, want %v", folder, info.Mode().Perm(), want)
		}
	}
}

func TestAUserWhoMayNotWriteReadsAloneAndNeverWrites(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	home := t.TempDir()
	ok(t, errors.Join(os.Chmod(home, 0o755), os.Chmod(filepath.Dir(home), 0o755)))
	program, err := os.ReadFile(os.Args[0])
	ok(t, err)
	binary, dir := filepath.Join(home, "child"), newLake(t, filepath.Join(home, "lake"))
	ok(t, os.WriteFile(binary, program, 0o755))
	nobody := &syscall.Credential{Uid: 65534, Gid: 65534}

	owner := mustOwn(t, dir)
	answers(t, owner, 0, "put", 1, 7)
	refuses(t, startAs(t, dir, binary, nobody), "the right to write", "put")
	owner.kill()
	alone := startAs(t, dir, binary, nobody)
	answers(t, alone, 7, "get", 1, 0)
	refuses(t, alone, "permission denied", "put")
	answers(t, alone, 7, "get", 1, 0)
}
