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

// search looks through chunks for what their values show of the conventions of their columns.
type search struct {
	*file
	plan plan // its own copy
}

// settle looks ahead for values that decide a doubt about a column of c, and adds what it finds to the plan.
func (r *reading) settle(c *chunk, doubted int, doubt *text.Doubt) error {
	p := r.plan.Load()
	s := search{r.file, plan{p.target, slices.Clone(p.ruledOut)}}
	defer r.ruleOut(s.plan.ruledOut)
	out := &s.plan.ruledOut[doubted]
	open := func() bool { return bits.OnesCount8(uint8(doubt.Among&^*out)) > 1 }
	for c := range r.window.atHand(c) {
		if s.look(c, -1); !open() {
			return nil
		}
	}
	// The usual reading is taken without a search of the rest. A value there that contradicts it is refused.
	var elsewhere text.Conventions
	for _, ruledOut := range s.plan.ruledOut {
		elsewhere |= ruledOut
	}
	if mark := r.likelyMark(elsewhere); doubt.Usual && mark == text.Point {
		*out |= text.Comma
		return nil
	} else if doubt.Usual && mark == text.Comma && p.target.Columns[doubted].Type.IsInteger() {
		*out |= text.Point
		return nil
	}
	return r.rest(func(c *chunk) bool {
		s.look(c, doubted)
		return open()
	})
}

// likelyMark returns the decimal mark that a file as a whole suggests, given the conventions that its columns have
// ruled out between them, or 0. Semicolons are the delimiter of the countries that write a decimal comma.
func (f *file) likelyMark(ruledOut text.Conventions) text.Conventions {
	if ruledOut&text.Marks == 0 && f.header.Delimiter() != ';' {
		return text.Point
	}
	if mark := text.Marks &^ ruledOut; mark != text.Marks {
		return mark
	}
	return 0
}

// rest calls visit with at least all the chunks that follow the window, until it returns false. It reads a regular
// file anew, and sets aside what it takes from a pipe. Of an endless one it takes only what comes soon.
func (r *reading) rest(visit func(*chunk) bool) error {
	if !r.stream.File.Regular() && r.Endless {
		r.glance(visit)
		return r.stream.Canceled()
	} else if !r.stream.File.Regular() {
		for c := range r.chunks.Ahead(source.Forever) {
			if !visit(c) {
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
	again, err := r.open(s, r.plan.Load().target)
	if err != nil {
		return err
	}
	defer again.chunks.Close()
	for {
		c, err := again.chunks.Next(source.Forever)
		if err != nil || !visit(c) {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		c.Free()
	}
}

// look reads one column of c, or every column of numbers or times if only is negative. It passes over bad values.
func (s *search) look(c *chunk, only int) {
	var value column.Vector
	s.walk(c, func(g *cellBlock) bool {
		for i, name := range g.Names {
			found := s.plan.target.Find(name)
			if found < 0 || only >= 0 && found != only {
				continue
			}
			t, p := s.plan.target.Columns[found].Type, s.parser(&s.plan, found)
			if t.Width() == 0 || t.Kind == schema.Bool {
				continue
			}
			for _, cell := range g.Cells(i) {
				if cell.Kind != target.Number && !isPlain(c.Text[cell.Start:cell.End], &p, t) {
					value.Reset(t)
					_ = p.Append(&value, c.Text, cell) // only what p learns matters
				}
			}
			s.plan.ruledOut[found] = p.RuledOut
		}
		return true
	})
}

// isPlain quickly tells most values that have nothing to show.
func isPlain(value []byte, p *target.CellParser, t schema.Type) bool {
	if t.Kind >= schema.Date {
		_, ok := text.PlainDate(value[:min(len(value), len("2024-03-01"))])
		return ok
	}
	_, ok := text.PlainInt(value)
	return ok || p.Mark() != 0
}
