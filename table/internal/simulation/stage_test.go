package simulation

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/disk/disktest"
)

// stage is a step of the script, with what a run without faults found around it.
type stage struct {
	step
	start         *disktest.FS // as the step before left it, never used itself
	before, after picture
}

// begin returns a machine on which the stage's step is next.
func (s *stage) begin() (*machine, error) {
	m := boot(s.start.AfterKill())
	if s.step.before != nil {
		return m, s.step.before(m)
	}
	return m, m.open()
}

// lookAt checks a disk of which nobody else makes use.
func lookAt(ctx context.Context, d *disktest.FS, allowed ...picture) (picture, error) {
	m := boot(d)
	p, err := m.expect(ctx, allowed...)
	return p, errors.Join(err, m.close())
}

// play runs the stage's step without faults, and returns the disk that it leaves.
func (s *stage) play(ctx context.Context) (end *disktest.FS, err error) {
	m, err := s.begin()
	defer func() { err = errors.Join(err, m.shutDown()) }()
	if err != nil {
		return nil, err
	}
	unchanged := boot(m.disk.AfterPowerCut(nil))
	s.before, err = unchanged.look(ctx)
	if err = errors.Join(err, unchanged.close()); err == nil {
		err = s.run(ctx, m)
	}
	end = m.disk.AfterKill()
	if err == nil {
		s.after, err = m.look(ctx)
	}
	return end, err
}

var staged = sync.OnceValues(func() (stages []*stage, err error) {
	d := disktest.New()
	for _, step := range script {
		s := &stage{step: step, start: d}
		if d, err = s.play(context.Background()); err != nil {
			return nil, during(err, "%s, with no fault", step.name)
		}
		stages = append(stages, s)
	}
	return stages, nil
})

// eachStage runs a subtest for each stage.
func eachStage(t *testing.T, test func(*testing.T, *stage)) {
	stages, err := staged()
	check(t, err)
	for _, s := range stages {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

func stageNamed(t *testing.T, name string) *stage {
	stages, err := staged()
	check(t, err)
	for _, s := range stages {
		if s.name == name {
			return s
		}
	}
	panic("the script has no step " + name)
}
