package txnlog

import (
	"context"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
)

// Newest stands for a table's newest commit in PinAt and PinRange.
const Newest = manifest.Forever

// Pin is a snapshot whose files stay, and whose commit and all later ones do not expire, until it is released.
type Pin struct {
	manifest.Snapshot
	pin      session.Pin
	released atomic.Bool
}

// Release ends the pin. It is safe to repeat.
func (p *Pin) Release() {
	if !p.released.Swap(true) {
		p.pin.Release()
	}
}

// ReleaseFiles makes the pin keep only the commits from the given one on, for a later pin to read. Its snapshot can then no
// longer be read.
func (p *Pin) ReleaseFiles(from int64) {
	p.pin = p.pin.Raise(session.Bound{Table: p.Table.ID, Version: manifest.Forever, Commit: from})
}

// Pin pins a table's newest commit. In the owner's process it does no I/O.
func (l *Log) Pin(ctx context.Context, id manifest.TableID) (*Pin, error) {
	return l.PinRange(ctx, id, Newest, Newest)
}

// PinHistory keeps all that a table has not yet cleaned, until release is called.
func (l *Log) PinHistory(id manifest.TableID) (release func(), _ error) {
	return l.session.PinTables([]manifest.TableID{id})
}

// pin pins the newest state, and keeps every commit from the given one on that has not yet expired.
func (l *Log) pin(ctx context.Context, id manifest.TableID, from int64) (*Pin, error) {
	// The pin must be in place before the head is read. What is known of the table is a lower bound for it.
	bound := session.Bound{Table: id}
	if t := l.known(id); t != nil {
		bound.Version, bound.Commit = t.Version, min(from, t.Commit)
	}
	pin, err := l.session.Pin(bound)
	if err != nil {
		return nil, err
	}
	t, err := l.Head(ctx, id)
	if err != nil {
		pin.Release()
		return nil, err
	}
	pin = pin.Raise(session.Bound{Table: id, Version: t.Version, Commit: min(from, t.Commit)})
	return &Pin{Snapshot: manifest.Snapshot{Table: t, Commit: t.Commit}, pin: pin}, nil
}

// PinAt pins one commit. One that has expired is fault.ErrExpired, and one that is yet to come fault.ErrNotFound.
func (l *Log) PinAt(ctx context.Context, id manifest.TableID, commit int64) (*Pin, error) {
	return l.PinRange(ctx, id, commit, commit)
}

// PinRange pins the commits from one to another, both included, as reading the changes in (from, to] needs.
// The snapshot is at the last of them.
func (l *Log) PinRange(ctx context.Context, id manifest.TableID, from, to int64) (*Pin, error) {
	if l.replica != nil {
		return inCurrent(ctx, l.replica, func(l *Log) (*Pin, error) { return l.PinRange(ctx, id, from, to) })
	}
	if from < 0 {
		return nil, fault.Invalidf("there is no commit %d: commits are numbered from 0", from)
	}
	if from > to {
		return nil, fault.Invalidf("the range from commit %d to commit %d runs backwards", from, to)
	}
	p, err := l.pin(ctx, id, from)
	if err != nil {
		return nil, err
	}
	if from == Newest {
		return p, nil
	}
	if to != Newest {
		p.Commit = to
	}
	if err := l.loadHistory(ctx, p, from); err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}

func (l *Log) loadHistory(ctx context.Context, p *Pin, from int64) error {
	t := p.Table
	if last := max(from, p.Commit); last > t.Commit {
		return t.CheckInHistory(last)
	}
	if from == t.Commit {
		return nil
	}
	r, err := call(ctx, l, owner.History, t.ID, owner.HistoryRequest{Version: t.Version, First: from, Last: p.Commit})
	p.SetRetired(r.Blocks)
	return err
}

// Reservation keeps the files that a writer makes from being swept before they are committed. It is safe for
// concurrent use, and costs no I/O in the owner's process.
type Reservation struct{ reservation *session.Reservation }

// Reserve starts a reservation.
func (l *Log) Reserve() Reservation { return Reservation{l.session.Reserve()} }

// NewFile returns an id that no file of the lake has had.
func (r Reservation) NewFile() manifest.FileID { return r.reservation.NewFile() }

// Release leaves the files that were not committed to Sweep. It is safe to repeat.
func (r Reservation) Release() { r.reservation.Release() }
