package journal

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"
)

// Overlay is the net effect of some changes. The zero value has none.
type Overlay struct {
	keys   btree.Map[string, Change] // these came after any range that covers them
	ranges btree.Map[string, string] // deleted, from start to end; no two touch
	size   int
}

// Size returns about how much memory the overlay takes.
func (o *Overlay) Size() int { return o.size }

// Empty reports whether the overlay changes nothing.
func (o *Overlay) Empty() bool { return o.keys.Len() == 0 && o.ranges.Len() == 0 }

// Add applies changes in order, and keeps their bytes.
func (o *Overlay) Add(changes ...Change) {
	for _, c := range changes {
		if c.End != nil {
			o.deleteRange(string(c.Key), string(c.End))
			continue
		}
		if old, replaced := o.keys.Set(string(c.Key), c); replaced {
			o.size -= old.Size()
		}
		o.size += c.Size()
	}
}

func (o *Overlay) deleteRange(start, end string) {
	if start >= end {
		return
	}
	var covered, touching []string
	o.keys.Ascend(start, func(key string, _ Change) bool {
		if key < end {
			covered = append(covered, key)
		}
		return key < end
	})
	for _, key := range covered {
		old, _ := o.keys.Delete(key)
		o.size -= old.Size()
	}
	o.ranges.Descend(end, func(from, to string) bool {
		if to >= start {
			touching = append(touching, from)
		}
		return to >= start
	})
	for _, from := range touching {
		to, _ := o.ranges.Delete(from)
		start, end = min(start, from), max(end, to)
	}
	o.ranges.Set(start, end)
}

func (o *Overlay) covers(key []byte) (covered bool) {
	o.ranges.Descend(string(key), func(_, end string) bool {
		covered = string(key) < end
		return false
	})
	return covered
}

// Changes returns the fewest changes that have the overlay's effect: the ranges, and then the keys in order.
func (o *Overlay) Changes() []Change {
	changes := make([]Change, 0, o.ranges.Len()+o.keys.Len())
	for start, end := range o.ranges.Scan {
		changes = append(changes, Change{Key: []byte(start), End: []byte(end), Delete: true})
	}
	return append(changes, o.keys.Values()...)
}

// Over returns what the overlay makes of some records. Both come in the order of their keys.
func (o *Overlay) Over(records iter.Seq2[Change, error]) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		own := o.keys.Values()
		for r, err := range records {
			if err != nil {
				yield(Change{}, err)
				return
			}
			hidden := o.covers(r.Key)
			for ; len(own) > 0 && bytes.Compare(own[0].Key, r.Key) <= 0; own = own[1:] {
				hidden = hidden || bytes.Equal(own[0].Key, r.Key)
				if !own[0].Delete && !yield(own[0], nil) {
					return
				}
			}
			if !hidden && !yield(r, nil) {
				return
			}
		}
		for _, c := range own {
			if !c.Delete && !yield(c, nil) {
				return
			}
		}
	}
}

// Difference returns the changes that turn one sequence of records into another. All come in the order of their keys.
func Difference(from, to iter.Seq2[Change, error]) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		next, stop := iter.Pull2(from)
		defer stop()
		old, failure, more := next()
		// deleteBefore deletes the old records below a key, or all that are left.
		deleteBefore := func(key []byte) bool {
			for ; more && failure == nil && (key == nil || bytes.Compare(old.Key, key) < 0); old, failure, more = next() {
				if !yield(Change{Key: old.Key, Delete: true}, nil) {
					return false
				}
			}
			if failure != nil {
				yield(Change{}, failure)
			}
			return failure == nil
		}
		for r, err := range to {
			if err != nil {
				yield(Change{}, err)
				return
			}
			if !deleteBefore(r.Key) {
				return
			}
			known := more && bytes.Equal(old.Key, r.Key)
			if (!known || !bytes.Equal(old.Value, r.Value)) && !yield(r, nil) {
				return
			}
			if known {
				old, failure, more = next()
			}
		}
		deleteBefore(nil)
	}
}
