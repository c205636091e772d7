package store

import (
	"maps"
	"sync"

	"github.com/tarnlake/tarn/internal/disk"
)

// unnamed is the new table files that no manifest can name yet. After a failure Pebble would remove them only
// once it has recovered, and for that it may need their room.
type unnamed struct {
	mu     sync.Mutex
	synced map[string]bool // by path
}

func (u *unnamed) note(path string, synced bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.synced == nil {
		u.synced = map[string]bool{}
	}
	u.synced[path] = synced
}

// mayBeNamed must come before each write to a manifest, which may name any file that was synced.
func (u *unnamed) mayBeNamed() {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.synced, func(_ string, synced bool) bool { return synced })
}

// remove is for when no manifest will be written any more.
func (u *unnamed) remove(fsys disk.FS) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for path := range u.synced {
		_ = fsys.Remove(path) // one that is left only takes room
	}
	clear(u.synced)
}
