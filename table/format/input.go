package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/columnar"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/format/internal/textfile"
)

// Input is some files, read one after another. They may differ in format and in columns. Regular files can be read
// any number of times; a pipe can be read once, or again after Schema. Only Progress is safe for concurrent use.
type Input struct {
	settings settings
	files    []*source.File
	read     atomic.Int64
	size     atomic.Int64
}

// Open returns the input that has the files at the given paths. The path "-" is standard input, and a folder stands
// for the files under it, in the order of their names, but for those that start with "." or "_" and those of a lake. A
// path that does not exist is [table.ErrNotFound]. The caller must close the input.
func Open(paths []string, o Options) (*Input, error) {
	s, err := o.check()
	if err != nil {
		return nil, err
	}
	in, stdin := &Input{settings: s}, o.Stdin
	if stdin == nil {
		stdin = os.Stdin
	}
	for _, path := range paths {
		switch {
		case path != "-":
			if err := disk.RefuseURL("the input", path); err != nil {
				return nil, err
			}
			files, err := source.List(path)
			if err != nil {
				return nil, err
			}
			in.files = append(in.files, files...)
		case stdin == nil:
			return nil, fault.Invalidf("standard input (-) can be given only once")
		default:
			in.files, stdin = append(in.files, source.FromReader(cmp.Or(o.StdinName, "stdin"), stdin)), nil
		}
	}
	in.updateSize()
	return in, nil
}

// Close removes any copy that was made of a pipe. It does not wait for a read that is blocked on one.
func (in *Input) Close() (err error) {
	for _, f := range in.files {
		err = errors.Join(err, f.Close())
	}
	return err
}

// Progress returns how many of the stored bytes the current reading has taken, and how many there are. The size is
// -1 if the input has a pipe.
func (in *Input) Progress() (read, size int64) {
	read, size = in.read.Load(), in.size.Load()
	if size >= 0 {
		read = min(read, size)
	}
	return read, size
}

func (in *Input) updateSize() {
	var size int64
	for _, f := range in.files {
		size += f.Size
		if !f.Regular() {
			size = -1
			break
		}
	}
	in.size.Store(size)
}

// copyPipes copies each pipe to a temporary file, so that it can be read twice.
func (in *Input) copyPipes(ctx context.Context) error {
	defer in.updateSize()
	for _, f := range in.files {
		if err := f.CopyToTemp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Schema returns the columns of a table that can take the input with nothing lost. It reads all of any text, and
// copies a pipe to a temporary file.
func (in *Input) Schema(ctx context.Context) (*arrow.Schema, error) {
	if err := in.copyPipes(ctx); err != nil {
		return nil, err
	}
	t, err := in.describe(ctx, target.New(nil, target.Rules{ExactTypes: in.settings.ExactTypes, OpColumn: in.settings.OpColumn, Warnings: in.settings.rules.Warnings}))
	if err != nil {
		return nil, err
	} else if len(t.Columns) == 0 {
		return nil, fault.Invalidf("the input is empty, so it has no columns to take; give them with --schema")
	}
	fields := make([]arrow.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = c.Type.Field(c.Name)
	}
	return arrow.NewSchema(fields, nil), nil
}

// describe returns t with the columns and wider types that the regular files need.
func (in *Input) describe(ctx context.Context, t *target.Target) (*target.Target, error) {
	columns, p := infer.NewColumns(t), in.settings.pass(t, &in.read)
	for _, f := range in.files {
		if !f.Regular() {
			continue
		}
		if err := p.withFile(ctx, f, func(s *source.Stream, r reader) error { return r.Describe(s, columns) }); err != nil {
			return nil, err
		}
		in.settings.describePartitions(f.Name, columns)
	}
	return columns.Target()
}

// Batches yields the input's rows, in order, under the names and types of a table's columns. Of the spec, which
// [table.Table.Spec] gives, it needs the schema, and heeds the key and the ordering columns. A batch is valid until
// the next iteration, or from Retain until Release. Rows from a pipe come as soon as they are whole. An error comes
// last, after the rows that precede it, and names the file, line and column.
func (in *Input) Batches(ctx context.Context, spec table.Spec) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		t, err := targetOf(spec, in.settings.rules)
		if err == nil {
			err = in.each(ctx, in.settings, t, func(b Batch) error {
				defer b.Release()
				if !yield(b, nil) {
					return errStopped
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Batch{}, err)
		}
	}
}

// errStopped ends a read whose caller wants no more.
var errStopped = errors.New("stopped")

// each hands every batch to use, which releases it, until that fails.
func (in *Input) each(ctx context.Context, s settings, t *target.Target, use func(Batch) error) (err error) {
	if t.Evolve {
		if t, err = in.describe(ctx, t); err != nil {
			return err
		}
	}
	p := s.pass(t, &in.read)
	for i := 0; err == nil && i < len(in.files); i++ {
		err = p.withFile(ctx, in.files[i], func(s *source.Stream, r reader) error {
			t, err := in.settings.withPartitions(s.File.Name, t)
			if err != nil {
				return err
			}
			for b, err := range r.Read(s, t) {
				if err != nil {
					return err
				}
				p.check(r, b)
				batch, err := batchWithOps(b, t)
				if err != nil && batch.NumRows() == 0 {
					batch.Release()
					return err
				}
				if err := cmp.Or(use(batch), err); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return p.end()
}

// reader reads files of one format. Its errors name the file. It stops when the stream's context is done.
type reader interface {
	// Read yields batches, which are empty only if they have notes or rejects, and any error after the rows that precede it.
	Read(*source.Stream, *target.Target) iter.Seq2[target.Batch, error]
	// Describe adds the file's columns to those gathered so far.
	Describe(*source.Stream, *infer.Columns) error
}

// pass is one reading of an input's files.
type pass struct {
	*settings
	target   *target.Target
	progress *atomic.Int64 // may be nil
	readers  map[Format]reader

	warnedOfPlaceholder bool
}

func (s *settings) pass(t *target.Target, progress *atomic.Int64) *pass {
	if progress != nil {
		progress.Store(0)
	}
	return &pass{settings: s, target: t, progress: progress, readers: map[Format]reader{}}
}

// withFile opens a file, and calls use with it and the reader of its format.
func (p *pass) withFile(ctx context.Context, file *source.File, use func(*source.Stream, reader) error) error {
	options := p.source
	options.Progress = p.progress
	s, err := file.Open(ctx, options)
	if err != nil {
		return err
	}
	defer s.Close()
	f := p.Format
	if f == "" {
		if f, err = detect(s, p.target, p.Escape != "" || p.Delimiter != ""); err != nil {
			return err
		}
	}
	if !f.captures() && (p.SourceTable != "" || p.PositionColumn != "") {
		return fmt.Errorf("%s looks like %s: %w", file.Name, f, errNotCapture)
	}
	if f.captures() && p.OpColumn != "" {
		return fault.Invalidf("%s is read as %s, whose messages state their own ops; leave out --op-column, or give --format jsonl", file.Name, f)
	}
	if p.target.Reject && (f == Parquet || f == Arrow) {
		p.target.Warnings.Once("rejects", fmt.Sprintf("%s is %s, whose rows have no text for --rejects to keep, so a bad one ends the load", file.Name, f))
	}
	if p.readers[f] == nil {
		p.readers[f] = p.newReader(f)
	}
	return use(s, p.readers[f])
}

// check warns of what is doubtful in a batch that r has read.
func (p *pass) check(r reader, b target.Batch) {
	if text, ok := r.(textfile.Reader); ok && text.JSON && p.OnWarning != nil && !p.warnedOfPlaceholder {
		if err := findPlaceholder(b); err != nil {
			p.warnedOfPlaceholder = true
			p.OnWarning(err.Error())
		}
	}
}

// end tells the readers that there are no more files.
func (p *pass) end() (err error) {
	for _, r := range p.readers {
		if messages, ok := r.(*cdc.Reader); ok {
			err = cmp.Or(err, messages.End())
		}
	}
	return err
}

func (s *settings) newReader(f Format) reader {
	switch {
	case f.captures():
		r := &cdc.Reader{Options: s.cdc, Live: s.text.Live}
		r.Maker = string(f)
		return r
	case f == Parquet || f == Arrow:
		return columnar.Reader{Parquet: f == Parquet, Text: s.text.Text, Nulls: s.Nulls, Threads: s.text.Threads, Units: map[string]arrow.TimeUnit{}}
	default:
		return textfile.Reader{Options: s.text, JSON: f != CSV}
	}
}
