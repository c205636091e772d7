package owner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// decide answers a request that needs the tips to stand still.
func (o *Owner) decide(ctx context.Context, q *wire.Request) (wire.Response, error) {
	if err := o.takeTurn(ctx, q); err != nil {
		return wire.Response{}, err
	}
	s := step{Owner: o, q: q}
	err := s.prepare()
	before := o.lastFlush
	if err != nil || s.batch == nil {
		o.deciding.Unlock()
		if before != nil {
			<-before.done
			err = cmp.Or(before.err, err)
		}
	} else {
		f := s.apply()
		o.lastFlush = f
		// The catalog has no tip, so nothing else is decided while it changes.
		if s.made != nil || s.dropped != nil {
			err = s.finish(f, before)
			o.deciding.Unlock()
		} else {
			o.deciding.Unlock()
			err = s.finish(f, before)
		}
	}
	if err == nil && s.then != nil {
		err = s.then()
	}
	return s.r, err
}

// prepare fills the step, unless its request was answered before.
func (s *step) prepare() error {
	if err := s.Store.Failed(); err != nil {
		return err
	}
	id := s.q.ID
	if id.N != 0 {
		answer, err := get[record.Answer](s.Store, record.AnswerTo(id))
		if err != nil {
			return err
		}
		if answer != nil && answer.N >= id.N && answer.Response != nil {
			s.r = *answer.Response
			return nil
		}
	}
	if err := s.checkRoom(); err != nil {
		return err
	}
	if err := s.fill(); err != nil {
		return err
	}
	if id.N != 0 && s.batch != nil {
		set(s, record.AnswerTo(id), &record.Answer{N: id.N, Response: &s.r})
	}
	return s.err
}

// checkRoom keeps the last of a full disk for the ops that lead to free space.
func (s *step) checkRoom() error {
	if op := s.q.Op; op != wire.Create && op != wire.Write && op != wire.OpenStream && op != wire.Fail {
		return nil
	}
	if err := s.Store.CheckRoom(); err != nil {
		return fmt.Errorf("cannot write to the lake: %w", err)
	}
	return nil
}

func (s *step) fill() error {
	switch s.q.Op {
	case wire.Create:
		return s.create()
	case wire.Sweep:
		return s.sweep()
	case wire.Heads:
		for _, t := range s.tables() {
			s.r.States = append(s.r.States, new(*t.tip))
		}
		return nil
	}
	t, err := s.table(s.q.Table)
	if err != nil {
		return err
	}
	return s.fillFor(t)
}

func (s *step) fillFor(t *table) error {
	switch s.q.Op {
	case wire.History:
		return s.history(t)
	case wire.AtTime:
		return s.atTime(t)
	case wire.Holders:
		return s.listHolders(t)
	case wire.Drop:
		return s.drop(t)
	case wire.Write:
		return s.commit(t)
	case wire.Unhold:
		return s.unhold(t)
	case wire.Install:
		return s.install(t)
	case wire.SetBuckets:
		return s.setBuckets(t)
	case wire.Publish:
		return s.publish(t)
	case wire.Fail:
		return s.fail(t)
	case wire.Clean:
		return s.clean(t)
	case wire.OpenStream:
		return s.openStream(t)
	case wire.CommitEpoch:
		return s.commitEpoch(t)
	case wire.AbortEpoch:
		return s.abortEpoch(t)
	case wire.DropStream:
		return s.dropStream(t)
	case wire.AddTag:
		return s.addTag(t)
	case wire.DropTag:
		return s.dropTag(t)
	case wire.AddConsumer:
		return s.addConsumer(t)
	case wire.Ack:
		return s.ack(t)
	case wire.DropConsumer:
		return s.dropConsumer(t)
	default:
		return fault.Invalidf("the process that owns the lake runs an older tarn, which has no request %d", s.q.Op)
	}
}
