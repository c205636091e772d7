package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// errRemoteFenced tells the fencing of the lake from that of the mirror.
var errRemoteFenced = errors.New("the mirror cannot wait for the remote")

// shipment is a position that waits for a remote to have it.
type shipment struct {
	position Position
	done     chan error // nil if none waits
	lookAt   time.Time  // when to ask whether anything is shipping. A service that was started with the mirror takes a moment.
	warned   bool       // that nothing is
}

// acknowledge tells the source of the last commit's position, or with WaitForRemote, of the last that has been shipped. The
// source may then forget everything before. It does not wait, so it is called again between transactions.
func (s *session) acknowledge(ctx context.Context) error {
	if !s.options.WaitForRemote {
		s.log.Acknowledge(s.position)
		return nil
	}
	select {
	case err := <-s.shipment.done:
		if err := s.shipped(err); err != nil {
			return err
		}
	default:
	}
	if s.shipment.done == nil && s.position != s.shipment.position {
		done := make(chan error, 1)
		s.shipment = shipment{position: s.position, done: done, lookAt: time.Now().Add(heldUpAfter)}
		s.workers.Go(func() { done <- s.lake.WaitShipped(ctx) })
	}
	if s.shipment.done == nil || time.Now().Before(s.shipment.lookAt) {
		return nil
	}
	s.shipment.lookAt = time.Now().Add(heldUpAfter)
	_, err := s.findShipper(ctx)
	return err
}

func (s *session) shipped(err error) error {
	s.shipment.done = nil
	if err != nil {
		return fmt.Errorf("%w: %w", errRemoteFenced, err)
	}
	s.log.Acknowledge(s.shipment.position)
	return nil
}

// acknowledgeLast waits for the last commit of a mirror that has caught up to be shipped, if some process is shipping.
func (s *session) acknowledgeLast(ctx context.Context) error {
	if !s.options.WaitForRemote {
		return nil
	}
	if shipping, err := s.findShipper(ctx); err != nil || !shipping {
		return err
	}
	s.shipment.position = s.position
	return s.shipped(s.lake.WaitShipped(ctx))
}

// findShipper reports whether some process is shipping the lake, and warns the user if none is.
func (s *session) findShipper(ctx context.Context) (bool, error) {
	remotes, err := s.lake.Remotes(ctx)
	shipping := slices.ContainsFunc(remotes, func(r table.Remote) bool { return r.Shipping })
	if err == nil && !shipping && !s.shipment.warned {
		s.shipment.warned = true
		s.notify("warning: nothing is shipping the lake, and the source keeps its log until something does; run tarn service --replicate URL")
	}
	return shipping, err
}

// considerRemotes warns a user whose choice of WaitForRemote does not fit, and notes the stored position if a remote has it. That
// must be asked before the mirror commits again, or one that takes turns with backups would never tell the source anything.
func (m *mirror) considerRemotes(ctx context.Context, stored catalog.Progress) error {
	if !m.db.KeepsLog() {
		if m.options.WaitForRemote {
			m.options.WaitForRemote = false
			m.notify("warning: --wait-for-remote changes nothing, since %s keeps no log for a mirror; let its log expire later than the remote may lag", m.db.Address())
		}
		return nil
	}
	remotes, err := m.lake.Remotes(ctx)
	if len(remotes) > 0 && !m.options.WaitForRemote {
		m.notify("warning: without --wait-for-remote, a lake that is recovered from %s may have to copy every table anew", remotes[0].URL)
	}
	// Updated is taken before its commit, which a shipment of a later time may therefore lack. The record of a stop will do, since
	// it repeats a position that was committed earlier.
	if stored.Stopped && slices.ContainsFunc(remotes, func(r table.Remote) bool { return r.Moment.After(stored.Updated) }) {
		m.shippedBefore = stored.Position
	}
	return err
}
