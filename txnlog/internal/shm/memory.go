package shm

import (
	"os"
	"runtime"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/manifest"
)

// layout is the memory. Other releases read it, so one that differs needs a request of its own.
type layout struct {
	alive      atomic.Uint32 // has the id of one of the owner's threads, while it is the owner
	_          [4]byte
	drops      atomic.Uint64
	robustList [6]uint64 // only for the owner and its kernel
	// Tables may share a count, which costs a needless question at worst.
	changes [8184]atomic.Uint64
}

// threadBits are the bits of layout.alive that have the thread's id.
const threadBits = 1<<30 - 1

func (m *layout) changesOf(id manifest.TableID) *atomic.Uint64 {
	return &m.changes[uint64(id)%uint64(len(m.changes))]
}

// Writer is the owner's side of the memory.
type Writer struct {
	memory *layout
	file   *os.File
	close  func()
}

// File returns the memory, for another process to Map.
func (w *Writer) File() *os.File { return w.file }

// Announce says that a table is about to change, and gives the owner's count of dropped tables. Whoever asks the owner
// after seeing it must be answered with the change.
func (w *Writer) Announce(id manifest.TableID, drops uint64) {
	w.memory.changesOf(id).Add(1)
	w.memory.drops.Store(drops)
}

// Close tells all readers that the owner has gone. No call may run beside it or follow it.
func (w *Writer) Close() { w.close() }

// Reader is another process's side of the memory. It is safe for concurrent use, and unmapped once it is unreachable.
type Reader struct{ memory *layout }

// Counts are what a Reader has seen. If the count of a table's changes is as it was before the owner was asked for that table,
// the answer is still true.
type Counts struct{ Changes, Drops uint64 }

// Read returns the counts for a table, unless the owner has gone.
func (r *Reader) Read(id manifest.TableID) (_ Counts, alive bool) {
	counts := Counts{r.memory.changesOf(id).Load(), r.memory.drops.Load()}
	alive = r.memory.alive.Load()&threadBits != 0
	runtime.KeepAlive(r)
	return counts, alive
}
