package disk

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync leaves out the file's times, which makes overwriting it in place much cheaper than appending.
func (f osFile) Sync() error {
	for {
		switch err := syscall.Fdatasync(int(f.Fd())); {
		case err == nil:
			return nil
		case !errors.Is(err, syscall.EINTR):
			return orFull(&fs.PathError{Op: "sync", Path: f.Name(), Err: err})
		}
	}
}
