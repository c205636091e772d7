package disktest

import (
	"errors"
	"io/fs"
)

// Kind is a method of disk.FS or disk.File.
type Kind string

// The kinds of operation. Closing is none: it never fails.
const (
	Create  Kind = "create" // also opening for writing
	Open    Kind = "open"
	Remove  Kind = "remove"
	Rename  Kind = "rename"
	Mkdir   Kind = "mkdir"
	SyncDir Kind = "sync folder"
	List    Kind = "list"
	Stat    Kind = "stat"
	Lock    Kind = "lock"
	Read    Kind = "read"
	Write   Kind = "write"
	Sync    Kind = "sync"
)

// Op is an operation that is about to run.
type Op struct {
	Kind Kind
	Path string
}

func (o Op) String() string { return string(o.Kind) + " " + o.Path }

// Changes reports whether the operation can change what is found after a crash.
func (o Op) Changes() bool {
	return o.Kind != Open && o.Kind != List && o.Kind != Stat && o.Kind != Read
}

// ErrSkip is an interceptor's way to make an operation do nothing and report success. It is for syncs.
var ErrSkip = errors.New("skip the operation")

// Intercept has f called before every operation, from the goroutine that makes it. If f gives an error, the
// operation fails with it; a write then takes half of its bytes. A nil f ends the interception.
func (d *FS) Intercept(f func(Op) error) { d.interceptor.Store(&f) }

// do runs an operation with the file system locked, or else failed, if there is one.
func (d *FS) do(op Op, run func() error, failed func()) (err error) {
	if f := d.interceptor.Load(); f != nil && *f != nil {
		err = (*f)(op)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case errors.Is(err, ErrSkip):
		return nil
	case err == nil:
		err = run()
	case failed != nil:
		failed()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
	}
	return nil
}
