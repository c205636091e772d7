package owner

import (
	"bytes"
	"context"
	"math/rand/v2"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/store"
)

// OfShipment returns the owner of one moment of a replica: what a shipment makes of the moment before, which is nil for the
// first. It answers every operation that only reads, never changes, and ends with life.
func OfShipment(life context.Context, options Options, before *Owner, next journal.Advance) (_ *Owner, err error) {
	if next.Format > store.NewestFormat {
		return nil, fault.Invalidf("the lake at %s has format %d, and this tarn reads up to format %d; use a newer tarn", options.Lake, next.Format, store.NewestFormat)
	}
	var records *store.Store
	if !next.Whole {
		records = before.Store
	}
	restated, edited := map[manifest.TableID]bool{}, map[manifest.TableID]bool{}
	options.Store, err = store.InMemory(records, next, func(c journal.Change) {
		if id, ok := record.Key(c.Key).TableID(); ok && bytes.HasPrefix(c.Key, record.States()) {
			restated[id] = true
		} else if ok {
			edited[id] = true
		}
	})
	if err != nil {
		return nil, err
	}
	o := &Owner{Options: options, id: rand.Uint64() | 1, life: life}
	listed, err := o.readCatalog()
	if err != nil {
		return nil, err
	}
	for id, t := range listed.byID.Scan {
		if next.Whole || restated[id] || before.listed(id) == nil {
			continue
		}
		// A table that was loaded stays so, at the cost of its new edits. A failure shows when it is loaded anew.
		if t.tip = before.listed(id).head.Load(); t.tip != nil && (!edited[id] || o.readEdits(t) == nil) {
			t.head.Store(t.tip)
		}
	}
	o.catalog.Store(listed)
	o.setClock(o.Store.Clock())
	return o, nil
}
