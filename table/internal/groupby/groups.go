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

// Share is the groups whose key's hash has the given bits under a mask. The zero value is all groups.
type Share struct{ mask, bits uint64 }

func (s Share) holds(key []byte) bool { return s.mask == 0 || xxhash.Sum64(key)&s.mask == s.bits }

// Stored returns the state that some keys were left in, for those that have one, and the index of each one's key.
type Stored func(key []*column.Vector) (states *column.Vector, found []int32, err error)

// Groups holds the groups that some rows fall into. It is not safe for concurrent use.
//
// When they outgrow its memory it gives up half of its share, which is left for another pass over the same rows.
type Groups struct {
	// Left are the shares that were given up.
	Left []Share

	query     *Query
	share     Share
	stored    Stored // nil if every group starts empty
	memory    int
	byKey     map[string]*group
	unweighed int // the rows since the groups were last weighed

	targets []*group // for each row of the batch in hand; nil for one that is left out
	encoded []byte
}

// NewGroups returns no groups as yet, of a share.
func NewGroups(q *Query, share Share, stored Stored, memory int) *Groups {
	return &Groups{query: q, share: share, stored: stored, memory: memory, byKey: map[string]*group{}}
}

// Apply adds rows, whose first columns are the query's Inputs, or takes back those whose op is -U or -D. With
// no ops it adds all.
func (gs *Groups) Apply(rows *column.Batch, ops []change.Op) error {
	var firsts []int32 // the first row of each new group
	gs.route(rows, func(row int, g *group) *group {
		if g == nil && gs.share.holds(gs.encoded) {
			g = &group{accumulators: make([]accumulator, len(gs.query.aggregates))}
			gs.byKey[string(gs.encoded)], firsts = g, append(firsts, int32(row))
		}
		return g
	})
	if gs.stored != nil && len(firsts) > 0 {
		if err := gs.load(rows, firsts); err != nil {
			return err
		}
	}
	gs.accumulate(rows, ops)
	if gs.unweighed += rows.Rows; gs.unweighed > len(gs.byKey)/4 {
		gs.shed()
	}
	return nil
}

// route sets the target of each row to what choose makes of the group that it has, if any.
func (gs *Groups) route(rows *column.Batch, choose func(row int, g *group) *group) {
	gs.targets = gs.targets[:0]
	for row := range rows.Rows {
		gs.encoded = index.AppendKey(gs.encoded[:0], true, rows.Columns[:gs.query.Keys], row)
		gs.targets = append(gs.targets, choose(row, gs.byKey[string(gs.encoded)]))
	}
}

func (gs *Groups) load(rows *column.Batch, firsts []int32) error {
	key := gs.query.keyBatch()
	defer key.Free()
	for i, v := range key.Columns {
		v.AppendRows(rows.Columns[i], firsts)
	}
	states, found, err := gs.stored(key.Columns)
	if err != nil {
		return err
	}
	defer states.Free()
	for i, at := range found {
		if !gs.targets[firsts[at]].load(states.Bytes(i), gs.query.aggregates) {
			return errState()
		}
	}
	return nil
}

func errState() error {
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

func (gs *Groups) accumulate(rows *column.Batch, ops []change.Op) {
	for row, g := range gs.targets {
		if g != nil {
			g.rows += signOf(ops, row)
		}
	}
	for i, of := range gs.query.aggregates {
		if of.input < 0 {
			continue
		}
		v := rows.Columns[of.input]
		for row, g := range gs.targets {
			if g == nil || v.IsNull(row) {
				continue
			}
			a, sign := &g.accumulators[i], signOf(ops, row)
			switch {
			case of.function == count:
			case of.keepsExtremes():
				direction := 1
				if of.function == greatest {
					direction = -1
				}
				gs.encoded = column.AppendOrdered(gs.encoded[:0], v, row)
				a.add(gs.encoded, sign, a.count, direction)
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

// shed gives up halves of the share until the groups fit in memory.
func (gs *Groups) shed() {
	for gs.unweighed = 0; len(gs.byKey) > 1 && bits.Len64(gs.share.mask) < 64 && gs.size() > gs.memory; {
		bit := gs.share.mask + 1
		gs.share.mask |= bit
		gs.Left = append(gs.Left, Share{gs.share.mask, gs.share.bits | bit})
		for key := range gs.byKey {
			if !gs.share.holds([]byte(key)) {
				delete(gs.byKey, key)
			}
		}
	}
}

func (gs *Groups) size() (size int) {
	const entry = 48 // in the map
	for key, g := range gs.byKey {
		size += entry + len(key) + g.size()
	}
	return size
}

// Exhausted empties the groups that no longer know a min or a max, and returns their keys. The caller must then
// give Refill all of their rows.
func (gs *Groups) Exhausted() *column.Batch {
	keys := gs.query.keyBatch()
	for key, g := range gs.byKey {
		for i, of := range gs.query.aggregates {
			if a := &g.accumulators[i]; of.keepsExtremes() && a.count > 0 && len(a.values) == 0 {
				clear(g.accumulators)
				g.rows, g.refill = 0, true
				appendKey(keys, key)
			}
		}
	}
	return keys
}

// Refill adds those of the rows that belong to the exhausted groups.
func (gs *Groups) Refill(rows *column.Batch) {
	gs.route(rows, func(_ int, g *group) *group {
		if g == nil || !g.refill {
			return nil
		}
		return g
	})
	gs.accumulate(rows, nil)
}

// appendKey adds a row to the first columns of a batch.
func appendKey(dst *column.Batch, key string) {
	for i, rest := 0, []byte(key); len(rest) > 0; i++ {
		rest, _ = dst.Columns[i].DecodeOrderedOrNull(rest)
	}
	dst.Rows++
}
