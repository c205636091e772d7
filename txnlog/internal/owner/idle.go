package owner

import (
	"context"
	"time"
)

// A store that has taken many small commits keeps tens of MiB of logs and deleted records. Once it is idle it is
// compacted and sealed, which costs the next change some milliseconds; sealAfterBytes keeps that rare.
const (
	idleAfter      = 2 * time.Second
	sealAfterBytes = 1 << 20
)

// wrote notes that the store has taken more bytes.
func (o *Owner) wrote(bytes int) {
	if o.written.Add(int64(bytes)) >= sealAfterBytes {
		select {
		case o.busy <- struct{}{}:
		default:
		}
	}
}

func (o *Owner) sealWhenIdle(ctx context.Context) {
	var quiet <-chan time.Time
	for busy := o.busy; ; {
		select {
		case <-ctx.Done():
			return
		case <-busy:
			busy, quiet = nil, time.After(idleAfter)
		case <-quiet:
			busy, quiet = o.busy, nil
			if len(o.busy) == 0 {
				o.seal(ctx)
			}
		}
	}
}

func (o *Owner) seal(ctx context.Context) {
	written := o.written.Load()
	o.opened.RLock()
	if o.Store.Writable() {
		o.Store.Compact(ctx, 2*written)
	}
	o.opened.RUnlock()
	o.opened.Lock()
	defer o.opened.Unlock()
	if o.Store.Writable() && o.written.CompareAndSwap(written, 0) {
		_ = o.Store.Seal() // the logs stay until the next time, and a failure of the store shows in Failed
	}
}
