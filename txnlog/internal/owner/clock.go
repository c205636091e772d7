package owner

import (
	"context"
	"errors"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

// The lake's clock gives each step that commits, or changes the catalog, a time later than that of every step before it,
// whatever the machine's clock does. So a time names one moment of the lake's order.

// Now returns the lake's newest moment that is shown.
var Now = Op[None, Moment]{15, 0, func(ctx context.Context, o *Owner, _ wire.Header, _ None) (Moment, error) {
	if !o.clockKnown.Load() {
		if err := o.enterAndDecide(ctx, false, (*step).findClock); err != nil {
			return Moment{}, err
		}
	}
	o.headsMu.Lock()
	defer o.headsMu.Unlock()
	return Moment{o.shownTime}, nil
}}

// Moment is a time of the lake's clock, in Unix microseconds.
type Moment struct {
	Time int64 `cbor:"Time,omitzero"`
}

// time returns the step's time, which is the same for all that it does.
func (s *step) time() int64 {
	if s.at == 0 {
		if err := s.findClock(); err != nil {
			s.err = err
		}
		s.at = max(s.Now().UnixMicro(), s.clock+1)
	}
	return s.at
}

// findClock sets the clock of a store that was last written by a tarn which kept none. That takes every table's state.
func (s *step) findClock() error {
	if s.clockKnown.Load() {
		return nil
	}
	last := s.catalog.Load().renamed
	for _, t := range s.tables() {
		if err := s.loadOnce(t); err == nil {
			last = max(last, t.tip.Time)
		} else if !errors.Is(err, fault.ErrCorrupt) { // a damaged table must not stop the others
			return err
		}
	}
	s.headsMu.Lock()
	defer s.headsMu.Unlock()
	s.setClock(last, true)
	return nil
}

// setClock takes up the clock of a store whose steps with a time are all shown. The caller holds Owner.headsMu.
func (o *Owner) setClock(last int64, known bool) {
	o.clock, o.shownTime = last, last
	o.loadedAt.Store(last)
	o.clockKnown.Store(known)
}
