package groupby

import (
	"context"
	"hash/maphash"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
)

// LoadStates returns the stored states of those of some keys that have one, and the index of each one's key.
type LoadStates func(key []*column.Vector) (states *column.Vector, found []int32, err error)

// Options are what an Aggregator works with.
type Options struct {
	Stored LoadStates // nil if every state starts empty
	// Memory is the most bytes to use. Reserve is asked before so many of them are kept, and may refuse.
	Memory  int
	Reserve func(bytes int) bool
	Spill   *SpillFile
}

// Aggregator keeps the state of each key that some rows have. It is not safe for concurrent use.
//
// When the states outgrow its memory it spills half of its keys, chosen by hash: their states, and from then on their
// rows. So each row is read from its source once, and the work stays in step with the rows.
type Aggregator struct {
	Options
	query     *Query
	onlyKnown bool // it ignores the rows of keys that it was given no state for
	byKey     map[string]*state
	unchecked int // the rows since the size of the states was last checked

	seed    maphash.Seed
	mask    uint64      // a key is spilled if its hash has any of these bits
	spilled []spillPart // nil until a key is

	targets []*state // for each row that is being applied; nil for one that is left out
	encoded []byte
}

// NewAggregator returns an empty aggregator.
func NewAggregator(q *Query, o Options) *Aggregator {
	return &Aggregator{Options: o, query: q, byKey: map[string]*state{}, seed: maphash.MakeSeed()}
}

// Apply adds rows, whose first columns are the query's Inputs, or takes back those whose op is -U or -D. With
// no ops it adds all. It transforms the keys in place.
func (ag *Aggregator) Apply(rows *column.Batch, ops []change.Op) error {
	for i, t := range ag.query.Transforms {
		partition.Truncate(rows.Columns[i], t)
	}
	for from, step := 0, ag.rowsAtOnce(); from < rows.Rows; from += step {
		if err := ag.applyRange(rows, ops, from, min(from+step, rows.Rows)); err != nil {
			return err
		}
	}
	return nil
}

// rowsAtOnce is how many rows may each bring a new key before the memory is checked.
func (ag *Aggregator) rowsAtOnce() int {
	return max(ag.Memory/8/emptySize(len(ag.query.aggregates)), 1)
}

func (ag *Aggregator) applyRange(rows *column.Batch, ops []change.Op, from, to int) error {
	var firsts []int32 // the first row of each new key
	ag.targets = ag.targets[:0]
	for row := from; row < to; row++ {
		ag.encoded = index.AppendKey(ag.encoded[:0], true, rows.Columns[:ag.query.Keys], row)
		var s *state
		if part := ag.spillPartOf(ag.encoded); part != nil {
			if err := ag.spillRow(part, rows, row, signOf(ops, row)); err != nil {
				return err
			}
		} else if s = ag.byKey[string(ag.encoded)]; s == nil && !ag.onlyKnown {
			s = ag.query.newState()
			ag.byKey[string(ag.encoded)], firsts = s, append(firsts, int32(row))
		}
		ag.targets = append(ag.targets, s)
	}
	if ag.Stored != nil && len(firsts) > 0 {
		if err := ag.load(rows, firsts, from); err != nil {
			return err
		}
	}
	ag.accumulate(rows, ops, from)
	return ag.checkMemory(to - from)
}

// adopt takes over the state of a key that it has had no row of.
func (ag *Aggregator) adopt(key []byte, s *state) error {
	if part := ag.spillPartOf(key); part != nil {
		return ag.spillState(part, key, s)
	}
	ag.byKey[string(key)] = s
	return ag.checkMemory(1)
}

func (ag *Aggregator) load(rows *column.Batch, firsts []int32, from int) error {
	key := ag.query.keyBatch()
	defer key.Free()
	for i, v := range key.Columns {
		v.AppendRows(rows.Columns[i], firsts)
	}
	states, found, err := ag.Stored(key.Columns)
	if err != nil {
		return err
	}
	defer states.Free()
	for i, at := range found {
		if !ag.targets[int(firsts[at])-from].load(states.Bytes(i), ag.query.aggregates) {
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

// accumulate applies the rows from a given one on to the targets.
func (ag *Aggregator) accumulate(rows *column.Batch, ops []change.Op, from int) {
	for i, s := range ag.targets {
		if s != nil {
			s.rows += signOf(ops, from+i)
		}
	}
	for i, of := range ag.query.aggregates {
		if of.input < 0 {
			continue
		}
		v := rows.Columns[of.input]
		for target, s := range ag.targets {
			row := from + target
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

// checkMemory notes that some rows were applied. Now and then it spills half of the keys at a time, until the rest fit.
func (ag *Aggregator) checkMemory(rows int) error {
	ag.unchecked += rows
	if ag.unchecked <= len(ag.byKey)/4 {
		return nil
	}
	for ag.unchecked = 0; len(ag.byKey) > 1 && !ag.fits(); {
		if err := ag.spillHalf(); err != nil {
			return err
		}
	}
	return nil
}

func (ag *Aggregator) fits() bool {
	const entry = 48 // in the map
	size := 0
	for key, s := range ag.byKey {
		size += entry + len(key) + s.size()
	}
	size += size / 2 // for the buffers of spilled keys, and for growth until the next check
	return size <= ag.Memory && ag.Reserve(size)
}

// drain passes on each key with its state, the spilled ones too, and leaves the aggregator empty.
func (ag *Aggregator) drain(ctx context.Context, use func(key string, s *state) error) error {
	for key, s := range ag.byKey {
		if err := use(key, s); err != nil {
			return err
		}
	}
	ag.byKey, ag.targets = nil, nil
	for i := range ag.spilled {
		if err := ag.Spill.flush(&ag.spilled[i]); err != nil {
			return err
		}
		ag.spilled[i].buffer = nil
	}
	for _, part := range ag.spilled {
		next := NewAggregator(ag.query, ag.Options)
		next.onlyKnown = ag.onlyKnown
		if err := next.replay(ctx, part.chunks); err != nil {
			return err
		}
		if err := next.drain(ctx, use); err != nil {
			return err
		}
	}
	return nil
}
