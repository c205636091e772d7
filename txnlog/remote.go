package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/journal"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Remotes returns what the lake remembers of its remotes.
func (l *Log) Remotes(ctx context.Context) (journal.Remotes, error) {
	return call(ctx, l, owner.Remotes, 0, owner.None{})
}

// AwaitRemotes waits until the remotes may differ from those that the caller knows, and returns them.
func (l *Log) AwaitRemotes(ctx context.Context, known journal.Remotes) (journal.Remotes, error) {
	return call(ctx, l, owner.AwaitRemotes, 0, owner.RevisionRequest{Revision: known.Revision})
}

// ReportRemote stores a shipper's news of a remote.
func (l *Log) ReportRemote(ctx context.Context, r journal.Report) error {
	return do(ctx, l, owner.ReportRemote, 0, r)
}

// RequestPurge has whoever ships to each of the lake's remotes next remove all moments before this one.
func (l *Log) RequestPurge(ctx context.Context) error {
	return do(ctx, l, owner.RequestPurge, 0, owner.None{})
}

// FollowRecords returns the changes to the timeline's records since a follower's last call. The lake must have a remote. A
// follower keeps nothing from being cleaned.
func (l *Log) FollowRecords(ctx context.Context, q journal.Poll) (journal.Changes, error) {
	return call(ctx, l, owner.Follow, 0, q)
}

// Records returns the timeline's next records after a key. They are of no one moment, until the changes of a FollowRecords
// that started before are applied to them.
func (l *Log) Records(ctx context.Context, after []byte) (journal.Page, error) {
	return call(ctx, l, owner.Records, 0, owner.RecordsRequest{After: after})
}
