package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// errClosedPipe says that whoever read stdout has had enough, which is no failure.
var errClosedPipe = errors.New("the output was closed")

// standardOutput tells its own closed pipe from any other.
type standardOutput struct{ file *os.File }

func (o standardOutput) Write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = errClosedPipe
	}
	return n, err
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
