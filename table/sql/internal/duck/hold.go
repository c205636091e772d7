//go:build cgo

package duck

import (
	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/fault"
)

// work makes a call in which DuckDB parses, plans or runs a statement.
func work[T any](c *Conn, call func() T) (result T) {
	if !c.db.confined() {
		return call()
	}
	strictly(func() { result = call() })
	return result
}

// ordinaryBytes is what every statement may hold without asking, so that a large one cannot fail the small ones.
const ordinaryBytes = 2 * batchBytes

// Hold is the memory that Go takes for one thing on a confined database's behalf. A nil one has no limit.
type Hold struct {
	what  string
	room  *semaphore.Weighted
	bytes int64
}

// Hold returns an empty one for something that an error can name, or nil if the database is not confined.
func (db *Database) Hold(what string) *Hold {
	if !db.confined() {
		return nil
	}
	return &Hold{what: what, room: db.room}
}

// Take adds to the hold, unless all holds together would then have too much.
func (h *Hold) Take(bytes int) error {
	if h == nil {
		return nil
	}
	if more := counted(h.bytes+int64(bytes)) - counted(h.bytes); more > 0 && !h.room.TryAcquire(more) {
		return errNoRoom(h.what)
	}
	h.bytes += int64(bytes)
	return nil
}

// Release empties the hold.
func (h *Hold) Release() {
	if h != nil {
		h.room.Release(counted(h.bytes))
		h.bytes = 0
	}
}

func counted(bytes int64) int64 { return max(bytes-ordinaryBytes, 0) }

func errNoRoom(what string) error {
	return fault.Invalidf("out of memory: %s needs more than the server has left for SQL (--memory); ask for less at once", what)
}
