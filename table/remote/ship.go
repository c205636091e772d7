package remote

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/remote/internal/ship"
)

// DefaultKeep is how far back [Replicate] keeps a remote's moments, unless it is told otherwise.
const DefaultKeep = 7 * 24 * time.Hour

const (
	defaultInterval = time.Second
	// patience is for how long a call that is expected to end repeats a request which the store has failed.
	patience = 10 * time.Second
)

// ShipOptions say how to ship a lake.
type ShipOptions struct {
	// Keep is how far back the remote can be recovered, and so how long a replica may read one moment. What is older is
	// removed. Without it, [Replicate] goes by [DefaultKeep], and [Ship] removes only what was erased.
	Keep time.Duration
	// Interval is the least time between the shipments of [Replicate]. The default is a second.
	Interval time.Duration
	// Progress, if set, is told how many bytes have been uploaded, of how many that are known. Its calls do not overlap.
	Progress func(done, total int64)
}

// Shipped is what one call of [Ship] has uploaded.
type Shipped struct {
	Files int   // data files
	Bytes int64 // of those, and of the timeline's changes
}

// Ship brings a remote up to the lake's newest commit, while writers go on. It uploads only what the remote lacks, also after a
// call that was cut off. If another process is shipping there, it waits for that one instead.
//
// An outage that lasts is [ErrUnavailable]. A remote of another lake, wrong credentials, and a store that ignores conditional
// writes are [table.ErrInvalid]. A damaged file of the lake is [table.ErrCorrupt], and is not shipped.
func Ship(ctx context.Context, lake *table.Lake, to Store, o ShipOptions) (shipped Shipped, err error) {
	err = withShipper(ctx, lake, to, o, patience, func(ctx context.Context, s *ship.Shipper) error {
		sent, err := s.Once(ctx)
		shipped = Shipped(sent)
		return err
	})
	return shipped, err
}

// Replicate ships the lake's commits, whichever process makes them, and cleans the remote. When ctx ends it ships the last ones,
// for up to five seconds, and returns nil. If another process is shipping there, it stands by to take that one's place.
//
// It fails as [Ship] does if the remote is not for this lake, and with [table.ErrFenced] when a recovered copy takes over.
// Any other failure only delays it, and shows in [table.Lake.Remotes] and in the lake's log.
func Replicate(ctx context.Context, lake *table.Lake, to Store, o ShipOptions) error {
	o.Keep = cmp.Or(o.Keep, DefaultKeep)
	return withShipper(context.WithoutCancel(ctx), lake, to, o, defaultInterval, func(open context.Context, s *ship.Shipper) error {
		return s.Run(open, ctx)
	})
}

// Forget takes a remote out of the lake's descriptions and metrics, so that nothing waits for it any more. The remote stays as
// it is, with any rows that were erased since it was last shipped to, and the lake may ship there again. A URL that is not
// among [table.Lake.Remotes] is [table.ErrNotFound].
func Forget(ctx context.Context, lake *table.Lake, url string) error {
	eng := engineOf(lake)
	return eng.Change(ctx, func(ctx context.Context) error { return ship.Forget(ctx, eng, strings.TrimSuffix(url, "/")) })
}

func withShipper(ctx context.Context, lake *table.Lake, to Store, o ShipOptions, patience time.Duration, work func(context.Context, *ship.Shipper) error) error {
	if o.Keep < 0 || o.Interval < 0 {
		return fault.Invalidf("the time to keep a remote's moments, and that between shipments, cannot be negative")
	}
	eng := engineOf(lake)
	if folder, ok := to.(*store.Folder); ok && folder.Within(eng.Dir) {
		return fault.Invalidf("%s is in the lake's own folder, and would be lost with it; ship to another place", to.URL())
	}
	return eng.Change(ctx, func(ctx context.Context) error {
		return work(ctx, ship.New(eng, to, ship.Options{Keep: o.Keep, Interval: cmp.Or(o.Interval, defaultInterval), Patience: patience, Progress: o.Progress}))
	})
}

func engineOf(lake *table.Lake) *engine.Engine { return (*handle.Lake)(lake).Engine() }
