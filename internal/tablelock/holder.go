package tablelock

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
)

const (
	renewEvery   = 200 * time.Millisecond
	idleAfter    = 5 * renewEvery
	stoppedAfter = 10 * time.Second

	holderFormat = "%d %q\n" // a lock file's content: the process id and the program's name
)

// Holder is the process that has a lock.
type Holder struct {
	PID     int // 0 if it has not written its name: the disk is full, or it runs the first release
	Program string
	Seen    time.Time // when it last wrote to the lock's file
}

func (h Holder) String() string {
	if h.PID == 0 {
		return "another process"
	}
	return fmt.Sprintf("process %d (%s)", h.PID, h.Program)
}

// Idle returns for how long the process has not run, or 0 if that is too short to tell. It is 0 too for a process
// without a name, which may be at work without ever writing to the file.
func (h Holder) Idle() time.Duration {
	if idle := time.Since(h.Seen); idle >= idleAfter && h.PID != 0 {
		return idle
	}
	return 0
}

// Stopped reports whether the process has not run for so long that nobody should wait for it.
func (h Holder) Stopped() bool { return h.Idle() >= stoppedAfter }

// whyNotWait returns ErrStopped, with the way out, if a waiter with the given timeout should give up on the holder of a lock.
func (h Holder) whyNotWait(lock string, timeout time.Duration) error {
	const wayOut = "resume it (fg, or kill -CONT) or end it"
	seen := h.Seen.UTC().Format(time.RFC3339)
	switch {
	case h.Stopped():
		return fmt.Errorf("%s has the table's %s lock and %w, since it last ran at %s; %s", h, lock, ErrStopped, seen, wayOut)
	case timeout == WhileRunning && time.Since(h.Seen) >= stoppedAfter:
		return fmt.Errorf("%s has had the table's %s lock since %s and %w, unless it runs an older tarn; let it finish, %s", h, lock, seen, ErrStopped, wayOut)
	}
	return nil
}

// ReadHolder returns what a lock's file says, if there is one. The process may have died since.
func ReadHolder(fsys disk.FS, path string) (h Holder, ok bool) {
	info, err := fsys.Stat(path)
	if err != nil {
		return h, false
	}
	h.Seen = info.ModTime()
	if text, err := disk.ReadFile(fsys, path); err == nil {
		_, _ = fmt.Sscanf(string(text), holderFormat, &h.PID, &h.Program) // the file is empty at first
	}
	return h, true
}

// Announce keeps writing this process's name into the file of a lock that it has taken, until the lock that it returns
// is closed. A failure only keeps the name from others, so it is ignored. On a full disk the write still sets the
// file's time.
func Announce(fsys disk.FS, path string, lock io.Closer) io.Closer {
	file, err := fsys.OpenWrite(path)
	if err != nil {
		return lock
	}
	name := fmt.Appendf(nil, holderFormat, os.Getpid(), filepath.Base(os.Args[0]))
	_, _ = file.WriteAt(name, 0)
	closing := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-time.After(renewEvery):
				_, _ = file.WriteAt(name, 0)
			case <-closing:
				return
			}
		}
	})
	return closer(sync.OnceValue(func() error {
		close(closing)
		renewing.Wait()
		_ = file.Close()
		return lock.Close()
	}))
}

type closer func() error

func (c closer) Close() error { return c() }
