package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/table"
)

// errRemoteFenced tells the fencing of the lake from that of the mirror.
var errRemoteFenced = errors.New("the mirror cannot wait for the remote")

// shipment is a position that waits for a remote to have it.
type shipment struct {
	position Position
	done     chan error // nil if none waits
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
		s.shipment = shipment{s.position, done}
		s.workers.Go(func() { done <- s.lake.WaitShipped(ctx) })
	}
	return nil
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
	remotes, err := s.lake.Remotes(ctx)
	if err != nil || !slices.ContainsFunc(remotes, func(r table.Remote) bool { return r.Shipping }) {
		return err
	}
	s.shipment.position = s.position
	return s.shipped(s.lake.WaitShipped(ctx))
}

// findShipped notes the position that a mirror has stored, if a remote has it. That must be asked before the mirror commits
// again, or one that takes turns with backups would never tell the source anything.
func (m *mirror) findShipped(ctx context.Context, stored Position) error {
	remotes, err := m.lake.Remotes(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(remotes, func(r table.Remote) bool { return r.Shipping }) {
		m.notify("warning: nothing is shipping the lake, and the source keeps its log until something does; run tarn service --replicate URL")
	}
	if stored == "" {
		return nil
	}
	t, err := m.lake.Table(ctx, catalog.TableName)
	if err != nil {
		return err
	}
	d, err := t.Describe(ctx)
	if slices.ContainsFunc(d.Remotes, func(r table.Remote) bool { return r.Moment.After(d.Time) }) {
		m.shippedBefore = stored
	}
	return err
}
