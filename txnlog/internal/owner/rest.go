package owner

import (
	"context"
	"time"
)

// A store that has taken many small commits keeps tens of MiB of logs and deleted records. Once it goes quiet it
// is put to rest, which costs the next change some milliseconds; restBytes keeps that rare.
const (
	restAfter = 2 * time.Second
	restBytes = 1 << 20
)

// wrote notes that the store has taken more bytes.
func (o *Owner) wrote(bytes int) {
	if o.written.Add(int64(bytes)) >= restBytes {
		select {
		case o.busy <- struct{}{}:
		default:
		}
	}
}

func (o *Owner) restWhenQuiet(ctx context.Context) {
	var quiet <-chan time.Time
	for busy := o.busy; ; {
		select {
		case <-ctx.Done():
			return
		case <-busy:
			busy, quiet = nil, time.After(restAfter)
		case <-quiet:
			if busy, quiet = o.busy, nil; len(o.busy) == 0 {
				o.rest(ctx)
			}
		}
	}
}

func (o *Owner) rest(ctx context.Context) {
	written := o.written.Load()
	o.opened.RLock()
	if o.Store.Writable() {
		o.Store.Compact(ctx, 2*written)
	}
	o.opened.RUnlock()
	o.opened.Lock()
	defer o.opened.Unlock()
	if o.Store.Writable() && o.written.CompareAndSwap(written, 0) {
		o.Store.Rest()
	}
}
