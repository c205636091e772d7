package txnlog

import (
	"context"
	"iter"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
)

// Commits yields, in order, the records of the commits from first to last (or Newest) that exist and have not
// expired. Under a pin that covers them, that is all of them, unless this is a replica.
func (l *Log) Commits(ctx context.Context, id manifest.TableID, first, last int64) iter.Seq2[manifest.Commit, error] {
	return func(yield func(manifest.Commit, error) bool) {
		for from, to := first, last; from <= to; {
			r, err := call(ctx, l, owner.Commits, id, owner.CommitsRequest{First: from, Last: to})
			if err != nil {
				yield(manifest.Commit{}, err)
				return
			}
			if len(r.Commits) == 0 {
				return
			}
			for _, c := range r.Commits {
				if !yield(c, nil) {
					return
				}
			}
			from, to = r.Commits[len(r.Commits)-1].Number+1, min(to, r.Newest)
		}
	}
}

// CommitAt returns the commit that was a table's newest at some time. A time before the table was made is
// fault.ErrNotFound, and one before its oldest commit fault.ErrExpired.
func (l *Log) CommitAt(ctx context.Context, id manifest.TableID, at time.Time) (int64, error) {
	r, err := call(ctx, l, owner.AtTime, id, owner.AtTimeRequest{Time: at.UnixMicro()})
	return r.Commit, err
}

// Inline returns the content of an Inline file, which a pin must cover. The bytes are the caller's.
func (l *Log) Inline(id manifest.TableID, file manifest.FileID) ([]byte, error) {
	if l.replica != nil {
		return l.replica.inline(func(l *Log) ([]byte, error) { return l.Inline(id, file) })
	}
	r, err := call(context.Background(), l, owner.Inline, id, owner.InlineRequest{File: file})
	return r.Data, err
}

// AddTag names a commit that can still be read. A name that is taken is fault.ErrExists.
func (l *Log) AddTag(ctx context.Context, id manifest.TableID, name string, commit int64) error {
	return do(ctx, l, owner.AddTag, id, owner.NamedCommit{Name: name, Commit: commit})
}

// DropTag removes a tag.
func (l *Log) DropTag(ctx context.Context, id manifest.TableID, name string) error {
	return do(ctx, l, owner.DropTag, id, owner.Named{Name: name})
}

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
