package format

import (
	"iter"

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

// reader returns nil for a format that cannot be read.
func (s *settings) reader(f Format) reader {
	switch f {
	case CSV:
		return textfile.Reader{Options: s.text}
	case JSONL, JSON:
		return textfile.Reader{Options: s.text, JSON: true}
	default:
		return nil
	}
}
