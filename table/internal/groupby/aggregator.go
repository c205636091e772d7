package groupby

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Subset is the keys whose hash has the given bits under a mask. The zero value is all keys.
type Subset struct{ mask, bits uint64 }

func (k Subset) contains(key []byte) bool { return k.mask == 0 || xxhash.Sum64(key)&k.mask == k.bits }

// LoadStates returns the stored states of those of some keys that have one, and the index of each one's key.
type LoadStates func(key []*column.Vector) (states *column.Vector, found []int32, err error)

// Aggregator keeps the state of each key that some rows have. It is not safe for concurrent use.
//
// When the states outgrow its memory it drops half of its subset, and leaves that for another pass over the same rows.
type Aggregator struct {
	// Deferred are the subsets that were dropped.
	Deferred []Subset

	query     *Query
	subset    Subset
	stored    LoadStates // nil if every state starts empty
	memory    int
	byKey     map[string]*state
	unchecked int // the rows since the size of the states was last checked

	targets []*state // for each row of the current batch; nil for one that is left out
	encoded []byte
}

// NewAggregator returns an empty aggregator for a subset of the keys.
func NewAggregator(q *Query, subset Subset, stored LoadStates, memory int) *Aggregator {
	return &Aggregator{query: q, subset: subset, stored: stored, memory: memory, byKey: map[string]*state{}}
}

// Apply adds rows, whose first columns are the query's Inputs, or takes back those whose op is -U or -D. With
// no ops it adds all.
func (ag *Aggregator) Apply(rows *column.Batch, ops []change.Op) error {
	var firsts []int32 // the first row of each new key
	ag.route(rows, func(row int, s *state) *state {
		if s == nil && ag.subset.contains(ag.encoded) {
			s = &state{accumulators: make([]accumulator, len(ag.query.aggregates))}
			ag.byKey[string(ag.encoded)], firsts = s, append(firsts, int32(row))
		}
		return s
	})
	if ag.stored != nil && len(firsts) > 0 {
		if err := ag.load(rows, firsts); err != nil {
			return err
		}
	}
	ag.accumulate(rows, ops)
	if ag.unchecked += rows.Rows; ag.unchecked > len(ag.byKey)/4 {
		ag.shrink()
	}
	return nil
}

// route sets the target of each row to what choose returns, given the state of its key or nil.
func (ag *Aggregator) route(rows *column.Batch, choose func(row int, s *state) *state) {
	ag.targets = ag.targets[:0]
	for row := range rows.Rows {
		ag.encoded = index.AppendKey(ag.encoded[:0], true, rows.Columns[:ag.query.Keys], row)
		ag.targets = append(ag.targets, choose(row, ag.byKey[string(ag.encoded)]))
	}
}

func (ag *Aggregator) load(rows *column.Batch, firsts []int32) error {
	key := ag.query.keyBatch()
	defer key.Free()
	for i, v := range key.Columns {
		v.AppendRows(rows.Columns[i], firsts)
	}
	states, found, err := ag.stored(key.Columns)
	if err != nil {
		return err
	}
	defer states.Free()
	for i, at := range found {
		if !ag.targets[firsts[at]].load(states.Bytes(i), ag.query.aggregates) {
			return errBadState()
		}
	}
	return nil
}

func errBadState() error {
	return fault.Corruptf("its stored state does not fit its source; drop the view and create it again")
}

func (q *Query) keyBatch() *column.Batch {
	key := new(column.Batch)
	for _, c := range q.Outputs[:q.Keys] {
		key.Columns = append(key.Columns, column.Get(c.Type))
	}
	return key
}

func signOf(ops []change.Op, row int) int64 {
	if ops != nil && (ops[row] == change.UpdateBefore || ops[row] == change.Delete) {
		return -1
	}
	return 1
}

func (ag *Aggregator) accumulate(rows *column.Batch, ops []change.Op) {
	for row, s := range ag.targets {
		if s != nil {
			s.rows += signOf(ops, row)
		}
	}
	for i, of := range ag.query.aggregates {
		if of.input < 0 {
			continue
		}
		v := rows.Columns[of.input]
		for row, s := range ag.targets {
			if s == nil || v.IsNull(row) {
				continue
			}
			a, sign := &s.accumulators[i], signOf(ops, row)
			switch {
			case of.function == count:
			case of.keepsExtremes():
				direction := 1
				if of.function == greatest {
					direction = -1
				}
				ag.encoded = column.AppendOrdered(ag.encoded[:0], v, row)
				a.add(ag.encoded, sign, a.count, direction)
			case of.typ.Kind == schema.Decimal:
				a.addDecimal(column.Values[column.Int128](v)[row], sign)
			case of.typ.IsFloat():
				a.addFloat(v.Float(row), sign)
			default:
				a.addInt(v.Int(row), sign)
			}
			a.count += sign
		}
	}
}

// shrink drops half of the subset at a time, until the states fit in memory.
func (ag *Aggregator) shrink() {
	for ag.unchecked = 0; len(ag.byKey) > 1 && bits.Len64(ag.subset.mask) < 64 && ag.size() > ag.memory; {
		bit := ag.subset.mask + 1
		ag.subset.mask |= bit
		ag.Deferred = append(ag.Deferred, Subset{ag.subset.mask, ag.subset.bits | bit})
		for key := range ag.byKey {
			if !ag.subset.contains([]byte(key)) {
				delete(ag.byKey, key)
			}
		}
	}
}

func (ag *Aggregator) size() (size int) {
	const entry = 48 // in the map
	for key, s := range ag.byKey {
		size += entry + len(key) + s.size()
	}
	return size
}

// Exhausted empties the states that no longer know a min or a max, and returns their keys. The caller must then
// give Refill all of their rows.
func (ag *Aggregator) Exhausted() *column.Batch {
	keys := ag.query.keyBatch()
	for key, s := range ag.byKey {
		for i, of := range ag.query.aggregates {
			if a := &s.accumulators[i]; of.keepsExtremes() && a.count > 0 && len(a.values) == 0 {
				clear(s.accumulators)
				s.rows, s.refill = 0, true
				appendKey(keys, key)
			}
		}
	}
	return keys
}

// Refill adds those of the rows that belong to the keys that Exhausted returned.
func (ag *Aggregator) Refill(rows *column.Batch) {
	ag.route(rows, func(_ int, s *state) *state {
		if s == nil || !s.refill {
			return nil
		}
		return s
	})
	ag.accumulate(rows, nil)
}

// appendKey adds a row to the first columns of a batch.
func appendKey(dst *column.Batch, key string) {
	for i, rest := 0, []byte(key); len(rest) > 0; i++ {
		rest, _ = dst.Columns[i].DecodeOrderedOrNull(rest)
	}
	dst.Rows++
}
