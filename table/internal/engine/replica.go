package engine

import (
	"context"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/txnlog"
)

// Replica follows a remote for an engine. Package remote has it, since it is above table.
type Replica interface {
	// Parts returns the timeline and the file system of the lake whose folder is the remote's URL.
	Parts() (*txnlog.Log, disk.FS)
	// Current refuses a read while the replica is stuck. The timeline asks that itself before it takes a pin.
	Current(context.Context) error
	// CatchUp shows all that has been shipped.
	CatchUp(context.Context) error
	Status() ReplicaStatus
	// Get returns one of the remote's objects, as it is now.
	Get(ctx context.Context, name string) ([]byte, error)
	// Stop ends the following, and fails the reads that wait for the remote. Close comes once all reads have ended.
	Stop()
	Close()
}

// ReplicaStatus is how well a replica is following.
type ReplicaStatus struct {
	Moment, Shipped int64     // of what it shows, in Unix microseconds
	Current         time.Time // when the remote last had nothing later
	Stuck           bool
	Failure         error // of the last attempt to follow
}
