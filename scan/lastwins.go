package scan

import (
	"math/bits"
	"slices"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// Most tables take only changes that replace or delete a whole row. A key's row is then its last change, which a hash set
// finds in less than half the time that sorting and folding take. This file does that for keys of one integer.

// lastChangeWins reports whether a window is such a case.
func (r *resolver) lastChangeWins(keys keyRange) bool {
	key := r.schema.ByID(r.schema.Key[0]).Type
	readsAsInt64 := key.IsInteger() && key.Kind != schema.Date && key.Kind != schema.Time
	if keys.hot || len(r.schema.Key) > 1 || r.schema.NullableKey || !readsAsInt64 {
		return false
	}
	oldest := r.baseWith(keys.parts[0].block)
	for _, part := range keys.parts {
		switch b := part.block; {
		case b.Mixed || b.Last > r.snapshot.Commit:
			return false
		case oldest.has(b): // nothing comes before it, so it need not replace anything
		case !part.hidesEarlier(r.schema):
			return false
		}
	}
	return true
}

// hidesEarlier reports whether every change in the rows' file replaces or deletes a whole row.
func (r *blockRows) hidesEarlier(s *schema.Schema) bool {
	return !slices.ContainsFunc(r.file.Shapes(), func(shape change.Shape) bool { return !change.Decides(s, shape) })
}

// markLastChanges marks the last change to each key of a window, unless that is a delete.
func (r *resolver) markLastChanges(keys keyRange) error {
	values := column.Get(schema.Of(schema.Int64))
	defer values.Free()
	for _, part := range keys.parts {
		if err := part.read(values, r.schema.Key[0], r.options); err != nil {
			return err
		}
	}
	oldest := r.baseWith(keys.parts[0].block)
	runs, rest := make([]keyRun, len(keys.parts)), column.Values[int64](values)
	for i, part := range keys.parts {
		runs[i], rest = keyRun{rest[:part.len()], part.from + part.shift(), !oldest.has(part.block)}, rest[part.len():]
	}
	markLast(r.marked.stored, runs)
	for _, part := range keys.parts {
		if err := r.unmarkDeletes(part); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) unmarkDeletes(part blockRows) error {
	if part.block.Deletes == 0 {
		return nil
	}
	stored := storedSelection{options: r.options, parts: []blockRows{part}}
	deletes, err := stored.shapes(nil, func(s change.Shape) int32 { return int32(oneIf(s.Delete)) })
	for i, deleted := range deletes {
		if deleted == 1 {
			r.marked.stored.Clear(part.from + part.shift() + i)
		}
	}
	return err
}

// keyRun is the keys of consecutive changes, which ascend.
type keyRun struct {
	keys     []int64
	position int  // of the first
	hides    bool // they may hide other changes, which those of a base that comes first do not
}

// hiding counts the keys of some runs that may hide others.
func hiding(runs []keyRun) (n int) {
	for _, run := range runs {
		n += len(run.keys) * int(oneIf(run.hides))
	}
	return n
}

// markLast marks the position of the last change to each key. It takes a few thousand keys at a time, so that their set stays
// in the processor's cache, and uses up the runs, which go from old to new.
func markLast(marks column.Bitmap, runs []keyRun) {
	const setKeys = 2048
	bounds := slices.MaxFunc(runs, func(a, b keyRun) int { return len(a.keys) - len(b.keys) }).keys
	steps, some := hiding(runs)/setKeys+1, make([]keyRun, len(runs))
	var seen keySet
	for step := 1; step <= steps; step++ {
		for i, run := range runs {
			n := len(run.keys)
			if step < steps {
				n, _ = slices.BinarySearch(run.keys, bounds[len(bounds)*step/steps])
			}
			some[i], runs[i] = keyRun{run.keys[:n], run.position, run.hides}, keyRun{run.keys[n:], run.position + n, run.hides}
		}
		seen.reset(hiding(some))
		for _, run := range slices.Backward(some) {
			seen.markNew(marks, run)
		}
	}
}

// keySet is a hash set of integers, with open addressing.
type keySet struct {
	slots   []int64 // 0 is an empty one
	hasZero bool
}

// reset empties the set, and makes room for so many keys.
func (s *keySet) reset(keys int) {
	size := 4 << bits.Len(uint(keys+keys/2))
	s.slots, s.hasZero = slices.Grow(s.slots[:0], size)[:size], false
	clear(s.slots)
}

// markNew goes backward through a run, and marks each key that the set lacks. If the run hides others, it adds them too.
func (s *keySet) markNew(marks column.Bitmap, run keyRun) {
	const golden = 0x9E3779B97F4A7C15
	slots, mask := s.slots, uint64(len(s.slots)-1)
	shift := uint(bits.LeadingZeros64(mask)) & 63
	var word uint64
	for i, key := range slices.Backward(run.keys) {
		at := uint64(key) * golden >> shift
		// Whether the key is there is hard to predict, so no branch asks only that.
		for oneIf(slots[at] == key)|oneIf(slots[at] == 0) == 0 {
			at = (at + 1) & mask
		}
		isNew := oneIf(slots[at] == 0)
		if key == 0 {
			isNew, s.hasZero = oneIf(!s.hasZero), true
		}
		if run.hides {
			slots[at] = key
		}
		word = 2*word + isNew
		if position := run.position + i; position&63 == 0 || i == 0 {
			marks[position>>6] |= word << (position & 63)
			word = 0
		}
	}
}

// oneIf compiles to no branch.
func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
