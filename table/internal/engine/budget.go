package engine

import "sync/atomic"

// Budget is the memory that a lake's writers share.
//
// No writer ever waits for another, so they cannot deadlock and an idle one stalls nobody: a writer that finds
// the budget spent frees its own share instead.
type Budget struct {
	total        int64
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
	s.bytes = size
}

// Over reports whether the share should be freed. A small share never is, or idle writers would make a busy one
// write a file for each row. So the total can be passed by a fraction of itself, not by a multiple.
func (s *Share) Over() bool {
	b := s.budget
	return b.used.Load() > b.total && s.bytes*b.activeShares.Load() >= b.total/8
}
