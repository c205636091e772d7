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

// loader converts the chunks of one file for a table.
type loader struct {
	*file
	pipeline    pipeline[conversion]
	assumptions atomic.Pointer[assumptions] // the latest; replaced only by the goroutine that accepts results
	yield       func(target.Batch, error) bool
	// Describe has seen all of a regular file. A pipe's columns are inferred at its start, and whenever a row does not fit.
	evolves bool
}

func (r Reader) read(s *source.Stream, t *target.Target, yield func(target.Batch, error) bool) error {
	f, err := r.open(s, t)
	if err != nil {
		return err
	}
	defer f.chunks.Close()
	if err := f.csv.Check(t); !r.JSON && err != nil {
		return target.AtLine(s.File.Name, f.csv.Line, "", err)
	}
	l := &loader{file: f, yield: yield, evolves: t.Evolve && !s.File.Regular()}
	l.assumptions.Store(&assumptions{target: t, ruledOut: slices.Repeat([]text.Conventions{r.Text.RuledOut}, len(t.Columns))})
	l.pipeline = pipeline[conversion]{chunks: f.chunks, threads: r.Threads, work: func(c *chunk) conversion {
		return f.convert(c, 0, l.assumptions.Load(), l.evolves)
	}}
	return l.pipeline.each(l.accept)
}

// accept yields the rows of a chunk, given a worker's conversion of it. It converts again where that is out of date, or
// stopped at a value that looking ahead or a new column lets it read.
func (r *loader) accept(c *chunk, out conversion) error {
	mayEvolve := r.evolves
	if mayEvolve && c.First {
		if err := r.evolve(c); err != nil {
			return err
		}
	}
	for from := 0; ; out = r.convert(c, from, r.assumptions.Load(), mayEvolve) {
		if !r.learn(out) {
			if out.batch.Record != nil {
				out.batch.Record.Release()
			}
			continue
		}
		r.warn(c, out)
		if out.batch.Record != nil && !r.yield(out.batch, nil) {
			return errStopped
		}
		from = out.next
		if out.bad == nil && from == len(c.Text) {
			return nil
		} else if out.bad == nil {
			continue
		}
		var err error
		before := r.assumptions.Load()
		ambiguity, _ := errors.AsType[*text.Ambiguity](out.bad.Err)
		column := before.target.Find(out.bad.Column)
		open := ambiguity != nil && ambiguity.Open && !slices.Contains(before.unsettled, column)
		if open {
			err = r.resolveAmbiguity(c, column, ambiguity)
		} else if mayEvolve && (!r.rejects || r.needsEvolving(c)) {
			err = r.evolve(c)
		}
		switch {
		case err != nil:
			return err
		case r.assumptions.Load() != before || ambiguity != nil && before != out.assumptions:
		case r.rejects && open:
			r.assumptions.Store(&assumptions{before.target, before.ruledOut, append(slices.Clip(before.unsettled), column)})
		case r.rejects && mayEvolve:
			mayEvolve = false
		default:
			return r.locate(c, out.bad)
		}
	}
}

// warn gives the warnings that a conversion of c calls for.
func (r *loader) warn(c *chunk, out conversion) {
	warnings := out.assumptions.target.Warnings
	warnings.LeftOut(r.stream.File.Name, out.leftOut...)
	for _, cell := range out.doubtful {
		warnings.Once(cell.Err.Error(), r.locate(c, cell).Error())
	}
}

// learn adds what some rows have shown to the assumptions. It reports false if they must be converted again.
func (r *loader) learn(out conversion) bool {
	p := r.assumptions.Load()
	hasBad := out.bad != nil || out.batch.Records != nil && len(out.batch.Records.Rejects) > 0
	if p != out.assumptions && (p.target != out.assumptions.target || hasBad) {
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

// ruleOut replaces the assumptions with ones that rule out these conventions, if they differ.
func (r *loader) ruleOut(ruledOut []text.Conventions) {
	if p := r.assumptions.Load(); !slices.Equal(ruledOut, p.ruledOut) {
		r.assumptions.Store(&assumptions{p.target, ruledOut, p.unsettled})
	}
}
