package groupby

import (
	"bytes"
	"context"
	"fmt"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// resultRows is the most rows in one batch of results.
const resultRows = 16 << 10

// Finish emits an upsert for each key whose state differs from the stored one, and a delete for each stored key
// that has no rows left. A batch has the query's Outputs and the ops, and is valid until emit returns.
//
// It leaves out the keys that no longer know a min or a max. If there are any, it returns an aggregator for just those,
// which the caller must give all of their rows, and then finish.
func (ag *Aggregator) Finish(ctx context.Context, emit func(arrow.RecordBatch) error) (*Aggregator, error) {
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
	refill := NewAggregator(ag.query, Options{Memory: ag.Memory / 4, Reserve: ag.Reserve, Spill: ag.Spill})
	refill.onlyKnown = true
	err := ag.drain(ctx, func(key string, s *state) error {
		if s.exhausted(ag.query.aggregates) {
			clear(s.accumulators)
			s.rows = 0
			return refill.adopt([]byte(key), s)
		}
		ag.encoded = s.encode(ag.encoded[:0], ag.query.aggregates)
		if s.rows == 0 && s.stored == nil || bytes.Equal(ag.encoded, s.stored) {
			return nil
		}
		appendKey(batch, key)
		if err := ag.query.appendResult(batch, s, ag.encoded); err != nil || batch.Rows < resultRows && batch.Size() < min(ag.Memory/8, 4<<20) {
			return err
		}
		return flush()
	})
	if err == nil && batch.Rows > 0 {
		err = flush()
	}
	if err != nil || len(refill.byKey) == 0 && refill.spilled == nil {
		return nil, err
	}
	refill.Memory = ag.Memory // which it need share no longer
	return refill, nil
}

// Keys returns the aggregator's keys, unless it has spilled some.
func (ag *Aggregator) Keys() (*column.Batch, bool) {
	if ag.spilled != nil {
		return nil, false
	}
	keys := ag.query.keyBatch()
	for key := range ag.byKey {
		appendKey(keys, key)
	}
	return keys, true
}

// appendKey adds a row to the first columns of a batch.
func appendKey(dst *column.Batch, key string) {
	for i, rest := 0, []byte(key); len(rest) > 0; i++ {
		rest, _ = dst.Columns[i].DecodeOrderedOrNull(rest)
	}
	dst.Rows++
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
