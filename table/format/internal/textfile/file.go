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
	Delimiter byte   // 0 to find it
	Escapes   bool   // CSV has backslash escapes
	Quote     string // with Escapes: QuoteDouble, QuoteNone, or empty to guess
	Threads   int
	Endless   bool // a pipe may never end, so looking ahead in it is limited in time
	Live      bool // the rows of a pipe are committed as they come

	OnePerLine bool // a line of JSON with two objects is bad. It needs target.Rules.Reject
}

// Recovery says how to go on after a bad record.
type Recovery struct {
	Reject     bool // see target.Rules
	Live       bool // see Options
	OnePerLine bool // see Options
}

func (r Recovery) live(s *source.Stream) bool { return r.Live && !s.File.Regular() }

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
	csv    csvSyntax // zero for JSON
	chunks *chunkReader
	doubts []doubt

	rejects bool // bad records are set aside
}

// open returns io.EOF for CSV that has not even a header.
func (r Reader) open(s *source.Stream, t *target.Target) (*file, error) {
	recovery := Recovery{Reject: t.Reject, Live: r.Live, OnePerLine: r.OnePerLine}
	if r.JSON {
		syntax, chunks, err := openJSON(s, recovery)
		syntax.SkipEmpty = t.Keyed
		return &file{Reader: r, stream: s, syntax: syntax, chunks: chunks, rejects: t.Reject}, err
	}
	if r.Escapes {
		syntax, chunks, err := openEscaped(s, r.Options, t)
		if err != nil {
			return nil, err
		}
		return &file{Reader: r, stream: s, syntax: syntax, csv: syntax.csvSyntax, chunks: chunks, doubts: syntax.doubts(r.Nulls), rejects: t.Reject}, nil
	}
	syntax, chunks, err := openCSV(s, r.Delimiter, t, recovery)
	if err != nil {
		return nil, err
	}
	return &file{Reader: r, stream: s, syntax: syntax, csv: *syntax, chunks: chunks, doubts: csvDoubts(r.Nulls), rejects: t.Reject}, nil
}

var cellBlocks = sync.Pool{New: func() any { return new(cellBlock) }}

// getCellBlock returns a block for c that has no columns yet.
func getCellBlock(c *chunk) *cellBlock {
	b := cellBlocks.Get().(*cellBlock)
	*b = cellBlock{Chunk: c, Names: b.Names[:0], Columns: b.Columns[:0], Records: b.Records[:0], Room: blockRows}
	return b
}

// eachBlock calls use with each block of c, until it returns false or a record is at fault and cannot be set aside.
func (f *file) eachBlock(c *chunk, use func(*cellBlock) bool) (bad *badInput) {
	b := getCellBlock(c)
	defer cellBlocks.Put(b)
	for at := 0; ; {
		if at, bad = f.fill(b, at); !use(b) {
			return bad
		}
		if bad != nil {
			e, ok := f.passOver(b, at)
			if !ok {
				return bad
			}
			at = e.next
		}
		if at == len(c.Text) {
			return nil
		}
	}
}

// locate returns an error that names the line and column of bad input in c, and any flag that helps.
func (f *file) locate(c *chunk, bad *badInput) error {
	return target.Origin{File: f.stream.File.Name, Unit: "line", First: c.lineAt(bad.At)}.Refuse(0, bad.Column, target.WithOptionAdvice(bad.Err))
}

// blockRows is the most records in a block. Their text and cells stay in cache from one column to the next.
const blockRows = 250

// cellBlock holds the cells of some records of a chunk, by column. CSV and JSON both fill it, so that conversion and
// inference each need only one tight loop over a column.
type cellBlock struct {
	Chunk   *chunk
	Names   []string // of the columns, as written. While one chunk is read, they are only added to
	Columns []*[blockRows]target.Cell
	Records []recordPlace
	Room    int         // the most records that the next fill may give it
	fields  *fieldCache // for JSON
}

// recordPlace is where a record lies in its chunk.
type recordPlace struct {
	Start  int32
	Resume int32 // the position from which fill gives this record first
}

// Add adds a column of Missing cells.
func (b *cellBlock) Add(name string) {
	n := len(b.Columns)
	b.Names = append(b.Names, name)
	if n < cap(b.Columns) && b.Columns[:n+1][n] != nil {
		b.Columns = b.Columns[:n+1]
		clear(b.Columns[n][:])
	} else {
		b.Columns = append(b.Columns, new([blockRows]target.Cell))
	}
}

// cells returns a column's cells.
func (b *cellBlock) cells(column int) []target.Cell { return b.Columns[column][:len(b.Records)] }

// badInput is what is wrong at some place in a chunk.
type badInput struct {
	At     int
	Column string // empty if no one column is at fault
	Err    error
}

// syntax is the part of reading that differs between CSV and JSON.
type syntax interface {
	// fill replaces b's records with those that follow position at of its chunk, which is 0, a recordPlace.Resume, or what
	// fill returned. It returns the position after them, which is the length of the text if no more follow. It stops
	// before a bad record.
	fill(b *cellBlock, at int) (next int, bad *badInput)
	// extent returns where the first record from such a position lies. It reports false if that is so bad that it hides
	// where the next one starts.
	extent(c *chunk, at int) (e extent, ok bool)
}
