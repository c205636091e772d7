package cache_test

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/cache"
)

func TestKeepsWhatIsUsedWithinItsBudget(t *testing.T) {
	c := cache.New[int, int](cache.NewPool(1<<20), 10_000)
	for key := range 100 {
		c.Put(key, -key, 1000)
		if _, ok := c.Get(0); !ok {
			t.Fatalf("the key in constant use was evicted by key %d", key)
		}
	}
	kept := 0
	for key := range 100 {
		if value, ok := c.Get(key); ok && value == -key {
			kept++
		}
	}
	if kept < 5 || kept > 10 {
		t.Errorf("holds %d values of 1,000 bytes in 10,000", kept)
	}
}

func TestAValueTooLargeRemovesTheOldOne(t *testing.T) {
	c := cache.New[string, string](cache.NewPool(1<<20), 1000)
	c.Put("key", "old", 1)
	c.Put("key", "new", 1000)
	if value, ok := c.Get("key"); ok {
		t.Errorf("still holds %q", value)
	}
}

func TestSlotsKeepWhatIsUsedWithinTheirBudget(t *testing.T) {
	c, slots := cache.NewSlots[int](cache.NewPool(10_000)), make([]cache.Slot[int], 100)
	for i := range slots {
		c.Put(&slots[i], i, 1000)
		if slots[0].Get(true) == nil {
			t.Fatalf("the slot in constant use was emptied by slot %d", i)
		}
		slots[1].Get(false)
	}
	if slots[1].Get(false) != nil {
		t.Error("a value that was only looked at stayed")
	}
	if n := filled(t, slots); n < 5 || n > 10 {
		t.Errorf("%d values of 1,000 bytes are kept in 10,000", n)
	}
	c.Put(&slots[0], -1, 1)
	c.Put(&slots[1], 1, 2500)
	if *slots[0].Get(false) != 0 || slots[1].Get(false) != nil {
		t.Error("a full slot was filled again, or a value took over a quarter of the budget")
	}
	for i := range slots {
		c.Delete(&slots[i])
	}
	if n := filled(t, slots); n != 0 {
		t.Errorf("%d slots are full after all were deleted", n)
	}
}

// filled counts the full slots, each of which must have its own index.
func filled(t *testing.T, slots []cache.Slot[int]) (n int) {
	for i := range slots {
		if value := slots[i].Get(false); value != nil {
			n++
			if *value != i {
				t.Errorf("slot %d has %d", i, *value)
			}
		}
	}
	return n
}

func TestGoroutinesShareACache(t *testing.T) {
	byKey, bySlot, slots := cache.New[int, int](cache.NewPool(1<<20), 10_000), cache.NewSlots[int](cache.NewPool(10_000)), make([]cache.Slot[int], 30)
	var users sync.WaitGroup
	for seed := range uint64(4) {
		users.Go(func() {
			r := rand.New(rand.NewPCG(seed, 0))
			for range 5000 {
				switch i := r.IntN(len(slots)); r.IntN(4) {
				case 0:
					byKey.Delete(i)
					bySlot.Delete(&slots[i])
				case 1:
					byKey.Put(i, i, 1000)
					bySlot.Put(&slots[i], i, 1000)
				default:
					if value, ok := byKey.Get(i); ok && value != i {
						t.Errorf("key %d has %d", i, value)
					}
					if value := slots[i].Get(true); value != nil && *value != i {
						t.Errorf("slot %d has %d", i, *value)
					}
				}
			}
		})
	}
	users.Wait()
	// Had the count of bytes drifted, more or fewer values would fit.
	for i := range slots {
		bySlot.Put(&slots[i], i, 1000)
	}
	if n := filled(t, slots); n != 8 {
		t.Errorf("%d values of 1,000 bytes and their overhead are kept in 10,000, want 8", n)
	}
}

func TestABusyCacheUsesIdleMemoryButCrowdsNoOtherOut(t *testing.T) {
	pool := cache.NewPool(100_000)
	quiet, busy := cache.New[int, int](pool, 50_000), cache.New[int, int](pool, 100_000)
	for key := range 10 {
		quiet.Put(key, key, 1000)
	}
	for key := range 1000 {
		busy.Put(key, key, 1000)
	}
	for key := range 10 {
		if _, ok := quiet.Get(key); !ok {
			t.Errorf("the quiet cache lost key %d", key)
		}
	}
	if kept := pool.Kept(); kept < 98_000 || kept > 100_000 {
		t.Errorf("%d bytes are kept in a pool of 100,000", kept)
	}
}

func TestCachesGiveWayToWhatIsTaken(t *testing.T) {
	pool := cache.NewPool(100_000)
	c := cache.New[int, int](pool, 100_000)
	keeps := func(most int64) {
		t.Helper()
		before := pool.Kept()
		for key := range 200 {
			c.Put(key, key, 1000)
		}
		if kept := pool.Kept(); before > most || kept > most || kept < most-2000 {
			t.Errorf("%d bytes were kept and then %d, want up to %d", before, kept, most)
		}
	}
	keeps(100_000)
	pool.Take(60_000)
	keeps(40_000)
	pool.Take(60_000)
	keeps(100_000 / cache.LeastShare)
	pool.GiveBack(120_000)
	keeps(100_000)
}
