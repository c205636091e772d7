package format

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/columnar"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
	"github.com/tarnlake/tarn/table/format/internal/textfile"
)

// reader reads files of one format. Its errors name the file. It stops when the stream's context is done.
type reader interface {
	// Read yields batches that are not empty, and any error after the rows that precede it.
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
}

func (s *settings) pass(t *target.Target, progress *atomic.Int64) *pass {
	if progress != nil {
		progress.Store(0)
	}
	return &pass{settings: s, target: t, progress: progress, readers: map[Format]reader{}}
}

// visit opens a file, and calls use with it and the reader of its format.
func (p *pass) visit(ctx context.Context, file *source.File, use func(*source.Stream, reader) error) error {
	options := p.source
	options.Progress = p.progress
	s, err := file.Open(ctx, options)
	if err != nil {
		return err
	}
	defer s.Close()
	f := p.Format
	if f == "" {
		if f, err = detect(s, p.target); err != nil {
			return err
		}
	}
	if !f.captures() && (p.SourceTable != "" || p.PositionColumn != "") {
		return fmt.Errorf("%s looks like %s: %w", file.Name, f, errNotCapture)
	}
	if p.readers[f] == nil {
		p.readers[f] = p.newReader(f)
	}
	return use(s, p.readers[f])
}

func (s *settings) newReader(f Format) reader {
	switch {
	case f.captures():
		return &cdc.Reader{Options: s.capture(f)}
	case f == Parquet || f == Arrow:
		return columnar.Reader{Parquet: f == Parquet, Text: s.text.Text, Nulls: s.Nulls, Threads: s.text.Threads}
	default:
		return textfile.Reader{Options: s.text, JSON: f != CSV}
	}
}
