package disktest

import (
	"bytes"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// file is an open file, or a lock.
type file struct {
	fs              *FS
	node            *node
	path            string
	offset          int64 // of Write
	writable, locks bool
}

func (f *file) do(kind Kind, run func() error, failed func()) error {
	return f.fs.do(Op{kind, f.path}, func() error {
		if !f.fs.open[f] {
			return fs.ErrClosed
		}
		return run()
	}, failed)
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Read, func() error {
		n = copy(p, f.node.data[min(int(offset), len(f.node.data)):])
		return nil
	}, nil)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.do(Write, func() error {
		if !f.writable {
			return syscall.EBADF
		} else if n = f.put(p, offset); n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	}, func() { n = f.put(p[:len(p)/2], offset) })
	return n, err
}

// put writes as much as there is room for.
func (f *file) put(p []byte, offset int64) int {
	d, before := f.fs, f.node.room()
	free := min(d.capacity-d.used, roomFor(int(offset)+len(p))) / blockSize * blockSize
	if p = p[:max(0, min(int64(len(p)), before+free-offset))]; len(p) > 0 {
		f.node.write(write{int(offset), bytes.Clone(p)})
		d.used += f.node.room() - before
	}
	return len(p)
}

func (f *file) Truncate(size int64) error {
	return f.do(Write, func() error {
		before := f.node.room()
		f.node.write(write{offset: int(size)})
		f.fs.used += f.node.room() - before
		return nil
	}, nil)
}

func (f *file) Sync() error {
	return f.do(Sync, func() error {
		f.node.sync()
		return nil
	}, func() { f.node.writes = nil })
}

func (f *file) Stat() (found fs.FileInfo, err error) {
	err = f.do(Stat, func() error {
		found = info{name: filepath.Base(f.path), size: len(f.node.data)}
		return nil
	}, nil)
	return found, err
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if !f.fs.open[f] {
		return &fs.PathError{Op: "close", Path: f.path, Err: fs.ErrClosed}
	}
	delete(f.fs.open, f)
	f.node.locked = f.node.locked && !f.locks
	f.node.handles--
	f.fs.release(f.node)
	return nil
}
