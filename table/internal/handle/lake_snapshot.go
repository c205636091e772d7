package handle

import (
	"context"
	"sync"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/txnlog"
)

// LakeSnapshot is a pinned moment of a lake.
type LakeSnapshot struct {
	eng    *engine.Engine
	mu     sync.RWMutex
	moment *txnlog.Moment // nil once it is closed
}

// Snapshot returns a snapshot of the lake that takes over a moment.
func (l *Lake) Snapshot(moment *txnlog.Moment) *LakeSnapshot {
	return &LakeSnapshot{eng: l.eng, moment: moment}
}

func (s *LakeSnapshot) call(ctx context.Context, work func(context.Context) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.moment == nil {
		return fault.Errorf(fault.ErrClosed, "the snapshot of the lake is closed")
	}
	return s.eng.Do(ctx, work)
}

// Table returns a snapshot of one table.
func (s *LakeSnapshot) Table(ctx context.Context, name string) (snapshot *Snapshot, err error) {
	err = s.call(ctx, func(ctx context.Context) error {
		pin, err := s.moment.Pin(ctx, name)
		if err == nil {
			snapshot = (&Table{eng: s.eng, id: pin.Table.ID, name: name}).Snapshot(pin, pin.Release)
		}
		return err
	})
	return snapshot, err
}

// TablesLike returns the names that txnlog.Log.TablesLike would have given at the moment.
func (s *LakeSnapshot) TablesLike(ctx context.Context, like string) (names []string, err error) {
	err = s.call(ctx, func(ctx context.Context) error {
		entries, err := s.moment.TablesLike(ctx, like)
		for _, entry := range entries {
			names = append(names, entry.Name)
		}
		return err
	})
	return names, err
}

// Close releases the moment. It is safe to repeat.
func (s *LakeSnapshot) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moment != nil {
		s.moment.Release()
		s.moment = nil
	}
}
