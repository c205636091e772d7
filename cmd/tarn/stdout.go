package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// errClosedPipe says that the reader of stdout has closed it, as head does. That is not a failure.
var errClosedPipe = errors.New("the output was closed")

// standardOutput writes to a file or pipe. It reports a closed pipe as errClosedPipe, and lets a signal end a write
// that is blocked because no one reads.
type standardOutput struct {
	file        *os.File
	interrupted <-chan struct{} // nil if writes wait for ever
}

// stalledAfter is how long a write may take once the command is interrupted.
const stalledAfter = time.Second

func (o standardOutput) Write(p []byte) (int, error) {
	if o.interrupted == nil {
		return o.write(p)
	}
	var n int
	written := make(chan error, 1)
	go func() { // a blocked write cannot be called off, so at worst this ends with the process
		var err error
		n, err = o.write(p)
		written <- err
	}()
	var stalled <-chan time.Time
	for interrupted := o.interrupted; ; {
		select {
		case err := <-written:
			return n, err
		case <-interrupted:
			interrupted, stalled = nil, time.After(stalledAfter)
		case <-stalled:
			return 0, context.Canceled
		}
	}
}

func (o standardOutput) write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = errClosedPipe
	}
	return n, err
}

// Sync makes what was written durable, if it went to a file.
func (o standardOutput) Sync() error {
	if info, err := o.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return o.file.Sync()
}

// whileOpen returns a context that ends when the pipe's reader goes, for a command that may not write for long.
func (o standardOutput) whileOpen(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	woken, wake, err := os.Pipe()
	if err != nil {
		return ctx, cancel // the next write will tell
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		defer woken.Close()
		files := []unix.PollFd{{Fd: int32(o.file.Fd())}, {Fd: int32(woken.Fd()), Events: unix.POLLIN}}
		for {
			if _, err := unix.Poll(files, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if files[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			cancel()
		}
	})
	return ctx, func() {
		cancel()
		wake.Close()
		watching.Wait()
	}
}
