package processes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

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

func TestAStoppedOwnerGivesAnErrorAndMayGoOn(t *testing.T) {
	dir := newLake(t, t.TempDir())
	owner := mustOwn(t, dir)
	ok(t, owner.cmd.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(owner.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	ok(t, err)
	if _, err := txnlog.Open(dir, txnlog.Options{Timeout: 200 * time.Millisecond}); err == nil || !strings.Contains(err.Error(), "stopped or hung") {
		t.Fatalf("opening gives the error %v", err)
	}
	ok(t, owner.cmd.Process.Signal(syscall.SIGCONT))
	answers(t, start(t, dir), 1, "add", 1, 0)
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
