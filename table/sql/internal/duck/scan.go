//go:build cgo

package duck

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"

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
	// Read yields the given columns, of which there is at least one, in batches that become the caller's. Strings may
	// be coded. It may be called many times, and at once.
	Read func(ctx context.Context, columns []int) iter.Seq2[*column.Batch, error]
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
	batches chan *column.Batch
	err     error // set before batches is closed
}

func newScan(info api.InitInfo, b boundCall) *scan {
	threads := runtime.GOMAXPROCS(0)
	if b.Ordered {
		threads = 1
	}
	api.InitSetMaxThreads(info, api.IdxT(threads))
	s := &scan{boundCall: b, batches: make(chan *column.Batch, threads)}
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
		select {
		case s.batches <- batch:
		case <-s.ctx.Done():
			batch.Free()
			s.err = s.ctx.Err()
			return
		}
	}
}

func (s *scan) release() {
	s.stop()
	s.start.Do(func() { close(s.batches) })
	for batch := range s.batches {
		batch.Free()
	}
}

// cursor is how far one of DuckDB's threads is in its batch.
type cursor struct {
	batch        *column.Batch
	row          int
	dictionaries []dictionary // for each of the batch's columns; empty for one that is not coded
}

// release frees the batch.
func (c *cursor) release() {
	for i := range c.dictionaries {
		c.dictionaries[i].release()
	}
	c.batch.Free()
	c.batch, c.row, c.dictionaries = nil, 0, c.dictionaries[:0]
}

// fill puts a thread's next rows in a chunk, which stays empty at the end.
func (s *scan) fill(c *cursor, chunk api.DataChunk) error {
	// Reading starts only now, since DuckDB sets up all of a query's scans long before it comes to some.
	s.start.Do(func() { s.conn.readers.Go(s.read) })
	for c.batch == nil || c.row == c.batch.Rows {
		c.release()
		if c.batch = <-s.batches; c.batch == nil {
			return s.err
		}
		for _, v := range c.batch.Columns {
			c.dictionaries = append(c.dictionaries, dictionaryOf(v))
		}
	}
	n := min(c.batch.Rows-c.row, vectorRows)
	api.DataChunkSetSize(chunk, api.IdxT(n))
	for i, place := range s.vectors {
		if place < 0 {
			continue
		}
		if dst, src := api.DataChunkGetVector(chunk, api.IdxT(i)), c.batch.Columns[place]; src.Dictionary != nil {
			c.dictionaries[place].fill(dst, c.row, n)
		} else {
			fillVector(dst, src, c.row, n)
		}
	}
	c.row += n
	return nil
}
