package cache_test

import (
	"testing"

	"github.com/tarnlake/tarn/internal/cache"
)

func TestKeepsWhatIsUsedWithinItsBudget(t *testing.T) {
	c := cache.New[int, int](10_000)
	for key := range 100 {
		c.Put(key, -key, 1000)
		if _, ok := c.Get(0); !ok {
			t.Fatalf("the key in constant use was evicted by key %d", key)
		}
	}
	held := 0
	for key := range 100 {
		if value, ok := c.Get(key); ok && value == -key {
			held++
		}
	}
	if held < 5 || held > 10 {
		t.Errorf("holds %d values of 1,000 bytes in 10,000", held)
	}
}

func TestAValueTooLargeRemovesTheOldOne(t *testing.T) {
	c := cache.New[string, string](1000)
	c.Put("key", "old", 1)
	c.Put("key", "new", 1000)
	if value, ok := c.Get("key"); ok {
		t.Errorf("still holds %q", value)
	}
}
