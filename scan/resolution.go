package scan

import (
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/merge"
)

// liveRows says where some live rows of a keyed file group are. It is immutable.
type liveRows struct {
	stored column.Bitmap // the positions of rows that are read just as they are stored; nil if there are none
	lists  []mergedList  // all other rows
}

// markIntact marks as stored the rows that can be read just so, and returns the others.
func (l *liveRows) markIntact(o *merge.Outcome) (others []int32) {
	for i := range o.Len() {
		if position, intact := o.First(i); intact {
			l.stored.Set(int(position))
		} else {
			others = append(others, int32(i))
		}
	}
	return others
}

func (l *liveRows) count() int {
	rows := l.stored.Count(0, 64*len(l.stored))
	for i := range l.lists {
		rows += l.lists[i].rows
	}
	return rows
}

// resolution is the live rows of a whole keyed file group, as far as they fit in memory. It is immutable.
type resolution struct {
	liveRows
	// rest, if not nil, is a bound from which on the keys are left out, so that each scan resolves them again.
	rest []byte
	rows int // how many are live, with those of the rest

	blocks int    // how many of the file group's blocks it covers
	chain  uint64 // the Chain of the last of those
	commit int64  // of the snapshot that it was made for
	// scattered counts the listed rows that extensions added. Each costs a page of its own to read.
	scattered int
	// unsaved is the cost that a process without it would have beyond reading the saved resolution, and spent is what
	// scans have spent since on resolving parts of the file group because it did not serve. Both are in rows resolved.
	unsaved, spent int
}

func (r *resolution) size() int64 {
	bytes := 8*len(r.stored) + len(r.rest)
	for i := range r.lists {
		bytes += r.lists[i].size()
	}
	return int64(bytes)
}
