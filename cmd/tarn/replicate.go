package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

// replication is where the service ships the lake.
type replication struct {
	url  string // empty if nowhere
	keep time.Duration
}

func replicationFlags(cmd *cobra.Command) *replication {
	r := new(replication)
	cmd.Flags().Var(nonBlank(&r.url), "replicate", "ship every commit to this `URL`: s3://BUCKET/PREFIX or file:///PATH")
	cmd.Flags().Var(parsed(&r.keep, parseKeep), "keep", "how far back the remote can be recovered, a `DURATION` (default 7d)")
	return r
}

func (r *replication) options() remote.ShipOptions {
	return remote.ShipOptions{Keep: cmp.Or(r.keep, remote.DefaultKeep)}
}

func (r *replication) check(cmd *cobra.Command) error {
	if r.url == "" {
		return needs(cmd, "replicate", "keep")
	}
	return checkRemote("--replicate", r.url)
}

func parseKeep(text string) (time.Duration, error) {
	keep, err := table.ParseDuration(text)
	return max(keep, time.Nanosecond), err // in Go, 0 is the default
}

// replicate ships the lake while a service runs, and then the commits that its last clients made. If shipping is refused, it
// stops the service. A service that does not ship a lake which has a remote says so.
func (a *app) replicate(ctx context.Context, lake *table.Lake, r *replication, service func(context.Context) error) error {
	if r.url == "" {
		remotes, err := lake.Remotes(ctx)
		if err != nil {
			return err
		}
		if len(remotes) > 0 && !slices.ContainsFunc(remotes, func(r table.Remote) bool { return r.Shipping }) {
			a.say("tarn: warning: nothing is shipping the lake to %s; --replicate %[1]s does", remotes[0].URL)
		}
		return service(ctx)
	}
	store, err := openStore(ctx, r.url)
	if err != nil {
		return fmt.Errorf("--replicate: %w", err)
	}
	a.say("shipping to %s", r.url)
	shipping, stop := context.WithCancel(context.WithoutCancel(ctx))
	shipper, ctx := errgroup.WithContext(ctx)
	shipper.Go(func() error { return remote.Replicate(shipping, lake, store, r.options()) })
	err = service(ctx)
	stop()
	return errors.Join(err, shipper.Wait())
}

// showTransfer is showProgress for bytes, which report is told of.
func (a *app) showTransfer(label string) (report func(done, total int64), stop func()) {
	var now atomic.Pointer[progress]
	now.Store(&progress{total: 1}) // a bar from the start, and not a spinner
	report = func(done, total int64) {
		now.Store(&progress{done, total, bytesText(done) + " of " + bytesText(total)})
	}
	return report, a.showProgress(label, func() progress { return *now.Load() })
}
