package table_test

import (
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func TestCachesFillAnIdleBudgetAndGiveWayToWritersAndScans(t *testing.T) {
	const budget, rows = 4 << 20, 120_000
	w, ctx := tabletest.NewWithMemory(t, budget, tabletest.ScrambledColumns, tabletest.KeyedBy("id")), t.Context()
	w.OK(tabletest.ErrorOf(w.Write(ctx, tabletest.ScrambledRows(0, rows, 1))))
	pool := (*handle.Table)(w.Table).Engine().Pool
	keptAfterLookups := func() int64 {
		for i := 0; i < rows; i += 20 {
			w.OK(tabletest.ErrorOf(w.Get(ctx, table.Key{uint32(i) * 2654435761})))
		}
		return pool.Kept()
	}
	idle := keptAfterLookups()
	if idle < budget*7/8 || idle > budget {
		t.Fatalf("the caches keep %d bytes of an idle budget of %d", idle, budget)
	}

	const written, leastRowBytes = 3000, 50
	writer := w.Start(table.WriterOptions{})
	w.WriteScrambled(writer, 0, written, 2)
	if kept := keptAfterLookups(); kept > idle-written*leastRowBytes {
		t.Errorf("the caches keep %d bytes beside a writer, and %d without", kept, idle)
	}
	writer.Close()
	for _, err := range w.Scan(ctx, table.Query{}) {
		w.OK(err)
		if kept := pool.Kept(); kept > budget*3/4 {
			t.Fatalf("the caches keep %d bytes of %d beside a scan", kept, budget)
		}
	}
	if kept := keptAfterLookups(); kept < budget*7/8 {
		t.Errorf("the caches keep only %d bytes of %d once the work is done", kept, budget)
	}
}
