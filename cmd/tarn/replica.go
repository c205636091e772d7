package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

func (a *app) replicaFlags(root *cobra.Command) {
	flags, o := root.PersistentFlags(), &a.replica
	flags.Var(nonBlank(&o.Cache), "cache", "with a URL as the lake, the `DIR` for what was fetched (default $TARN_CACHE, else ~/.cache/tarn)")
	flags.Var(parsed(&o.CacheSize, positive(table.ParseSize)), "cache-size", "the most that it holds, a `SIZE` (default 10GiB)")
	flags.Var(parsed(&o.MaxLag, positive(table.ParseDuration)), "max-lag", "refuse reads once the remote was out of reach for this `DURATION` (default 1m)")
	_ = root.MarkPersistentFlagDirname("cache") // it exists
}

// openLake opens the lake's folder, or a replica if the lake is a remote's URL.
func (a *app) openLake(how access, o table.Options) (*table.Lake, error) {
	url := a.lakeDir()
	switch {
	case !isRemote(url) && a.replica != (remote.ReplicaOptions{}):
		return nil, usagef("--cache, --cache-size and --max-lag are for a replica, and the lake %s is a folder; give --lake a URL", url)
	case !isRemote(url):
		return table.Open(url, o)
	}
	store, err := openStore(a.life, url)
	if err != nil {
		return nil, err
	}
	if how != reading && how != serving {
		return nil, fmt.Errorf("the lake at %s is a replica, which can only be read; change the lake that ships there, or make one from it with `tarn recover`", store.URL())
	}
	options := a.replica
	options.Cache, options.Memory, options.Logger = cmp.Or(options.Cache, os.Getenv("TARN_CACHE")), o.Memory, o.Logger
	if options.Logger == nil {
		options.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	lake, err := remote.OpenReplica(a.life, store, options)
	if err == nil && how == reading {
		// Only closing the lake ends a read that waits for the remote. Any other has ended by then.
		context.AfterFunc(a.life, func() { time.AfterFunc(time.Second, func() { _ = lake.Close() }) })
	}
	return lake, err
}

// replicaLines lays a replica's status out for describe.
func replicaLines(r table.Replica) [][]string {
	lines := [][]string{
		{"shows", fmt.Sprintf("the lake as it was at %s, shipped at %s", r.Moment.Format(time.RFC3339), r.Shipped.Format(time.RFC3339))},
		{"lag", fmt.Sprintf("up to %s; it had all that the remote did at %s", r.Lag.Round(time.Millisecond), r.Current.Format(time.RFC3339))},
	}
	if r.Stuck {
		lines = append(lines, []string{"", "stuck: it refuses reads until it has caught up"})
	}
	if r.LastError != "" {
		lines = append(lines, []string{"", "last failed: " + r.LastError})
	}
	return lines
}
