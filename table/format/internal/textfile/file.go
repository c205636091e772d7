package textfile

import (
	"sync"

	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/source"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// Options says how to read text.
type Options struct {
	Text      text.Options
	Nulls     []string
	Delimiter byte // 0 to find it
	Threads   int
	Endless   bool // a pipe may never end, and its rows must not wait for that
}

// Reader reads files of one syntax.
type Reader struct {
	Options
	JSON bool // or else CSV
}

// file is an open file of text.
type file struct {
	Reader
	stream *source.Stream
	syntax syntax
	header csvSyntax // zero for JSON
	chunks *chunkReader
}

// open returns io.EOF for CSV that has not even a header.
func (r Reader) open(s *source.Stream, t *target.Target) (*file, error) {
	if r.JSON {
		syntax, chunks, err := openJSON(s)
		syntax.SkipEmpty = t.Keyed
		return &file{Reader: r, stream: s, syntax: syntax, chunks: chunks}, err
	}
	syntax, chunks, err := openCSV(s, r.Delimiter, t)
	if err != nil {
		return nil, err
	}
	return &file{Reader: r, stream: s, syntax: syntax, header: *syntax, chunks: chunks}, nil
}

var grids = sync.Pool{New: func() any { return new(cellBlock) }}

func getGrid(c *chunk) *cellBlock {
	g := grids.Get().(*cellBlock)
	g.Reset(c)
	return g
}

// walk calls visit with each grid of c, until it returns false or a record is at fault.
func (f *file) walk(c *chunk, visit func(*cellBlock) bool) (fault *badInput) {
	g := getGrid(c)
	defer grids.Put(g)
	for at := 0; ; {
		if at, fault = f.syntax.Fill(g, at); !visit(g) || fault != nil || at == len(c.Text) {
			return fault
		}
	}
}

// locate returns a fault in c as an error that names its place and, where an option helps, that.
func (f *file) locate(c *chunk, fault *badInput) error {
	return target.AtLine(f.stream.File.Name, c.LineAt(fault.At), fault.Column, target.WithOptionAdvice(fault.Err))
}
