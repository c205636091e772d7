package txnlog

import (
	"context"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// AddTag names a commit that can still be read. A name that is taken is fault.ErrExists.
func (l *Log) AddTag(ctx context.Context, id manifest.TableID, name string, commit int64) error {
	return l.do(ctx, &wire.Request{Op: wire.AddTag, Table: id, Name: name, Number: commit})
}

// DropTag removes a tag.
func (l *Log) DropTag(ctx context.Context, id manifest.TableID, name string) error {
	return l.do(ctx, &wire.Request{Op: wire.DropTag, Table: id, Name: name})
}

// AddConsumer makes a consumer at the given commit if there is none of that name, and returns its position.
func (l *Log) AddConsumer(ctx context.Context, id manifest.TableID, name string, commit int64) (int64, error) {
	r, err := l.call(ctx, &wire.Request{Op: wire.AddConsumer, Table: id, Name: name, Number: commit})
	return r.Number, err
}

// Ack moves a consumer to any commit within history, making the consumer if there is none.
func (l *Log) Ack(ctx context.Context, id manifest.TableID, name string, commit int64) error {
	return l.do(ctx, &wire.Request{Op: wire.Ack, Table: id, Name: name, Number: commit})
}

// DropConsumer removes a consumer that feeds no view.
func (l *Log) DropConsumer(ctx context.Context, id manifest.TableID, name string) error {
	return l.do(ctx, &wire.Request{Op: wire.DropConsumer, Table: id, Name: name})
}

// Publish replaces a table's publication. Publishers keep out of each other's way with TryLock.
func (l *Log) Publish(ctx context.Context, id manifest.TableID, p manifest.Publication) error {
	return l.do(ctx, &wire.Request{Op: wire.Publish, Table: id, Publication: &p})
}
