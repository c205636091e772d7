package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// AddConsumer makes a consumer at the given commit if there is none of that name, and returns its position.
func (l *Log) AddConsumer(ctx context.Context, id manifest.TableID, name string, commit int64) (int64, error) {
	r, err := call(ctx, l, owner.AddConsumer, id, owner.NamedCommit{Name: name, Commit: commit})
	return r.Commit, err
}

// Ack moves a consumer to any commit within history, making the consumer if there is none.
func (l *Log) Ack(ctx context.Context, id manifest.TableID, name string, commit int64) error {
	return do(ctx, l, owner.Ack, id, owner.NamedCommit{Name: name, Commit: commit})
}

// DropConsumer removes a consumer that feeds no view.
func (l *Log) DropConsumer(ctx context.Context, id manifest.TableID, name string) error {
	return do(ctx, l, owner.DropConsumer, id, owner.Named{Name: name})
}
