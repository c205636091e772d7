package txnlog

import (
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// copies are the states of tables in a process that is not the owner. Any of them may be forgotten at any time.
type copies struct {
	tables sync.Map      // manifest.TableID → *tableCopy
	drops  atomic.Uint64 // the wire.Status.Drops up to which dropped tables are forgotten
}

// tableCopy is the newest state of a table that this process has seen.
type tableCopy struct {
	mu    sync.Mutex // held while it is updated
	state atomic.Pointer[manifest.Table]
}

// known returns the copy of a table, or nil.
func (c *copies) known(id manifest.TableID) *manifest.Table {
	if found, ok := c.tables.Load(id); ok {
		return found.(*tableCopy).state.Load()
	}
	return nil
}

// of returns the place for a table's copy. It is taken before the owner is asked, so that a drop which is reported
// meanwhile finds it.
func (c *copies) of(id manifest.TableID) *tableCopy {
	found, ok := c.tables.Load(id)
	if !ok {
		found, _ = c.tables.LoadOrStore(id, new(tableCopy))
	}
	return found.(*tableCopy)
}

// forgetDropped heeds the status that answered a request.
func (c *copies) forgetDropped(h wire.Header, status wire.Status) {
	for _, id := range status.Dropped {
		c.tables.Delete(id)
	}
	if status.Drops != h.Drops && c.drops.CompareAndSwap(h.Drops, status.Drops) && len(status.Dropped) == 0 {
		c.tables.Clear()
	}
}

func (c *tableCopy) version() int64 {
	if t := c.state.Load(); t != nil {
		return t.Version
	}
	return 0
}

// apply brings the copy up to date, and returns it.
func (c *tableCopy) apply(r owner.Update) (_ *manifest.Table, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.state.Load()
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
	c.state.Store(t)
	return t, nil
}
