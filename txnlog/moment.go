package txnlog

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
)

// Moment is a place in the order of all of a lake's commits. Until it is released, no table loses the commit that it had
// then, even if it is dropped. Its cost does not depend on how many tables there are.
type Moment struct {
	log      *Log
	at       owner.Moment
	pin      session.Pin
	released atomic.Bool
}

// PinMoment pins the lake's newest moment, or with a time, the last one by then.
func (l *Log) PinMoment(ctx context.Context, by *time.Time) (*Moment, error) {
	if l.replica != nil {
		return inCurrent(ctx, l.replica, func(l *Log) (*Moment, error) { return l.PinMoment(ctx, by) })
	}
	// As for a table, the pin must be in place before the newest moment is read.
	pin, err := l.session.Pin(session.MomentBound(0))
	if err != nil {
		return nil, err
	}
	at, err := call(ctx, l, owner.Now, 0, owner.None{})
	if err != nil {
		pin.Release()
		return nil, err
	}
	if by != nil && by.Before(time.UnixMicro(at.Time)) {
		at.Time = 0
		if by.After(time.UnixMicro(0)) {
			at.Time = by.UnixMicro()
		}
	}
	return &Moment{log: l, at: at, pin: pin.Raise(session.MomentBound(at.Time))}, nil
}

// Release ends the moment's own pin, and none that was taken through it. It is safe to repeat.
func (m *Moment) Release() {
	if !m.released.Swap(true) {
		m.pin.Release()
	}
}

// TablesLike is Log.TablesLike at the moment.
func (m *Moment) TablesLike(ctx context.Context, name string) ([]Entry, error) {
	return sortedEntries(call(ctx, m.log, owner.ListAt, 0, owner.MomentRequest{Moment: m.at, Name: name}))
}

// Pin pins the commit that the table of some name had at the moment. The pin's Table may have another name by now.
func (m *Moment) Pin(ctx context.Context, name string) (*Pin, error) {
	p, live, err := m.tryPin(ctx, name)
	if live && errors.Is(err, fault.ErrNotFound) { // it was dropped just now
		p, _, err = m.tryPin(ctx, name)
	}
	return p, err
}

func (m *Moment) tryPin(ctx context.Context, name string) (p *Pin, live bool, err error) {
	found, err := call(ctx, m.log, owner.FindAt, 0, owner.MomentRequest{Moment: m.at, Name: name})
	if err != nil {
		return nil, false, err
	}
	if found.Dropped == nil {
		p, err = m.log.PinAt(ctx, found.ID, found.Commit)
		return p, true, err
	}
	p = &Pin{Snapshot: manifest.Snapshot{Table: found.Dropped, Commit: found.Commit}}
	p.SetRetired(found.Blocks)
	if p.pin, err = m.log.session.Pin(session.Bound{Table: found.ID}); err != nil {
		return nil, false, err
	}
	return p, false, nil
}
