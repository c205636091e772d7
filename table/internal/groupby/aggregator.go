package groupby

import (
	"bytes"
	"fmt"
	"math/big"
	"math/bits"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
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

// The bounds of one batch of results.
const (
	resultRows  = 16 << 10
	resultBytes = 4 << 20
)

// Results emits an upsert for each key whose state differs from the stored one, and a delete for each stored key
// that has no rows left. A batch has the query's Outputs and the ops, and is valid until emit returns.
func (ag *Aggregator) Results(emit func(arrow.RecordBatch) error) error {
	var fields []arrow.Field
	var types []schema.Type
	for _, c := range ag.query.Outputs {
		fields, types = append(fields, c.Type.Field(c.Name)), append(types, c.Type)
	}
	fields, types = append(fields, schema.Of(schema.String).Field(change.OpField)), append(types, schema.Of(schema.String))
	batch := column.GetBatch(types)
	flush := func() error {
		rows := batch.ToArrow(arrow.NewSchema(fields, nil))
		defer rows.Release()
		batch = column.GetBatch(types)
		return emit(rows)
	}
	for key, s := range ag.byKey {
		ag.encoded = s.encode(ag.encoded[:0], ag.query.aggregates)
		if s.rows == 0 && s.stored == nil || bytes.Equal(ag.encoded, s.stored) {
			continue
		}
		appendKey(batch, key)
		if err := ag.query.appendResult(batch, s, ag.encoded); err != nil {
			return err
		}
		if batch.Rows == resultRows || batch.Size() > resultBytes {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if batch.Rows == 0 {
		return nil
	}
	return flush()
}

// appendResult completes the last row of a batch, which has its key.
func (q *Query) appendResult(batch *column.Batch, s *state, encoded []byte) error {
	if s.rows < 0 {
		return errBadState()
	}
	for i, of := range q.aggregates {
		dst, a := batch.Columns[q.Keys+i], &s.accumulators[i]
		switch {
		case of.input < 0:
			dst.AppendInt(s.rows)
		case of.function == count:
			dst.AppendInt(a.count)
		case a.count == 0:
			dst.AppendNulls(1)
		case a.count < 0:
			return errBadState()
		case of.keepsExtremes():
			if _, ok := dst.DecodeOrdered(a.values[0].value); !ok {
				return errBadState()
			}
		case of.function == avg:
			divisor := big.NewInt(int64(of.typ.Scale))
			dst.AppendFloat(a.dividedBy(divisor.Mul(divisor.Exp(big.NewInt(10), divisor, nil), big.NewInt(a.count))))
		case of.typ.IsFloat():
			dst.AppendFloat(a.dividedBy(big.NewInt(1)))
		default:
			n, exponent := a.scaled()
			if n.Lsh(n, uint(exponent)).CmpAbs(decimalLimit) >= 0 {
				return fault.Invalidf("the sum %q of the group %s has more than %d digits; correct the source's rows, or drop the view",
					q.Outputs[q.Keys+i].Name, q.lastKey(batch), schema.MaxPrecision)
			}
			x := decimal128.FromBigInt(n)
			column.Append(dst, column.Int128{Lo: x.LowBits(), Hi: x.HighBits()})
		}
	}
	op := change.UpdateAfter
	if s.rows == 0 {
		op = change.Delete
	}
	batch.Columns[len(q.Outputs)-1].AppendBytes(encoded)
	batch.Columns[len(q.Outputs)].AppendBytes([]byte(op.String()))
	return nil
}

var decimalLimit = decimal128.GetScaleMultiplier(schema.MaxPrecision).BigInt()

func (q *Query) lastKey(batch *column.Batch) string {
	parts := make([]string, q.Keys)
	for i, v := range batch.Columns[:q.Keys] {
		parts[i] = q.Outputs[i].Name + "=NULL"
		if !v.IsNull(v.Len - 1) {
			parts[i] = fmt.Sprintf("%s=%.200s", q.Outputs[i].Name, text.Append(nil, v, v.Len-1))
		}
	}
	return strings.Join(parts, ", ")
}
