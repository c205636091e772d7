package engine

import (
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/cache"
)

// The shares of a lake's memory, as divisors. Writers, scans and compaction take theirs from the pool only while they
// work, and the caches have the rest of it. Compaction sets its own share: a sixteenth for each of up to four plans.
const (
	unpooledShare = 16 // for what is not counted: the timeline, and the batch that is being published
	writersShare  = 3  // for the buffers of all writers and views
	batchesShare  = 4  // for the batches of a scan, or of a read of changes
)

// Budget is the memory that a lake's writers share.
//
// No writer ever waits for another, so they cannot deadlock and an idle one stalls nobody: a writer that finds
// the budget spent frees its own share instead.
type Budget struct {
	total        int64
	pool         *cache.Pool
	used         atomic.Int64
	activeShares atomic.Int64 // how many shares are not empty
}

// Total returns the budget's size.
func (b *Budget) Total() int64 { return b.total }

// Share is what one writer holds. It is for one goroutine at a time.
type Share struct {
	budget *Budget
	bytes  int64
}

// Share returns a share that holds nothing.
func (b *Budget) Share() Share { return Share{budget: b} }

// Hold records that the share now takes the given bytes; 0 gives it all back.
func (s *Share) Hold(size int64) {
	switch {
	case s.bytes == 0 && size > 0:
		s.budget.activeShares.Add(1)
	case s.bytes > 0 && size == 0:
		s.budget.activeShares.Add(-1)
	}
	s.budget.used.Add(size - s.bytes)
	if size > s.bytes {
		s.budget.pool.Take(size - s.bytes)
	} else {
		s.budget.pool.GiveBack(s.bytes - size)
	}
	s.bytes = size
}

// Over reports whether the share should be freed. A small share never is, or idle writers would make a busy one
// write a file for each row. So the total can be passed by a fraction of itself, not by a multiple.
func (s *Share) Over() bool {
	b := s.budget
	return b.used.Load() > b.total && s.bytes*b.activeShares.Load() >= b.total/8
}
