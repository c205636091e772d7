package table

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// Snapshot is a table at one commit, which stays readable until Close whatever is written or cleaned meanwhile.
type Snapshot struct {
	table *Table
	pin   *txnlog.Pin

	mu     sync.Mutex
	reads  int // in progress; the pin ends with the last of them after Close
	closed bool
}

// Snapshot pins a commit. One that was cleaned is ErrExpired. The caller must Close the snapshot.
func (t *Table) Snapshot(ctx context.Context, at At) (*Snapshot, error) {
	return engine.Call(ctx, t.eng, func(ctx context.Context) (*Snapshot, error) {
		pin, err := t.pin(ctx, at)
		if err != nil {
			return nil, err
		}
		return &Snapshot{table: t, pin: pin}, nil
	})
}

// Commit returns the number of the snapshot's commit.
func (s *Snapshot) Commit() int64 { return s.pin.Commit }

// Schema returns the schema in which the snapshot gives the named columns, or with none named, all of them.
func (s *Snapshot) Schema(columns ...string) (*arrow.Schema, error) {
	ids, err := project(s.pin.Schema(), columns)
	if err != nil {
		return nil, err
	}
	return s.pin.Schema().Arrow(ids), nil
}

// project returns the ids of the named columns, or with none named, of all.
func project(s *schema.Schema, columns []string) ([]schema.ColumnID, error) {
	if len(columns) == 0 {
		return s.Visible(), nil
	}
	return s.IDs(columns)
}

// Close lets the commit expire. Reads that have begun can finish, and later ones give ErrClosed. It is safe to repeat.
func (s *Snapshot) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.reads == 0 {
		s.pin.Release()
	}
	return nil
}

// begin keeps the pin until end.
func (s *Snapshot) begin() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return fault.Errorf(ErrClosed, "the snapshot of table %q is closed", s.table.name)
	}
	s.reads++
	return nil
}

func (s *Snapshot) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reads--; s.closed && s.reads == 0 {
		s.pin.Release()
	}
}

// A source gives a read its commit, pinned until the read calls done. It is a Table or a Snapshot.
type source func(context.Context, At) (pin *txnlog.Pin, done func(), err error)

func (t *Table) source(ctx context.Context, at At) (*txnlog.Pin, func(), error) {
	pin, err := t.pin(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	return pin, pin.Release, nil
}

func (s *Snapshot) source(_ context.Context, at At) (*txnlog.Pin, func(), error) {
	if at.kind != atNewest {
		return nil, nil, fault.Invalidf("a snapshot reads its own commit; leave Query.At unset")
	}
	return s.pin, s.end, s.begin()
}
