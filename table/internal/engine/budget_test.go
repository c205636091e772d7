package engine

import "testing"

func TestOnceTheBudgetIsSpentAllButSmallSharesMustBeFreed(t *testing.T) {
	b := &Budget{total: 1000}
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
