package textfile

import (
	"sync"

	"github.com/tarnlake/tarn/internal/text"
	"github.com/tarnlake/tarn/table/format/internal/chunk"
	"github.com/tarnlake/tarn/table/format/internal/csvfile"
	"github.com/tarnlake/tarn/table/format/internal/grid"
	"github.com/tarnlake/tarn/table/format/internal/jsonfile"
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
	syntax grid.Syntax
	header csvfile.Syntax // zero for JSON
	chunks *chunk.Reader
}

// open returns io.EOF for CSV that has not even a header.
func (r Reader) open(s *source.Stream, t *target.Target) (*file, error) {
	if r.JSON {
		syntax, chunks, err := jsonfile.Open(s)
		syntax.SkipEmpty = t.Keyed
		return &file{Reader: r, stream: s, syntax: syntax, chunks: chunks}, err
	}
	syntax, chunks, err := csvfile.Open(s, r.Delimiter, t)
	if err != nil {
		return nil, err
	}
	return &file{Reader: r, stream: s, syntax: syntax, header: *syntax, chunks: chunks}, nil
}

var grids = sync.Pool{New: func() any { return new(grid.Grid) }}

func getGrid(c *chunk.Chunk) *grid.Grid {
	g := grids.Get().(*grid.Grid)
	g.Reset(c)
	return g
}

// walk calls visit with each grid of c, until it returns false or a record is at fault.
func (f *file) walk(c *chunk.Chunk, visit func(*grid.Grid) bool) (fault *grid.Fault) {
	g := getGrid(c)
	defer grids.Put(g)
	for at := 0; ; {
		if at, fault = f.syntax.Fill(g, at); !visit(g) || fault != nil || at == len(c.Text) {
			return fault
		}
	}
}

// locate returns a fault in c as an error that names its place and, where an option helps, that.
func (f *file) locate(c *chunk.Chunk, fault *grid.Fault) error {
	return target.AtLine(f.stream.File.Name, c.LineAt(fault.At), fault.Column, grid.Advise(fault.Err))
}
