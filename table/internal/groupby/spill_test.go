package groupby

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/disk/disktest"
)

// spillTest is a query of sales, whose rows are numbered.
type spillTest struct {
	*testing.T
	query *Query
	shops int
	fs    *disktest.FS
}

func newSpillTest(t *testing.T, shops int) spillTest {
	q, err := Compile([]string{"shop"}, `count(*), max(amount), avg(amount), sum("a ""b"", (c)"), count(extra), count(items)`, sales(t))
	if err != nil {
		t.Fatal(err)
	}
	return spillTest{t, q, shops, disktest.New()}
}

func (t spillTest) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t spillTest) aggregator(memory int, stored map[string]string) *Aggregator {
	o := Options{Memory: memory, Reserve: func(int) bool { return true }, Spill: &SpillFile{FS: t.fs, Path: "/spill"}}
	t.Cleanup(o.Spill.Close)
	o.Stored = func(key []*column.Vector) (states *column.Vector, found []int32, _ error) {
		states = column.Get(t.query.Outputs[len(t.query.Outputs)-1].Type)
		for i := range key[0].Len {
			if state, ok := stored[string(key[0].Bytes(i))]; ok {
				states.AppendBytes([]byte(state))
				found = append(found, int32(i))
			}
		}
		return states, found, nil
	}
	return NewAggregator(t.query, o)
}

// apply applies the rows in [from, to). A shop's amounts rise with their numbers.
func (t spillTest) apply(ag *Aggregator, from, to int, op change.Op) error {
	rows := column.GetBatch(t.query.inputTypes)
	defer rows.Free()
	var ops []change.Op
	for i := from; i < to; i++ {
		r := rand.New(rand.NewPCG(uint64(i), 0))
		rows.Columns[0].AppendBytes(fmt.Append(nil, "shop\x00", i%t.shops))
		rows.Columns[1].AppendInt(int64(i))
		rows.Columns[2].AppendFloat(r.NormFloat64() * 1e9)
		if r.IntN(3) == 0 {
			rows.Columns[3].AppendNulls(1)
		} else {
			rows.Columns[3].AppendBytes([]byte("{}"))
		}
		if items := rows.Columns[4]; r.IntN(3) == 0 {
			items.AppendNulls(1)
		} else {
			items.Children[0].AppendInt(int64(i))
			items.AppendNested()
		}
		rows.Rows, ops = rows.Rows+1, append(ops, op)
	}
	return ag.Apply(rows, ops)
}

// finish stores each emitted state.
func (t spillTest) finish(ag *Aggregator, stored map[string]string) *Aggregator {
	seen := map[string]bool{}
	refill, err := ag.Finish(t.Context(), func(rows arrow.RecordBatch) error {
		for i := range int(rows.NumRows()) {
			shop := strings.Clone(rows.Column(0).ValueStr(i))
			if seen[shop] {
				t.Errorf("%q is emitted twice", shop)
			}
			seen[shop], stored[shop] = true, string(rows.Column(len(t.query.Outputs)-1).(*array.Binary).Value(i))
		}
		return nil
	})
	t.ok(err)
	return refill
}

func TestSpillingChangesNoState(tt *testing.T) {
	const shops = 1500
	t := newSpillTest(tt, shops)
	history := func(memory int) map[string]string {
		stored := map[string]string{}
		ag := t.aggregator(memory, nil)
		t.ok(t.apply(ag, 0, 20*shops, change.Insert))
		t.finish(ag, stored)

		// Half of the shops lose all the amounts that their max keeps, and the others all but one.
		ag = t.aggregator(memory, maps.Clone(stored))
		const left = 4*shops + shops/2
		t.ok(t.apply(ag, left, 20*shops, change.Delete))
		refill := t.finish(ag, stored)
		t.ok(t.apply(refill, 0, left, change.Insert))
		if t.finish(refill, stored) != nil || len(stored) != shops {
			t.Fatalf("%d shops are stored, or some are still exhausted", len(stored))
		}
		return stored
	}
	want := history(1 << 30)
	for _, memory := range []int{256 << 10, 8 << 10} { // with the second, a part is spilled again
		if !maps.Equal(history(memory), want) {
			t.Errorf("the states differ with %d bytes of memory", memory)
		}
	}
	if files := t.fs.Files(); len(files) > 0 {
		t.Errorf("%v are left", files)
	}
}

func TestGroupsAreSpilledOnceAndStayWithinTheirMemory(tt *testing.T) {
	const memory, shops = 1 << 20, 50_000
	t := newSpillTest(tt, shops)
	ag, most := t.aggregator(memory, nil), 0
	ag.Reserve = func(bytes int) bool {
		most = max(most, bytes)
		return bytes <= memory/2
	}
	t.ok(t.apply(ag, 0, shops, change.Insert))
	if kept := len(ag.byKey) * emptySize(len(t.query.aggregates)); kept > memory/2 {
		t.Errorf("the states take %d bytes, which were refused", kept)
	}
	t.finish(ag, map[string]string{})
	if most > memory || ag.Spill.size > 50*shops {
		t.Errorf("it asked for %d bytes, and spilled %d", most, ag.Spill.size)
	}
}

func TestAFullDiskEndsASpill(tt *testing.T) {
	t := newSpillTest(tt, 5000)
	t.fs.SetRoom(8 << 10)
	if err := t.apply(t.aggregator(64<<10, nil), 0, 5000, change.Insert); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}
