package index

import "github.com/tarnlake/tarn/internal/manifest"

// Router finds the bucket of a hash in constant time. It serves all index kinds: a fixed index has buckets
// of one size, an extensible one of several, and a table without a key has a single bucket.
type Router struct {
	slots []int32 // by the hash modulo the largest Mod, which every other Mod divides
}

// NewRouter returns a router over disjoint buckets.
func NewRouter(buckets []manifest.Bucket) Router {
	size := uint32(1)
	for _, b := range buckets {
		size = max(size, b.Mod)
	}
	slots := make([]int32, size)
	for i, b := range buckets {
		for slot := b.Rem; slot < size; slot += b.Mod {
			slots[slot] = int32(i) + 1
		}
	}
	return Router{slots}
}

// Route returns the index of the bucket that holds a hash, or -1 if none does.
func (r Router) Route(hash uint64) int { return int(r.slots[hash%uint64(len(r.slots))]) - 1 }
