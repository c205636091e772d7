package textfile

import (
	"errors"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// errStopped ends a read whose caller wants no more.
var errStopped = errors.New("stopped")

// Read yields the rows of s, and any error after the rows that precede it.
func (r Reader) Read(s *source.Stream, t *target.Target) iter.Seq2[target.Batch, error] {
	return func(yield func(target.Batch, error) bool) {
		if err := r.read(s, t, yield); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errStopped) {
			yield(target.Batch{}, err)
		}
	}
}

// reading is a file that is being read for a table.
type reading struct {
	*file
	window window[converted]
	plan   atomic.Pointer[plan] // the latest; replaced only by the goroutine that accepts results
	yield  func(target.Batch, error) bool
}

func (r Reader) read(s *source.Stream, t *target.Target, yield func(target.Batch, error) bool) error {
	f, err := r.open(s, t)
	if err != nil {
		return err
	}
	defer f.chunks.Close()
	if err := f.header.Check(t); !r.JSON && err != nil {
		return target.AtLine(s.File.Name, f.header.Line, "", err)
	}
	g := &reading{file: f, yield: yield}
	g.plan.Store(&plan{t, slices.Repeat([]text.Conventions{r.Text.RuledOut}, len(t.Columns))})
	g.window = window[converted]{chunks: f.chunks, threads: r.Threads, work: func(c *chunk) converted {
		return f.convert(c, 0, g.plan.Load())
	}}
	return g.window.each(g.accept)
}

// accept yields the rows of a chunk, of which out is a first attempt.
func (r *reading) accept(c *chunk, out converted) error {
	// A regular file was surveyed before it was read. A pipe is when it starts, and whenever it does not fit.
	evolves := r.plan.Load().target.Evolve && !r.stream.File.Regular()
	if evolves && c.First {
		if err := r.evolve(c); err != nil {
			return err
		}
	}
	for from := 0; ; out = r.convert(c, from, r.plan.Load()) {
		if !r.learn(out) {
			if out.batch.Record != nil {
				out.batch.Record.Release()
			}
			continue
		}
		if out.batch.Record != nil && !r.yield(out.batch, nil) {
			return errStopped
		}
		if from = out.next; out.fault == nil && from == len(c.Text) {
			return nil
		} else if out.fault == nil {
			continue
		}
		var doubt *text.Doubt
		var err error
		before := r.plan.Load()
		if errors.As(out.fault.Err, &doubt) && doubt.Open {
			err = r.settle(c, before.target.Find(out.fault.Column), doubt)
		} else if evolves {
			err = r.evolve(c)
		}
		if err != nil {
			return err
		} else if r.plan.Load() == before && (doubt == nil || before == out.plan) {
			return r.locate(c, out.fault)
		}
	}
}

// learn adds what some rows have shown to the plan. It reports false if they must be converted again under it.
func (r *reading) learn(out converted) bool {
	p := r.plan.Load()
	if p != out.plan && (p.target != out.plan.target || out.fault != nil) {
		return false
	}
	for i := range out.ruledOut {
		if out.ruledOut[i] |= p.ruledOut[i]; out.ruledOut[i].Contradictory() {
			return false
		}
	}
	r.ruleOut(out.ruledOut)
	return true
}

// ruleOut replaces the plan, if this is news.
func (r *reading) ruleOut(ruledOut []text.Conventions) {
	if p := r.plan.Load(); !slices.Equal(ruledOut, p.ruledOut) {
		r.plan.Store(&plan{p.target, ruledOut})
	}
}
