//go:build cgo

package duck

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// Call is a call of a table function. Each argument is nil, an int64, a string or a time.Time.
type Call struct {
	Function  string
	Arguments []any
}

// Column is a column of a source or of a result.
type Column struct {
	Name string
	Type schema.Type
}

// Source is the rows of a call.
type Source struct {
	Columns []Column // their names differ by more than case
	Rows    int64    // a guess, for the order of joins; 0 if there is none
	Ordered bool     // the order of the batches counts, so one thread takes them
	// Read yields the given columns, of which there is at least one. It may be called many times, and at once.
	Read func(ctx context.Context, columns []int) iter.Seq2[arrow.RecordBatch, error]
}

func (c *Conn) bindCall(info api.BindInfo, function string) (*Source, error) {
	call := Call{Function: function}
	for i := range api.BindGetParameterCount(info) {
		argument, err := argumentOf(api.BindGetParameter(info, i))
		if err != nil {
			return nil, fault.Invalidf("argument %d of %s: %w", i+1, function, err)
		}
		call.Arguments = append(call.Arguments, argument)
	}
	source, err := c.bind(call)
	if err != nil {
		return nil, err
	}
	for _, col := range source.Columns {
		t := logicalType(col.Type)
		api.BindAddResultColumn(info, col.Name, t)
		api.DestroyLogicalType(&t)
	}
	if source.Rows > 0 {
		api.BindSetCardinality(info, api.IdxT(source.Rows), false)
	}
	return source, nil
}

// scan is one pass over a source. A goroutine reads batches ahead, and each of DuckDB's threads takes whole ones.
type scan struct {
	boundCall
	columns []int // those to read
	vectors []int // for each of DuckDB's vectors, its place in columns, or -1 if only its length counts

	start   sync.Once
	ctx     context.Context
	stop    context.CancelFunc
	batches chan arrow.RecordBatch
	err     error // set before batches is closed
}

func newScan(info api.InitInfo, b boundCall) *scan {
	threads := runtime.GOMAXPROCS(0)
	if b.Ordered {
		threads = 1
	}
	api.InitSetMaxThreads(info, api.IdxT(threads))
	s := &scan{boundCall: b, batches: make(chan arrow.RecordBatch, threads)}
	s.ctx, s.stop = context.WithCancel(b.conn.ctx)
	for i := range api.InitGetColumnCount(info) {
		place := -1
		if index := api.InitGetColumnIndex(info, i); index < api.IdxT(len(b.Columns)) {
			if place = slices.Index(s.columns, int(index)); place < 0 {
				place, s.columns = len(s.columns), append(s.columns, int(index))
			}
		}
		s.vectors = append(s.vectors, place)
	}
	if len(s.columns) == 0 {
		s.columns = []int{0}
	}
	return s
}

func (s *scan) read() {
	defer close(s.batches)
	for batch, err := range s.Read(s.ctx, s.columns) {
		s.err = err
		if err != nil {
			return
		}
		batch.Retain()
		select {
		case s.batches <- batch:
		case <-s.ctx.Done():
			batch.Release()
			s.err = s.ctx.Err()
			return
		}
	}
}

func (s *scan) release() {
	s.stop()
	s.start.Do(func() { close(s.batches) })
	for batch := range s.batches {
		batch.Release()
	}
}

// cursor is how far one of DuckDB's threads is in its batch.
type cursor struct {
	batch        arrow.RecordBatch
	columns      []*column.Vector
	row, rows    int
	dictionaries map[int]*dictionary // by place in columns
}

func (c *cursor) dropBatch() {
	if c.batch != nil {
		c.batch.Release()
	}
	c.batch, c.columns, c.row, c.rows = nil, c.columns[:0], 0, 0
}

func (c *cursor) release() {
	c.dropBatch()
	for _, d := range c.dictionaries {
		d.release()
	}
}

func (c *cursor) fill(dst api.Vector, place, n int) {
	src := c.columns[place]
	if src.Type.Kind == schema.String && n >= 2*mostEntries {
		if c.dictionaries[place] == nil {
			c.dictionaries[place] = newDictionary(src)
		}
		if c.dictionaries[place].fill(dst, src, c.row, n) {
			return
		}
	}
	fillVector(dst, src, c.row, n)
}

// fill puts a thread's next rows in a chunk, which stays empty at the end.
func (s *scan) fill(c *cursor, chunk api.DataChunk) error {
	// Reading starts only now, since DuckDB sets up all of a query's scans long before it comes to some.
	s.start.Do(func() { s.conn.readers.Go(s.read) })
	for c.row == c.rows {
		c.dropBatch()
		if c.batch = <-s.batches; c.batch == nil {
			return s.err
		}
		c.rows = int(c.batch.NumRows())
		for i, at := range s.columns {
			c.columns = append(c.columns, column.Borrow(c.batch.Column(i), s.Columns[at].Type))
		}
	}
	n := min(c.rows-c.row, vectorRows)
	api.DataChunkSetSize(chunk, api.IdxT(n))
	for i, place := range s.vectors {
		if place >= 0 {
			c.fill(api.DataChunkGetVector(chunk, api.IdxT(i)), place, n)
		}
	}
	c.row += n
	return nil
}
