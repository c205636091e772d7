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
	total := profiler{file: f, known: columns.Known}
	w := pipeline[*profiler]{chunks: f.chunks, threads: r.Threads, work: func(c *chunk) *profiler {
		part := &profiler{file: f, known: columns.Known}
		part.add(c)
		return part
	}}
	err = w.each(func(_ *chunk, part *profiler) error { return total.merge(part) })
	// With Evolve, bad input is left for Read to report, after it has yielded the rows that precede it.
	if err != nil && (!columns.Known.Evolve || !errors.Is(err, fault.ErrInvalid)) {
		return err
	}
	return total.addTo(columns)
}

// A pipe is read ahead until it has been quiet for lookaheadQuiet, or for lookaheadLimit in all.
const (
	lookaheadQuiet = 200 * time.Millisecond
	lookaheadLimit = time.Second
)

// peekPipe calls use with the chunks that a pipe delivers within those times, until it returns false.
func (f *file) peekPipe(use func(*chunk) bool) {
	start := time.Now()
	for c := range f.chunks.lookAhead(lookaheadQuiet) {
		if !use(c) || time.Since(start) > lookaheadLimit {
			return
		}
	}
}

// evolve adds to the assumptions the columns and wider types that c, and what follows it without a pause, need.
func (r *loader) evolve(c *chunk) error {
	p := r.assumptions.Load()
	s := profiler{file: r.file, known: p.target}
	for c := range r.pipeline.inFlight(c) {
		s.add(c)
	}
	r.peekPipe(func(c *chunk) bool {
		s.add(c)
		return s.err == nil
	})
	columns := infer.NewColumns(p.target)
	if err := s.addTo(columns); err != nil {
		return err
	}
	t, err := columns.Target()
	if err == nil && t != p.target {
		added := slices.Repeat([]text.Conventions{r.Text.RuledOut}, len(t.Columns)-len(p.ruledOut))
		r.assumptions.Store(&assumptions{t, slices.Concat(p.ruledOut, added), p.unsettled})
	}
	return err
}

// needsEvolving reports whether c alone calls for another column or type. If not, its bad records are not worth the wait
// of looking ahead.
func (r *loader) needsEvolving(c *chunk) bool {
	known := r.assumptions.Load().target
	s, columns := profiler{file: r.file, known: known}, infer.NewColumns(known)
	s.add(c)
	if s.addTo(columns) != nil {
		return true // what follows may settle it
	}
	t, err := columns.Target()
	return err == nil && t != known
}

// profiler profiles the columns that a table lacks, and those that it could widen.
type profiler struct {
	*file
	known    *target.Target
	profiles []*infer.Profile
	byName   map[string]*infer.Profile // nil for a column that needs none
	err      error
}

func (s *profiler) profile(name string) *infer.Profile {
	p, ok := s.byName[name]
	if ok {
		return p
	}
	i, t := s.known.Find(name), s.known.TypeOf(name)
	if i >= target.Unknown && t.Kind == 0 || t.IsNumber() && t.Kind != schema.Float64 || t.IsNested() {
		p = infer.NewProfile(name, s.known, s.Text, s.Nulls)
		s.profiles = append(s.profiles, p)
	}
	if s.byName == nil {
		s.byName = map[string]*infer.Profile{}
	}
	s.byName[name] = p
	return p
}

// add profiles a chunk, unless an earlier one had bad input.
func (s *profiler) add(c *chunk) {
	if s.err != nil {
		return
	}
	bad := s.eachBlock(c, func(b *cellBlock) bool {
		for i, name := range b.Names {
			if s.rejects && s.JSON && !s.isField(name, b.cells(i)) {
				continue
			}
			if p := s.profile(name); p != nil {
				p.Add(c.Text, b.cells(i), c.lineAt)
			}
		}
		return true
	})
	if bad != nil {
		s.err = s.locate(c, bad)
	}
}

// isField reports whether a name can be a column, and some record that parses has it.
func (s *profiler) isField(name string, cells []target.Cell) bool {
	if _, known := s.byName[name]; known {
		return true
	}
	return slices.ContainsFunc(cells, func(c target.Cell) bool { return c.Kind != target.Missing }) && target.CanAdd(name)
}

// merge adds the profiles of the next chunk.
func (s *profiler) merge(part *profiler) error {
	for _, p := range part.profiles {
		s.profile(p.Name).Merge(p)
	}
	if len(s.profiles) > 2*limit.Columns {
		return fault.Invalidf("%s has more than %d columns", s.stream.File.Name, limit.Columns)
	}
	return part.err
}

// addTo adds the profiles to columns. It refuses numbers whose type depends on a decimal mark that the file leaves open.
func (s *profiler) addTo(columns *infer.Columns) error {
	profiles := slices.DeleteFunc(s.profiles, func(p *infer.Profile) bool { return s.csv.unnamed[p.Name] && p.Empty() })
	var elsewhere text.Conventions
	for _, p := range profiles {
		elsewhere |= p.RuledOut()
	}
	for _, p := range profiles {
		value, line := p.Ambiguous()
		if value == nil {
			continue
		}
		parser := text.Parser{Options: text.Options{NoDefaults: s.likelyMark(elsewhere) != text.Point}}
		if _, err := parser.Number(value, schema.Of(schema.Float64)); err != nil {
			return target.AtLine(s.stream.File.Name, line, p.Name, target.WithOptionAdvice(err))
		}
	}
	columns.Add(profiles)
	return nil
}
