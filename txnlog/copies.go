package txnlog

import (
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/shm"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// copies are the states of tables in a process that is not the owner. Any of them may be forgotten at any time.
type copies struct {
	tables sync.Map      // manifest.TableID → *tableCopy
	ids    sync.Map      // a name → the manifest.TableID that last had it
	drops  atomic.Uint64 // the wire.Status.Drops up to which dropped tables are forgotten
}

// tableCopy is the newest state of a table that this process has seen.
type tableCopy struct {
	mu    sync.Mutex // held while it is updated
	state atomic.Pointer[confirmed]
}

// confirmed is a state that the owner gave as the newest after a mark was read.
type confirmed struct {
	table *manifest.Table
	mark
}

// mark is how many changes to a table an owner had announced, while it was alive. The zero value says nothing.
type mark struct {
	memory  *shm.Reader
	changes uint64
}

// covers reports whether the changes announced by another mark were also announced by this one.
func (m mark) covers(other mark) bool {
	return other.memory != nil && m.memory == other.memory && m.changes >= other.changes
}

// known returns the copy of a table, or nil.
func (c *copies) known(id manifest.TableID) *manifest.Table {
	if found, ok := c.tables.Load(id); ok {
		return found.(*tableCopy).state.Load().table
	}
	return nil
}

// of returns the place for a table's copy. It is taken before the owner is asked, so that a drop which is reported
// meanwhile finds it.
func (c *copies) of(id manifest.TableID) *tableCopy {
	found, ok := c.tables.Load(id)
	if !ok {
		fresh := new(tableCopy)
		fresh.state.Store(new(confirmed))
		found, _ = c.tables.LoadOrStore(id, fresh)
	}
	return found.(*tableCopy)
}

// forgetDropped heeds the status that answered a request.
func (c *copies) forgetDropped(h wire.Header, status wire.Status) {
	for _, id := range status.Dropped {
		c.tables.Delete(id)
	}
	if status.Drops != h.Drops {
		c.ids.Clear()
	}
	if status.Drops != h.Drops && c.drops.CompareAndSwap(h.Drops, status.Drops) && len(status.Dropped) == 0 {
		c.tables.Clear()
	}
}

func (c *tableCopy) version() int64 {
	if t := c.state.Load().table; t != nil {
		return t.Version
	}
	return 0
}

// asOf returns the copy if it has all the changes that a mark counts, or else nil.
func (c *tableCopy) asOf(m mark) *manifest.Table {
	if state := c.state.Load(); state.covers(m) {
		return state.table
	}
	return nil
}

// apply brings the copy up to date with an answer that was asked for after a mark was read, and returns it.
func (c *tableCopy) apply(r owner.Update, m mark) (_ *manifest.Table, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.state.Load()
	t := old.table
	if r.State != nil && (t == nil || r.State.Version > t.Version) {
		t = r.State
	}
	if t == nil {
		return nil, wire.ErrProtocol
	}
	for _, e := range r.Edits {
		// Another goroutine may have applied some of them meanwhile.
		if e.Version > t.Version {
			if t, _, err = manifest.Apply(t, e); err != nil {
				return nil, err
			}
		}
	}
	if m.memory == nil || old.covers(m) {
		m = old.mark
	}
	c.state.Store(&confirmed{t, m})
	return t, nil
}
