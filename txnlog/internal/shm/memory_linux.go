package shm

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const size = int(unsafe.Sizeof(layout{}))

// Create makes the memory, with the owner's count of dropped tables. It takes a thread until it is closed.
func Create(drops uint64) (*Writer, error) {
	fd, err := unix.MemfdCreate("tarn", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "tarn")
	var data []byte
	if err = file.Truncate(int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		data, err = unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	w := &Writer{memory: (*layout)(unsafe.Pointer(&data[0])), file: file}
	w.memory.drops.Store(drops)

	started, closing := make(chan error), make(chan struct{})
	var thread sync.WaitGroup
	thread.Go(func() { w.memory.stayAlive(started, closing) })
	w.close = func() {
		close(closing)
		thread.Wait()
		_, _ = unix.Munmap(data), file.Close() // neither can fail
	}
	if err := <-started; err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// robustList is what set_robust_list(2) takes, followed by its one entry. When a thread ends, in whatever way, the kernel
// clears the thread's id from the word that lies at an offset from each entry.
type robustList struct {
	first   uintptr
	offset  int
	pending uintptr
	entry   uintptr // points to the next, which is the list itself
}

// stayAlive keeps m.alive set until closing is closed or the process ends.
func (m *layout) stayAlive(started chan<- error, closing <-chan struct{}) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The list is in the shared memory, since the kernel may take all other memory first from a process that it kills for want of it.
	list := (*robustList)(unsafe.Pointer(&m.robustList))
	entry := uintptr(unsafe.Pointer(&list.entry))
	*list = robustList{first: entry, offset: int(uintptr(unsafe.Pointer(&m.alive)) - entry), entry: uintptr(unsafe.Pointer(list))}

	var previous, length uintptr // the C library's, which has no entries while Go has the thread
	_, _, errno := unix.Syscall(unix.SYS_GET_ROBUST_LIST, 0, uintptr(unsafe.Pointer(&previous)), uintptr(unsafe.Pointer(&length)))
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_SET_ROBUST_LIST, uintptr(unsafe.Pointer(list)), length, 0)
	}
	if errno != 0 {
		started <- errno
		return
	}
	m.alive.Store(uint32(unix.Gettid()))
	started <- nil
	<-closing
	m.alive.Store(0)
	_, _, _ = unix.Syscall(unix.SYS_SET_ROBUST_LIST, previous, length, 0) // it fails only for a wrong length
}

// Map maps the memory of another process's Writer. The file may be closed afterwards.
func Map(file *os.File) (*Reader, error) {
	data, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	r := &Reader{(*layout)(unsafe.Pointer(&data[0]))}
	runtime.AddCleanup(r, func(data []byte) { _ = unix.Munmap(data) }, data)
	return r, nil
}
