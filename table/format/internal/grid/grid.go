package grid

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/table/format/internal/chunk"
)

// Kind says how a cell was written.
type Kind uint8

// The kinds of cell. The text of those from Bare to Number can be used as it stands.
const (
	Missing Kind = iota // a field that a JSON object does not have
	Null
	Bare    // CSV with no quotes; not empty
	Quoted  // CSV, within its quotes
	String  // JSON, within its quotes
	Bool    // JSON
	Number  // JSON, or NaN or Infinity
	Doubled // Quoted, with doubled quotes
	Escaped // String, with backslashes
	Nested  // a JSON object or array
)

// Cell is a part of a chunk's text.
type Cell struct {
	Start, End int32
	Kind       Kind
}

// Literal reports whether the cell is a value that its text spells with no escapes.
func (c Cell) Literal() bool { return c.Kind-Bare <= Number-Bare }

// Text returns a cell's content, which may lie in scratch.
func (c Cell) Text(text []byte, scratch *[]byte) (_ []byte, err error) {
	switch text = text[c.Start:c.End]; c.Kind {
	case Escaped:
		*scratch, err = jsonscan.AppendUnescaped((*scratch)[:0], text)
		return *scratch, err
	case Doubled:
		out := (*scratch)[:0]
		for at := bytes.IndexByte(text, '"'); at >= 0; at = bytes.IndexByte(text, '"') {
			out, text = append(out, text[:at+1]...), text[at+2:]
		}
		*scratch = append(out, text...)
		return *scratch, nil
	}
	return text, nil
}

// Rows is the most records in a grid. Their text and cells stay in cache from one column to the next.
const Rows = 250

// Grid is some records of a chunk.
type Grid struct {
	Chunk   *chunk.Chunk
	Names   []string // of the columns, as written. While one chunk is read, they are only added to
	Columns []*[Rows]Cell
	Records []Record
	State   any // what the syntax remembers while one chunk is read
}

// Record is where a record lies.
type Record struct {
	Start  int32
	Resume int32 // the position from which Fill gives this record first
}

// Reset prepares g for a chunk, with no columns.
func (g *Grid) Reset(c *chunk.Chunk) {
	*g = Grid{Chunk: c, Names: g.Names[:0], Columns: g.Columns[:0], Records: g.Records[:0]}
}

// Add adds a column of Missing cells.
func (g *Grid) Add(name string) {
	n := len(g.Columns)
	if g.Names = append(g.Names, name); n < cap(g.Columns) && g.Columns[:n+1][n] != nil {
		g.Columns = g.Columns[:n+1]
		clear(g.Columns[n][:])
	} else {
		g.Columns = append(g.Columns, new([Rows]Cell))
	}
}

// Cells returns a column's cells.
func (g *Grid) Cells(column int) []Cell { return g.Columns[column][:len(g.Records)] }

// Fault is what is wrong at some place in a chunk.
type Fault struct {
	At     int
	Column string // empty if no one column is at fault
	Err    error
}

// Syntax is a way to write records.
type Syntax interface {
	// Fill replaces g's records with those that follow position at of its chunk, which is 0, a Record.Resume, or what Fill
	// returned.
	// It returns the position after them, which is the length of the text if no more follow. It stops before a
	// record that is at fault.
	Fill(g *Grid, at int) (next int, fault *Fault)
}
