package textfile

import (
	"errors"
	"io"
	"math/bits"
	"slices"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// conventionSearch looks through chunks for what their values show of the conventions of their columns.
type conventionSearch struct {
	*file
	assumptions assumptions // its own copy
}

// resolveAmbiguity looks ahead from c for values that show the decimal mark or the date order of a column, and adds
// what it finds to the assumptions.
func (r *loader) resolveAmbiguity(c *chunk, column int, ambiguity *text.Ambiguity) error {
	p := r.assumptions.Load()
	s := conventionSearch{r.file, assumptions{target: p.target, ruledOut: slices.Clone(p.ruledOut)}}
	defer r.ruleOut(s.assumptions.ruledOut)
	out := &s.assumptions.ruledOut[column]
	open := func() bool { return bits.OnesCount8(uint8(ambiguity.Among&^*out)) > 1 }
	for c := range r.pipeline.inFlight(c) {
		s.add(c, -1)
		if !open() {
			return nil
		}
	}
	// The usual reading is taken without a search of the rest. A value there that contradicts it is refused.
	var elsewhere text.Conventions
	for _, ruledOut := range s.assumptions.ruledOut {
		elsewhere |= ruledOut
	}
	if mark := r.likelyMark(elsewhere); ambiguity.Usual && mark == text.Point {
		*out |= text.Comma
		return nil
	} else if ambiguity.Usual && mark == text.Comma && p.target.Columns[column].Type.IsInteger() {
		*out |= text.Point
		return nil
	}
	return r.eachLaterChunk(func(c *chunk) bool {
		s.add(c, column)
		return open()
	})
}

// likelyMark returns the decimal mark that a file as a whole suggests, given the conventions that its columns have
// ruled out between them, or 0. Semicolons are the delimiter of the countries that write a decimal comma.
func (f *file) likelyMark(ruledOut text.Conventions) text.Conventions {
	if ruledOut&text.Marks == 0 && f.csv.delimiter != ';' {
		return text.Point
	}
	if mark := text.Marks &^ ruledOut; mark != text.Marks {
		return mark
	}
	return 0
}

// eachLaterChunk calls use with at least all the chunks that follow those in flight, until it returns false. It reads
// a regular file again from its start, and queues what it takes from a pipe. With Endless, it takes only what the pipe
// delivers soon.
func (r *loader) eachLaterChunk(use func(*chunk) bool) error {
	if !r.stream.File.Regular() && r.Endless {
		r.peekPipe(use)
		return r.stream.Canceled()
	} else if !r.stream.File.Regular() {
		for c := range r.chunks.lookAhead(source.Forever) {
			if !use(c) {
				break
			}
		}
		return r.stream.Canceled()
	}
	s, err := r.stream.Reopen()
	if err != nil {
		return err
	}
	defer s.Close()
	again, err := r.open(s, r.assumptions.Load().target)
	if err != nil {
		return err
	}
	defer again.chunks.Close()
	for {
		c, err := again.chunks.Next(source.Forever)
		if err != nil || !use(c) {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		c.free()
	}
}

// add reads one column of c, or every column of numbers or times if only is negative. It passes over bad values.
func (s *conventionSearch) add(c *chunk, only int) {
	var value column.Vector
	s.eachBlock(c, func(b *cellBlock) bool {
		for i, name := range b.Names {
			found := s.assumptions.target.Find(name)
			if found < 0 || only >= 0 && found != only {
				continue
			}
			t, p := s.assumptions.target.Columns[found].Type, s.parser(&s.assumptions, found)
			if !t.IsNumber() && !t.IsTime() {
				continue
			}
			for _, cell := range b.cells(i) {
				if cell.Kind != target.Number && !isPlain(c.Text[cell.Start:cell.End], &p, t) {
					value.Reset(t)
					_ = p.Append(&value, c.Text, cell) // only what p learns matters
				}
			}
			s.assumptions.ruledOut[found] = p.RuledOut
		}
		return true
	})
}

// isPlain quickly recognises most values that rule out no convention.
func isPlain(value []byte, p *target.CellParser, t schema.Type) bool {
	if t.IsTime() {
		_, ok := text.PlainDate(value[:min(len(value), len("2024-03-01"))])
		return ok
	}
	_, ok := text.PlainInt(value)
	return ok || p.Mark() != 0
}
