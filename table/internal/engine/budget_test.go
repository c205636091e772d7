package engine

import (
	"testing"

	"github.com/tarnlake/tarn/internal/cache"
)

func TestOnceTheBudgetIsSpentAllButSmallSharesMustBeFreed(t *testing.T) {
	b := &Budget{total: 1000, pool: cache.NewPool(3000)}
	idle, busy := b.Share(), b.Share()
	for _, c := range []struct {
		idle, busy int64
		over       bool
	}{{0, 1000, false}, {0, 1001, true}, {500, 500, false}, {500, 501, true}, {999, 10, false}, {999, 100, true}, {0, 100, false}} {
		idle.Hold(c.idle)
		busy.Hold(c.busy)
		if busy.Over() != c.over {
			t.Errorf("a share of %d beside one of %d: Over is %v", c.busy, c.idle, !c.over)
		}
	}
}

func TestTheSharesAddUpToNoMoreThanTheBudget(t *testing.T) {
	const budget, compactionShare = 1 << 30, 4
	const pool = budget - budget/unpooledShare
	if sum := budget/unpooledShare + budget/writersShare + budget/batchesShare + budget/compactionShare + pool/cache.LeastShare; sum > budget {
		t.Errorf("the shares add up to %d%%", 100*int64(sum)/budget)
	}
}
