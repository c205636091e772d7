//go:build cgo

package duck

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	api "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sync/errgroup"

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
	// Read yields the rows in parts, with the given columns, of which there is at least one. It may be called many times,
	// and at once.
	Read func(ctx context.Context, columns []int) iter.Seq2[Part, error]
}

// Part reads some rows of a source, which may be none and become the caller's. Strings may be coded, and structs may
// lack the fields that the query does not use. It is called at most once, from any goroutine.
type Part func(context.Context) (*column.Batch, error)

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

// scan is one pass over a source. Each of DuckDB's threads takes a part and reads it, so that the rows are still in
// its core's cache when it works on them. DuckDB runs some queries on one thread, such as those that only pass rows on;
// goroutines then read ahead on the other cores.
type scan struct {
	boundCall
	columns []int        // those to read
	vectors []int        // for each of DuckDB's vectors, its place in columns, or -1 if only its length counts
	cores   int          // to read on
	threads atomic.Int32 // of DuckDB's that have joined

	start   sync.Once
	ctx     context.Context
	stop    context.CancelFunc
	parts   chan Part
	batches chan *column.Batch // that were read ahead
	err     error              // set before batches is closed
}

func newScan(info api.InitInfo, b boundCall) *scan {
	cores := runtime.GOMAXPROCS(0)
	if b.Ordered {
		cores = 1
	}
	api.InitSetMaxThreads(info, api.IdxT(cores))
	s := &scan{boundCall: b, cores: cores, parts: make(chan Part, cores), batches: make(chan *column.Batch, cores-1)}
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

// run lists the source's parts, and reads some of them ahead.
func (s *scan) run() {
	defer close(s.batches)
	work, ctx := errgroup.WithContext(s.ctx)
	work.Go(func() error {
		defer close(s.parts)
		for part, err := range s.Read(ctx, s.columns) {
			if err != nil {
				return err
			}
			select {
			case s.parts <- part:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	for i := range s.cores - 1 {
		work.Go(func() error { return s.readAhead(ctx, i) })
	}
	s.err = work.Wait()
}

// readAhead reads parts for as long as DuckDB's threads and so many others like it leave a core free.
func (s *scan) readAhead(ctx context.Context, others int) error {
	for int(s.threads.Load())+others < s.cores {
		part, ok := <-s.parts
		if !ok {
			break
		}
		batch, err := part(ctx)
		if err != nil {
			return err
		}
		select {
		case s.batches <- batch:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// next returns a batch for one of DuckDB's threads, or nil at the end.
func (s *scan) next() (*column.Batch, error) {
	select {
	case batch := <-s.batches:
		if batch != nil {
			return batch, nil
		}
	default:
	}
	if part, ok := <-s.parts; ok {
		return part(s.ctx)
	}
	if batch := <-s.batches; batch != nil {
		return batch, nil
	}
	return nil, s.err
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
	joined       bool // the scan has counted the thread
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
	if !c.joined {
		c.joined = true
		s.threads.Add(1)
	}
	// Reading starts only now, since DuckDB sets up all of a query's scans long before it comes to some.
	s.start.Do(func() { s.conn.readers.Go(s.run) })
	for c.batch == nil || c.row == c.batch.Rows {
		c.release()
		batch, err := s.next()
		if err != nil || batch == nil {
			return err
		}
		c.batch = batch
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
			fillVector(dst, s.Columns[s.columns[place]].Type, src, c.row, n)
		}
	}
	c.row += n
	return nil
}
