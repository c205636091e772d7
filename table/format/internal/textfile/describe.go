package textfile

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Describe reads all of s, and adds what it shows of its columns to columns.
func (r Reader) Describe(s *source.Stream, columns *infer.Columns) error {
	f, err := r.open(s, columns.Known)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.chunks.Close()
	total := survey{file: f, known: columns.Known}
	w := window[*survey]{chunks: f.chunks, threads: r.Threads, work: func(c *chunk) *survey {
		part := &survey{file: f, known: columns.Known}
		part.look(c)
		return part
	}}
	err = w.each(func(_ *chunk, part *survey) error { return total.merge(part) })
	// A table takes the rows before a bad one, and the read that follows reports it in its turn.
	if err != nil && (!columns.Known.Evolve || !errors.Is(err, fault.ErrInvalid)) {
		return err
	}
	return total.addTo(columns)
}

// A pipe is read ahead until it has been quiet for lull, or for longest in all.
const (
	lull    = 200 * time.Millisecond
	longest = time.Second
)

// glance calls visit with the chunks that a pipe gives soon, until it returns false.
func (f *file) glance(visit func(*chunk) bool) {
	start := time.Now()
	for c := range f.chunks.Ahead(lull) {
		if !visit(c) || time.Since(start) > longest {
			return
		}
	}
}

// evolve adds to the plan the columns and wider types that c, and what follows it without a pause, need.
func (r *reading) evolve(c *chunk) error {
	p := r.plan.Load()
	s := survey{file: r.file, known: p.target}
	for c := range r.window.atHand(c) {
		s.look(c)
	}
	r.glance(func(c *chunk) bool {
		s.look(c)
		return s.err == nil
	})
	columns := infer.NewColumns(p.target)
	if err := s.addTo(columns); err != nil {
		return err
	}
	t, err := columns.Target()
	if err == nil && t != p.target {
		added := slices.Repeat([]text.Conventions{r.Text.RuledOut}, len(t.Columns)-len(p.ruledOut))
		r.plan.Store(&plan{t, slices.Concat(p.ruledOut, added)})
	}
	return err
}

// survey profiles the columns that a table lacks, and those that it could widen.
type survey struct {
	*file
	known    *target.Target
	profiles []*infer.Profile
	byName   map[string]*infer.Profile // nil for a column that needs none
	err      error
}

func (s *survey) profile(name string) *infer.Profile {
	p, ok := s.byName[name]
	if ok {
		return p
	}
	var t schema.Type
	i := s.known.Find(name)
	if i >= 0 {
		t = s.known.Columns[i].Type
	}
	if i == target.Unknown || t.Kind == schema.Int32 || t.Kind == schema.Float32 || t.Kind == schema.Decimal {
		p = infer.NewProfile(name, t, s.Text, s.Nulls)
		s.profiles = append(s.profiles, p)
	}
	if s.byName == nil {
		s.byName = map[string]*infer.Profile{}
	}
	s.byName[name] = p
	return p
}

// look takes in a chunk, unless an earlier one was at fault.
func (s *survey) look(c *chunk) {
	if s.err != nil {
		return
	}
	fault := s.walk(c, func(g *cellBlock) bool {
		for i, name := range g.Names {
			if p := s.profile(name); p != nil {
				p.Add(c.Text, g.Cells(i), c.LineAt)
			}
		}
		return true
	})
	if fault != nil {
		s.err = s.locate(c, fault)
	}
}

// merge takes in the survey of the next chunk.
func (s *survey) merge(part *survey) error {
	for _, p := range part.profiles {
		s.profile(p.Name).Merge(p)
	}
	if len(s.profiles) > 2*limit.Columns {
		return fault.Invalidf("%s has more than %d columns", s.stream.File.Name, limit.Columns)
	}
	return part.err
}

// addTo refuses numbers whose type depends on a decimal mark that the file leaves open.
func (s *survey) addTo(columns *infer.Columns) error {
	profiles := slices.DeleteFunc(s.profiles, func(p *infer.Profile) bool { return s.header.Spare[p.Name] && p.Empty() })
	var elsewhere text.Conventions
	for _, p := range profiles {
		elsewhere |= p.RuledOut()
	}
	for _, p := range profiles {
		value, line := p.Doubtful()
		if value == nil {
			continue
		}
		parser := text.Parser{Options: text.Options{Wary: s.likelyMark(elsewhere) != text.Point}}
		if _, err := parser.Number(value, schema.Of(schema.Float64)); err != nil {
			return target.AtLine(s.stream.File.Name, line, p.Name, target.WithOptionAdvice(err))
		}
	}
	columns.Add(profiles)
	return nil
}
