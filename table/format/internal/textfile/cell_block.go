package textfile

import "github.com/tarnlake/tarn/table/format/internal/target"

// blockRows is the most records in a grid. Their text and cells stay in cache from one column to the next.
const blockRows = 250

// cellBlock is some records of a chunk.
type cellBlock struct {
	Chunk   *chunk
	Names   []string // of the columns, as written. While one chunk is read, they are only added to
	Columns []*[blockRows]target.Cell
	Records []recordPlace
	State   any // what the syntax remembers while one chunk is read
}

// recordPlace is where a record lies.
type recordPlace struct {
	Start  int32
	Resume int32 // the position from which Fill gives this record first
}

// Reset prepares g for a chunk, with no columns.
func (g *cellBlock) Reset(c *chunk) {
	*g = cellBlock{Chunk: c, Names: g.Names[:0], Columns: g.Columns[:0], Records: g.Records[:0]}
}

// Add adds a column of Missing cells.
func (g *cellBlock) Add(name string) {
	n := len(g.Columns)
	if g.Names = append(g.Names, name); n < cap(g.Columns) && g.Columns[:n+1][n] != nil {
		g.Columns = g.Columns[:n+1]
		clear(g.Columns[n][:])
	} else {
		g.Columns = append(g.Columns, new([blockRows]target.Cell))
	}
}

// Cells returns a column's cells.
func (g *cellBlock) Cells(column int) []target.Cell { return g.Columns[column][:len(g.Records)] }

// badInput is what is wrong at some place in a chunk.
type badInput struct {
	At     int
	Column string // empty if no one column is at fault
	Err    error
}

// syntax is a way to write records.
type syntax interface {
	// Fill replaces g's records with those that follow position at of its chunk, which is 0, a recordPlace.Resume, or what Fill
	// returned.
	// It returns the position after them, which is the length of the text if no more follow. It stops before a
	// record that is at fault.
	Fill(g *cellBlock, at int) (next int, fault *badInput)
}
