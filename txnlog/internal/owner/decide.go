package owner

import (
	"cmp"
	"context"
	"errors"

	"github.com/tarnlake/tarn/txnlog/internal/record"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// enterAndDecide is decide for a caller that has not entered the store. A step that turns out to write is filled again
// once the store is open for that.
func (o *Owner) enterAndDecide(ctx context.Context, write bool, fill func(*step) error) error {
	if err := o.enter(write); err != nil {
		return err
	}
	err := o.decide(ctx, fill)
	o.opened.RUnlock()
	if errors.Is(err, errSealed) {
		return o.enterAndDecide(ctx, true, fill)
	}
	return err
}

// decide has a step filled while the tips stand still, and returns once the step and all that it saw are durable.
func (o *Owner) decide(ctx context.Context, fill func(*step) error) error {
	s := step{Owner: o}
	o.deciding.Lock()
	err := o.Store.Failed()
	if err == nil {
		err = fill(&s)
	}
	if s.heldUntil != nil {
		o.deciding.Unlock()
		if err := o.await(ctx, s.heldUntil); err != nil {
			return err
		}
		return o.decide(ctx, fill)
	}
	before := o.lastFlush
	if err = cmp.Or(err, s.err); err != nil || s.batch == nil {
		o.deciding.Unlock()
		if before != nil {
			<-before.done
			err = cmp.Or(before.err, err)
		}
	} else {
		f := s.apply()
		o.lastFlush = f
		// The catalog has no tip, so nothing else is decided while it changes.
		if s.changesCatalog() {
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
	return err
}

// fillOnce calls fill, and stores the answer with the step. If another process's request was answered before, by
// this owner or an earlier one, it gives that answer instead.
func fillOnce[A any](s *step, id wire.RequestID, answer *A, fill func() error) error {
	if id.N == 0 {
		return fill()
	}
	stored, err := get[record.Answer[A]](s.Store, record.AnswerTo(id))
	if err != nil {
		return err
	}
	if stored != nil && stored.N >= id.N && stored.Response != nil {
		*answer = *stored.Response
		return nil
	}
	if err := fill(); err != nil || s.batch == nil {
		return err
	}
	if a, ok := any(answer).(storable[A]); ok {
		answer = a.stored()
	}
	set(s, record.AnswerTo(id), &record.Answer[A]{N: id.N, Response: answer})
	return nil
}
