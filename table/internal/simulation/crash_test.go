package simulation

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/disk/disktest"
)

// moment is a disk as it was just before an operation.
type moment struct {
	disk    *disktest.FS
	next    string
	leftOut bool // it is a sync that did nothing
}

const theEnd = "the end"

// record returns a disk's moments during some work: before each change, and at the end. If leaveOut is given, the
// syncs for which it holds do nothing.
func record(d *disktest.FS, leaveOut func(disktest.Op) bool, work func() error) (moments []moment, _ error) {
	var mu sync.Mutex
	d.Intercept(func(op disktest.Op) error {
		skip := (op.Kind == disktest.Sync || op.Kind == disktest.SyncDir) && leaveOut != nil && leaveOut(op)
		if op.Changes() {
			mu.Lock()
			defer mu.Unlock()
			moments = append(moments, moment{d.AfterKill(), op.String(), skip})
		}
		if skip {
			return disktest.ErrSkip
		}
		return nil
	})
	err := work()
	d.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	return append(slices.Clone(moments), moment{disk: d.AfterKill(), next: theEnd}), err
}

// crasher cuts a stage off in every way, and checks what is left.
type crasher struct {
	*stage
	random   *rand.Rand
	leaveOut func(disktest.Op) bool
	crashes  int
}

// moments runs the step.
func (c *crasher) moments(ctx context.Context) (moments []moment, _ error) {
	m, err := c.begin()
	if err == nil {
		moments, err = record(m.disk, c.leaveOut, func() error { return c.run(ctx, m) })
	}
	return moments, errors.Join(err, m.close())
}

// allowed returns how the lake may look after a crash at a moment.
func (c *crasher) allowed(at moment) []picture {
	if at.next == theEnd {
		return []picture{c.after}
	}
	return []picture{c.before, c.after}
}

// crashAt cuts the power at one moment, in several ways, and kills the process.
func (c *crasher) crashAt(ctx context.Context, at moment, cuts int) error {
	for i := range cuts {
		random := c.random
		if i == 0 && at.next == theEnd {
			random = nil
		}
		if err := c.recoverFrom(ctx, at.disk.AfterPowerCut(random), c.allowed(at)...); err != nil {
			return during(err, "after a power cut before %s", at.next)
		}
	}
	return during(c.recoverFrom(ctx, at.disk.AfterKill(), c.allowed(at)...), "after a kill before %s", at.next)
}

// recoverFrom opens the lake after a crash. Then the power fails again: either during that recovery, or once a
// reader has seen its result, which must then stay.
func (c *crasher) recoverFrom(ctx context.Context, d *disktest.FS, allowed ...picture) error {
	c.crashes += 2
	m := boot(d)
	var seen picture
	moments, err := record(d, c.leaveOut, func() (err error) {
		seen, err = m.expect(ctx, allowed...)
		return err
	})
	if err = errors.Join(err, m.shutDown()); err != nil {
		return err
	}
	at := moments[c.random.IntN(len(moments))]
	if end := moments[len(moments)-1]; at == end || c.random.IntN(2) == 0 {
		// A person's last traces may be in a file that the power cut takes.
		scrubbed := maps.Clone(seen)
		scrubbed[traces] = allowed[len(allowed)-1][traces]
		// Outside readers take an Iceberg table as they find it, so nothing makes it durable before they see it.
		at, allowed = end, []picture{seen, seen.withIcebergOf(allowed[0]), scrubbed}
	}
	_, err = lookAt(ctx, at.disk.AfterPowerCut(c.random), allowed...)
	return during(err, "and another in the recovery, before %s", at.next)
}

func TestACrashLeavesEachStepWholeOrAbsent(t *testing.T) {
	crashes := 0
	eachStage(t, func(t *testing.T, s *stage) {
		c := crasher{stage: s, random: seeded(t)}
		moments, err := c.moments(t.Context())
		check(t, err)
		last, cuts := len(moments)-1, 1
		if *long {
			cuts = 4
		}
		for _, i := range append(sample(c.random, last, 6), last) {
			check(t, c.crashAt(t.Context(), moments[i], cuts))
		}
		crashes += c.crashes
	})
	t.Logf("survived %d crashes", crashes)
}
