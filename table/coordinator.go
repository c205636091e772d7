package table

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/write"
	"github.com/tarnlake/tarn/txnlog"
)

// StreamStatus is how far a stream has come.
type StreamStatus struct {
	Name     string
	Epoch    *int64    // the last committed, or nil if there is none
	State    []byte    // the last committed
	Prepared []int64   // the epochs that wait to be committed, ascending
	Claims   []string  // the groups that only this stream may upsert into
	Position int64     // the input rows that its last load committed
	Commit   int64     // its last commit, or 0
	Time     time.Time // of that commit
}

// Streams returns the table's streams, by name.
func (t *Table) Streams(ctx context.Context) ([]StreamStatus, error) {
	head, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	var all []StreamStatus
	for _, name := range slices.Sorted(maps.Keys(head.Streams)) {
		all = append(all, streamStatus(name, head.Streams[name], head.Schema()))
	}
	return all, nil
}

func streamStatus(name string, s manifest.Stream, columns *schema.Schema) StreamStatus {
	status := StreamStatus{Name: name, State: slices.Clone(s.State), Claims: columns.GroupNames(s.Claims), Commit: s.Commit}
	if s.Epoch != nil {
		status.Epoch = new(*s.Epoch)
	}
	if s.Position != nil {
		status.Position = s.Position.Rows
	}
	if s.Commit != 0 {
		status.Time = time.UnixMicro(s.Time).UTC()
	}
	for _, p := range s.Prepared {
		status.Prepared = append(status.Prepared, *p.Epoch)
	}
	return status
}

// CommitEpoch is [Stream.Commit] for a coordinator: it fences no one, and is never fenced.
func (t *Table) CommitEpoch(ctx context.Context, stream string, epoch int64) ([]Commit, error) {
	return t.commitEpoch(ctx, write.Stream{Name: stream, Fence: txnlog.Coordinator}, epoch)
}

// AbortEpoch is [Stream.Abort] for a coordinator: it fences no one, and is never fenced.
func (t *Table) AbortEpoch(ctx context.Context, stream string, epoch int64) error {
	return t.abortEpoch(ctx, write.Stream{Name: stream, Fence: txnlog.Coordinator}, epoch)
}

// DropStream forgets a stream with its epochs, state, claims and prepared rows, and fences its writer. The rows
// that it committed stay.
func (t *Table) DropStream(ctx context.Context, stream string) error {
	return t.unstaged(ctx, "a change to a stream", func(ctx context.Context) error { return t.eng().Log.DropStream(ctx, t.id(), stream) })
}

func (t *Table) commitEpoch(ctx context.Context, s write.Stream, epoch int64) (commits []Commit, err error) {
	err = t.unstaged(ctx, "a change to a stream", func(ctx context.Context) error {
		records, err := t.eng().Log.CommitEpoch(ctx, t.id(), s.Name, s.Fence, epoch)
		for _, c := range records {
			commits = append(commits, Commit{Number: c.Number, Rows: c.Rows, Epoch: new(*c.Epoch)})
		}
		return err
	})
	return commits, err
}

func (t *Table) abortEpoch(ctx context.Context, s write.Stream, epoch int64) error {
	return t.unstaged(ctx, "a change to a stream", func(ctx context.Context) error { return t.eng().Log.AbortEpoch(ctx, t.id(), s.Name, s.Fence, epoch) })
}
