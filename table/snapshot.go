package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/txnlog"
)

// Snapshot is a table at one commit, which stays readable until Close whatever is written or cleaned meanwhile.
type Snapshot handle.Snapshot

func (s *Snapshot) handle() *handle.Snapshot { return (*handle.Snapshot)(s) }
func (s *Snapshot) table() *Table            { return (*Table)(s.handle().Table()) }
func (s *Snapshot) pin() *txnlog.Pin         { return s.handle().Pin() }

// Snapshot pins a commit. One that was cleaned is ErrExpired. The caller must Close the snapshot.
func (t *Table) Snapshot(ctx context.Context, at At) (*Snapshot, error) {
	return engine.Call(ctx, t.eng(), func(ctx context.Context) (*Snapshot, error) {
		pin, done, err := t.pinForRead(ctx, at)
		if err != nil {
			return nil, err
		}
		return (*Snapshot)(t.handle().Snapshot(pin, done)), nil
	})
}

// Commit returns the number of the snapshot's commit. Within a transaction, that is the one which its own writes follow.
func (s *Snapshot) Commit() int64 { return s.pin().Commit }

// Schema returns the schema in which the snapshot gives the named columns, or with none named, all of them.
func (s *Snapshot) Schema(columns ...string) (*arrow.Schema, error) {
	ids, err := s.pin().Schema().Project(columns)
	if err != nil {
		return nil, err
	}
	return s.pin().Schema().Arrow(ids), nil
}

// Close lets the commit expire. Reads that have begun can finish, and later ones give ErrClosed. It is safe to repeat.
func (s *Snapshot) Close() error {
	s.handle().Close()
	return nil
}

// A pinFunc gives a read its commit, pinned until the read calls done. A Table and a Snapshot each have one.
type pinFunc func(context.Context, At) (pin *txnlog.Pin, done func(), err error)

func (t *Table) pinForRead(ctx context.Context, at At) (*txnlog.Pin, func(), error) {
	if stage := t.stage(); stage != nil && at.kind == atNewest {
		staged, done, err := stage.Snapshot(ctx)
		return &txnlog.Pin{Snapshot: staged}, done, err
	}
	pin, err := t.pin(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	return pin, pin.Release, nil
}

func (s *Snapshot) pinForRead(_ context.Context, at At) (*txnlog.Pin, func(), error) {
	if at.kind != atNewest {
		return nil, nil, fault.Invalidf("a snapshot reads its own commit; leave Query.At unset")
	}
	return s.pin(), s.handle().EndRead, s.handle().BeginRead()
}
