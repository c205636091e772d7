package mor

import (
	"container/list"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
)

// idleTime is how long an unused file stays open, at least. One that another process has deleted keeps
// its space until it is closed.
const idleTime = 5 * time.Second

var errClosed = fault.Errorf(fault.ErrClosed, "the lake is closed")

// descriptors keeps recently read files open.
type descriptors struct {
	fs disk.FS

	mu      sync.Mutex
	byPath  map[string]*descriptor
	recent  list.List   // of the values of byPath, the most recently used first
	sweeper *time.Timer // set while any file is open
	closed  bool
}

type descriptor struct {
	file    disk.File
	path    string
	place   *list.Element // nil once it is evicted; the last reader then closes it
	readers int
	used    bool // since the last sweep
}

// readAt reads from the file at a path, as io.ReaderAt does.
func (p *descriptors) readAt(path string, dst []byte, offset int64) (int, error) {
	d, err := p.acquire(path)
	if err != nil {
		return 0, err
	}
	n, err := d.file.ReadAt(dst, offset)
	p.mu.Lock()
	defer p.mu.Unlock()
	d.readers--
	_ = d.closeIfDone() // nothing was written, so nothing can be lost
	return n, err
}

func (p *descriptors) acquire(path string) (*descriptor, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	d := p.byPath[path]
	if d == nil {
		file, err := p.fs.Open(path)
		if err != nil {
			return nil, err
		}
		if p.recent.Len() >= fewFiles && p.recent.Len() >= maxOpenFiles() { // the first test saves a system call
			_ = p.evict(p.recent.Back().Value.(*descriptor))
		}
		d = &descriptor{file: file, path: path}
		d.place, p.byPath[path] = p.recent.PushFront(d), d
		if p.sweeper == nil {
			p.sweeper = time.AfterFunc(idleTime, p.sweep)
		}
	}
	p.recent.MoveToFront(d.place)
	d.readers, d.used = d.readers+1, true
	return d, nil
}

func (p *descriptors) evict(d *descriptor) error {
	p.recent.Remove(d.place)
	delete(p.byPath, d.path)
	d.place = nil
	return d.closeIfDone()
}

func (d *descriptor) closeIfDone() error {
	if d.place != nil || d.readers > 0 {
		return nil
	}
	return d.file.Close()
}

// sweep closes the files that were not read since it last ran.
func (p *descriptors) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.byPath {
		if !d.used {
			_ = p.evict(d)
		}
		d.used = false
	}
	if len(p.byPath) == 0 {
		p.sweeper = nil
	} else {
		p.sweeper.Reset(idleTime)
	}
}

func (p *descriptors) forget(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.byPath[path]; d != nil {
		_ = p.evict(d)
	}
}

func (p *descriptors) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
	for _, d := range p.byPath {
		err = errors.Join(err, p.evict(d))
	}
	return err
}

const fewFiles, manyFiles = 32, 2048

// maxOpenFiles is how many files stay open between reads: well under what the process may have.
func maxOpenFiles() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // a limit of 0 leaves it at fewFiles
	return int(min(limit.Cur/8, manyFiles))
}
