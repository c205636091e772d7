package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/columnar"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// readAhead is how many batches may wait for the table, so that reading goes on beside writing.
const readAhead = 2

// Load writes the whole input to a table through a [table.Loader]; o.OnCommit reports each commit. Evolve or ExactTypes in
// either set of options holds for both. A bad row's error names its file, line and column.
//
// With o.Rejects, a bad record of text or change capture goes to that table instead, and the load goes on. Without it,
// a load that reads a pipe and commits every so often commits the rows before the bad one.
//
// When ctx is done the load ends as [table.Loader.Stop] ends it, and Load returns the context's cause: a load that
// commits every so often commits the rows that are waiting, and any other commits nothing.
func (in *Input) Load(ctx context.Context, t *table.Table, o table.LoaderOptions) error {
	return (*handle.Table)(t).Stage().Spoil(in.load(ctx, t, o))
}

func (in *Input) load(ctx context.Context, t *table.Table, o table.LoaderOptions) error {
	spec, err := t.Spec(ctx)
	if err != nil {
		return err
	}
	o.Evolve = o.Evolve || in.settings.Evolve
	rules := in.settings.rules
	rules.Evolve, rules.ExactTypes = o.Evolve, o.ExactTypes || rules.ExactTypes
	rules.Reject = o.Rejects != ""
	into, err := targetOf(spec, rules)
	if err != nil {
		return err
	}
	if o.SizeHint == 0 {
		o.SizeHint = in.estimateRows(ctx, into)
	}
	loader, err := t.NewLoader(ctx, o)
	if err != nil {
		return err
	}
	defer loader.Close()
	s, writing, commitsOften := in.settings, ctx, o.EveryRows > 0 || o.Every > 0
	s.text.Endless, s.text.Live = o.Every > 0, commitsOften
	if commitsOften {
		writing = context.WithoutCancel(ctx)
	} else if o.Evolve { // nothing is committed before the end, so the types can be inferred from all of a pipe
		if err := in.copyPipes(ctx); err != nil {
			return err
		}
	}
	s.cdc.Digested = o.Stream != nil
	if o.Overwrite && o.Where == "" {
		s.cdc.Table = &cdc.Table{Empty: true}
	} else if s.cdc.Table, err = capturedBy(ctx, t, s.PositionColumn); err != nil {
		return err
	}
	endless := commitsOften && in.size.Load() < 0 // what has been taken from a pipe cannot be read again
	read := func(ctx context.Context, use func(portion)) error {
		if rules.Reject || endless {
			return in.eachSifted(ctx, s, into, newSifter(loader), use)
		}
		return in.each(ctx, s, into, func(b Batch) error {
			use(allOf(b))
			return nil
		})
	}
	err = readWhileWriting(ctx, writing, read, loader)
	switch {
	case err == nil:
		return loader.Finish(writing)
	case endless && errors.Is(err, table.ErrInvalid) && loader.Err() == nil:
		return cmp.Or(loader.Stop(writing), err)
	case ctx.Err() == nil || !errors.Is(err, ctx.Err()) && !errors.Is(err, context.Cause(ctx)):
		return err
	case commitsOften:
		if err := loader.Stop(writing); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// eachSifted is each for a load that must know of a bad record before it writes the rows around it.
func (in *Input) eachSifted(ctx context.Context, s settings, t *target.Target, sifter *sifter, use func(portion)) error {
	err := in.each(ctx, s, t, func(b Batch) error { return sifter.sift(b, use) })
	if err != nil {
		use = func(p portion) { p.Release() }
	}
	sifter.flush(use)
	return err
}

// readWhileWriting runs read in a goroutine, and writes its batches to loader. It returns once the goroutine has ended.
func readWhileWriting(reading, writing context.Context, read func(context.Context, func(portion)) error, loader *table.Loader) error {
	reading, cancel := context.WithCancel(reading)
	batches := make(chan portion, readAhead)
	var readErr error
	go func() {
		defer close(batches)
		readErr = read(reading, func(p portion) { batches <- p })
	}()
	defer func() {
		cancel()
		for b := range batches {
			b.Release()
		}
	}()
	for {
		select {
		case <-loader.Failed():
			return loader.Err()
		case b, ok := <-batches:
			if !ok {
				return readErr
			}
			err := b.writeTo(writing, loader)
			b.Release()
			if err != nil {
				return err
			}
		}
	}
}

// estimateRows estimates from the first few files how many rows the input has. It returns 0 if it cannot tell.
func (in *Input) estimateRows(ctx context.Context, t *target.Target) int64 {
	const maxFiles, smallest = 8, 1 << 20
	size := in.size.Load()
	if size < smallest {
		return 0
	}
	var rows, sampled float64
	p := in.settings.pass(t, nil)
	for _, f := range in.files[:min(len(in.files), maxFiles)] {
		_ = p.withFile(ctx, f, func(s *source.Stream, r reader) error { // the load meets any error again
			if n := rowsOf(s, r); n > 0 {
				rows, sampled = rows+n, sampled+float64(f.Size)
			}
			return nil
		})
	}
	return int64(min(rows*float64(size)/max(sampled, 1), 1<<40))
}

// rowsOf returns how many rows an uncompressed regular file states or seems to have, or 0.
func rowsOf(s *source.Stream, r reader) float64 {
	if !s.Plain() {
		return 0
	}
	if typed, ok := r.(columnar.Reader); ok {
		return float64(typed.Rows(s))
	}
	head, _ := s.Peek(256<<10, source.Forever, func([]byte) bool { return false })
	return float64(bytes.Count(head, []byte("\n"))) * float64(s.File.Size) / float64(max(len(head), 1))
}
