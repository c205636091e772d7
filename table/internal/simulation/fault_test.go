package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
)

// trouble is something that strikes at one operation of a step.
type trouble struct {
	cause  error
	counts func(disktest.Op) bool
	strike func(m *machine, cancel func()) error
	// endure, if set, checks the lake while the trouble lasts, and then ends it.
	endure func(context.Context, *machine, []picture) error
}

var errInjected = errors.New("injected failure")

func anyOp(disktest.Op) bool { return true }

func TestAFailedIOLeavesRightAnswersAndNoLeak(t *testing.T) {
	trouble{cause: errInjected, counts: anyOp, strike: func(*machine, func()) error { return errInjected }}.test(t, 6)
}

func TestACancelledContextLeavesRightAnswersAndNoLeak(t *testing.T) {
	trouble{cause: context.Canceled, counts: anyOp, strike: func(_ *machine, cancel func()) error {
		cancel()
		return nil
	}}.test(t, 2)
}

func TestADiskThatFillsUpCanStillBeReadAndCleaned(t *testing.T) {
	trouble{
		cause:  syscall.ENOSPC,
		counts: func(op disktest.Op) bool { return op.Kind == disktest.Write || op.Kind == disktest.Mkdir },
		strike: func(m *machine, _ func()) error {
			m.disk.SetRoom(0)
			return nil
		},
		endure: func(ctx context.Context, m *machine, allowed []picture) error {
			defer m.disk.SetRoom(-1)
			if len(allowed[0]) == 0 { // there may be no lake yet
				return nil
			}
			next := boot(afterKillWithRoom(m.disk))
			if err := errors.Join(clean(ctx, next), next.close()); err != nil {
				return during(err, "cleaning after a kill")
			}
			for _, when := range []string{"at once", "after reopening"} {
				m.disk.SetRoom(0)
				if _, err := m.expect(ctx, allowed...); err != nil {
					return during(err, "reading %s", when)
				}
				if err := m.close(); err != nil {
					return err
				}
			}
			return m.open()
		},
	}.test(t, 2)
}

// test strikes some of the operations of each step, or in a long run each of them.
func (tr trouble) test(t *testing.T, some int) {
	survived := 0
	eachStage(t, func(t *testing.T, s *stage) {
		random := seeded(t)
		ops, err := tr.try(t.Context(), s, -1)
		check(t, err)
		for _, n := range sample(random, ops, some) {
			if _, err := tr.try(t.Context(), s, n); err != nil {
				t.Fatal(err)
			}
			survived++
		}
	})
	t.Logf("survived %d faults", survived)
}

// try runs a step with the trouble at its nth operation, and returns how many there were.
func (tr trouble) try(ctx context.Context, s *stage, n int) (ops int, err error) {
	m, err := s.begin()
	if err != nil {
		return 0, errors.Join(err, m.close())
	}
	troubled, cancel := context.WithCancel(ctx)
	defer cancel()
	var count atomic.Int64
	var struck atomic.Pointer[disktest.Op]
	m.disk.Intercept(func(op disktest.Op) error {
		if tr.counts(op) && int(count.Add(1)) == n+1 {
			struck.Store(&op)
			return tr.strike(m, cancel)
		}
		return nil
	})
	outcome := s.run(troubled, m)
	m.disk.Intercept(nil)
	err = outcome
	if n >= 0 {
		err = tr.judge(ctx, s, m, outcome)
	}
	return int(count.Load()), during(errors.Join(err, m.shutDown()), "operation %d, %v, made the step give %q", n, struck.Load(), fmt.Sprint(outcome))
}

// judge checks what a troubled step has left, and that it can be brought to its end.
func (tr trouble) judge(ctx context.Context, s *stage, m *machine, outcome error) error {
	allowed := []picture{s.before, s.after}
	switch uncertain := errors.Is(outcome, table.ErrUncertain); {
	case outcome == nil:
		allowed = allowed[1:]
	case !errors.Is(outcome, tr.cause) || errors.Is(outcome, table.ErrCorrupt) || errors.Is(outcome, errWrong):
		return fmt.Errorf("the error does not give its cause: %w", tr.cause)
	case !uncertain && !s.gradual:
		allowed = allowed[:1]
	}
	if errors.Is(outcome, table.ErrUncertain) && m.lake != nil {
		// The change may show as soon as the timeline is next read, which must not be half way through a picture.
		if _, err := m.lake.Verify(ctx); err != nil {
			return err
		}
	}
	if tr.endure != nil {
		if err := tr.endure(ctx, m, allowed); err != nil {
			return err
		}
	}
	seen, err := m.expect(ctx, allowed...)
	if err == nil && errors.Is(outcome, table.ErrUncertain) {
		if err = m.close(); err == nil {
			seen, err = m.expect(ctx, allowed...)
		}
	}
	if err != nil {
		return err
	}
	if !maps.Equal(seen, s.after) || outcome != nil && maps.Equal(s.before, s.after) {
		if err := s.run(ctx, m); err != nil {
			return during(err, "trying again")
		}
	} else if outcome != nil && s.gradual { // what shows need not be durable yet
		return checkNothingIsHeld(ctx, m)
	}
	if _, err := lookAt(ctx, m.disk.AfterPowerCut(nil), s.after); err != nil {
		return during(err, "after a power cut in the end")
	}
	return checkNothingIsHeld(ctx, m)
}
