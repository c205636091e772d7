package remote

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/remote/internal/filecache"
	"github.com/tarnlake/tarn/table/remote/internal/replica"
)

// ReplicaOptions say how to open a replica.
type ReplicaOptions struct {
	// Cache is the folder for what has been fetched. Any number of replicas, of any lakes, may share it. The default is
	// tarn in the user's cache folder.
	Cache string
	// CacheSize is the most bytes to keep there; the default is 10 GiB.
	CacheSize int64
	// MaxLag is for how long the replica goes on answering while the remote is unavailable; the default is a minute. After
	// that, reads are [ErrUnavailable] until it has caught up.
	MaxLag time.Duration
	// Memory is as in [table.Options].
	Memory int64
	// Logger is told when the replica cannot follow the remote, and when it does again. The default is silence.
	Logger *slog.Logger
}

const (
	defaultCacheSize = 10 << 30
	replicaPoll      = 500 * time.Millisecond
	leastMaxLag      = 2 * replicaPoll
)

// OpenReplica returns a lake that reads straight from a remote, and follows it until Close. It shows only whole moments, and
// refuses every change with [table.ErrInvalid]. It writes nothing to the store, so there may be any number of replicas.
//
// A remote that nothing was shipped to is [table.ErrNotFound]. A replica keeps nothing from being cleaned, so a read that
// outlasts what it needs is [table.ErrExpired].
func OpenReplica(ctx context.Context, store Store, o ReplicaOptions) (*table.Lake, error) {
	if err := o.fillDefaults(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.Cache, 0o700); err != nil { // it will hold the lake's rows
		return nil, fmt.Errorf("the cache in %s cannot be used, so name another folder for it: %w", o.Cache, err)
	}
	r, err := replica.Open(ctx, replica.Options{
		Store: store, FS: disk.OS{}, Cache: o.Cache, CacheSize: o.CacheSize, MaxLag: o.MaxLag, Logger: o.Logger,
		Poll: replicaPoll, Patience: min(o.MaxLag, 10*time.Second),
	})
	if err != nil {
		return nil, err
	}
	lake, err := handle.Open(store.URL(), engine.Options{Memory: o.Memory, Logger: o.Logger, Replica: r})
	if err != nil {
		r.Stop()
		r.Close()
	}
	return (*table.Lake)(lake), err
}

func (o *ReplicaOptions) fillDefaults() (err error) {
	o.CacheSize, o.MaxLag = cmp.Or(o.CacheSize, defaultCacheSize), cmp.Or(o.MaxLag, time.Minute)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	switch {
	case o.CacheSize < filecache.LeastLimit:
		return fault.Invalidf("a cache of %d bytes is too small; give at least 1MiB", o.CacheSize)
	case o.MaxLag < leastMaxLag:
		return fault.Invalidf("no replica can stay within %v of its remote; allow it a lag of at least %v", o.MaxLag, leastMaxLag)
	case o.Cache == "":
		dir, err := os.UserCacheDir()
		if err != nil {
			return fault.Invalidf("the replica's cache has no default folder, so name one: %w", err)
		}
		o.Cache = filepath.Join(dir, "tarn")
	}
	if err := disk.RefuseURL("the cache", o.Cache); err != nil {
		return err
	}
	o.Cache, err = filepath.Abs(o.Cache)
	return err
}

// CatchUp returns once a replica shows all that had been shipped before the call, without waiting for it to notice by itself.
// A lake that is no replica is always up to date.
func CatchUp(ctx context.Context, lake *table.Lake) error {
	eng := (*handle.Lake)(lake).Engine()
	if eng.Replica == nil {
		return nil
	}
	return eng.Do(ctx, eng.Replica.CatchUp)
}
