package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Coordinator is the fence of a caller that acts for whoever writes a stream, and is never fenced.
const Coordinator = 0

// OpenStream makes a stream if there is none, fences its earlier writer, adds to its claims, and returns its
// state, with the Fence that its writes must carry. If another stream claims one of the groups, it does nothing
// and returns fault.ErrConflict.
func (l *Log) OpenStream(ctx context.Context, id manifest.TableID, name string, claim schema.GroupSet) (manifest.Stream, error) {
	r, err := call(ctx, l, owner.OpenStream, id, owner.OpenStreamRequest{Name: name, Claim: claim})
	return r.Stream, err
}

// CommitEpoch commits every prepared epoch up to the given one, and returns their commits: none if the epoch
// was committed before. An epoch that is neither prepared nor committed is fault.ErrNotFound.
func (l *Log) CommitEpoch(ctx context.Context, id manifest.TableID, name string, fence, epoch int64) ([]manifest.Commit, error) {
	r, err := call(ctx, l, owner.CommitEpoch, id, owner.EpochRequest{Stream: name, Fence: fence, Epoch: epoch})
	return r.Commits, err
}

// AbortEpoch gives up one prepared epoch. It is safe to repeat. An epoch that was committed is fault.ErrConflict.
func (l *Log) AbortEpoch(ctx context.Context, id manifest.TableID, name string, fence, epoch int64) error {
	return do(ctx, l, owner.AbortEpoch, id, owner.EpochRequest{Stream: name, Fence: fence, Epoch: epoch})
}

// DropStream forgets a stream with its epochs, claims and prepared rows, and fences its writer.
func (l *Log) DropStream(ctx context.Context, id manifest.TableID, name string) error {
	return do(ctx, l, owner.DropStream, id, owner.Named{Name: name})
}
