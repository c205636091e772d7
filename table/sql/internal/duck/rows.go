//go:build cgo

package duck

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
)

// A batch ends with the chunk that takes it past either of these.
const (
	batchRows  = 32 << 10
	batchBytes = 4 << 20
)

// Rows is the result of a query, which runs as it is read.
type Rows struct {
	Schema *arrow.Schema

	conn      *Conn
	statement api.PreparedStatement
	result    api.Result
	columns   []resultColumn
	exact     bool // columns have their exact types
	ended     bool
	hold      *Hold // the memory of the last batch
}

// Query starts a query. Its columns take the given names, or with none, their own. Named columns are bound for a table, and
// have their exact types whatever c.ExactTypes says. The caller closes the rows.
func (c *Conn) Query(text string, names ...string) (*Rows, error) {
	r := &Rows{conn: c, hold: c.db.Hold("a batch of the result"), exact: c.ExactTypes || names != nil}
	if err := r.start(text, names, true); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// start runs a query. If a column has a type that tarn lacks and recast is set, it wraps the query in one that casts
// such columns, and runs that instead.
func (r *Rows) start(text string, names []string, recast bool) (err error) {
	if r.statement, err = r.conn.prepare(text); err != nil {
		return err
	}
	own, known := r.describeStatement()
	if !known || !r.needsCasts() {
		if work(r.conn, func() api.State { return api.ExecutePreparedStreaming(r.statement, &r.result) }) == api.StateError {
			return r.conn.errorOf(api.ResultError(&r.result))
		}
		own = r.describeResult()
	}
	if names == nil {
		names = own
	}
	switch {
	case len(names) != len(own):
		return fault.Invalidf("the query gives %d columns, and not %d; a * or COLUMNS cannot stand for one value", len(own), len(names))
	case r.needsCasts() && !recast:
		return fault.Invalidf("the query has a type that cannot be read; cast it to VARCHAR")
	case r.needsCasts():
		r.Close()
		return r.start(r.withCasts(text), names, false)
	}
	r.Schema = r.schemaOf(names)
	return nil
}

func (r *Rows) schemaOf(names []string) *arrow.Schema {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = r.columns[i].Field(name)
	}
	return arrow.NewSchema(fields, nil)
}

// describeStatement reports false if the types wait for the parameters.
func (r *Rows) describeStatement() (names []string, known bool) {
	r.columns = nil
	for i := range api.PreparedStatementColumnCount(r.statement) {
		if t := api.PreparedStatementColumnType(r.statement, i); t == api.TypeInvalid || t == api.TypeAny {
			return nil, false
		}
		names = append(names, api.PreparedStatementColumnName(r.statement, i))
		r.columns = append(r.columns, resultColumnOf(api.PreparedStatementColumnLogicalType(r.statement, i), r.exact))
	}
	return names, true
}

func (r *Rows) describeResult() (names []string) {
	r.columns = nil
	for i := range api.ColumnCount(&r.result) {
		names = append(names, api.ColumnName(&r.result, i))
		r.columns = append(r.columns, resultColumnOf(api.ColumnLogicalType(&r.result, i), r.exact))
	}
	return names
}

func (r *Rows) needsCasts() bool {
	return slices.ContainsFunc(r.columns, func(o resultColumn) bool { return o.read == nil })
}

func (r *Rows) withCasts(text string) string {
	items := make([]string, len(r.columns))
	for i, o := range r.columns {
		items[i] = fmt.Sprintf("#%d", i+1)
		if o.read == nil && o.Kind == schema.JSON { // a cast would print a list of JSON as SQL does, with NULL in capitals
			items[i] = fmt.Sprintf("to_json(#%d)", i+1)
		} else if o.read == nil {
			items[i] = fmt.Sprintf("CAST(#%d AS %s)", i+1, TypeName(o.Type))
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s\n)", strings.Join(items, ", "), text)
}

// Batches yields the rows that are left. No batch is empty, and each is valid until the next iteration.
func (r *Rows) Batches() iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for more := true; more; {
			batch, err := r.next()
			if batch == nil {
				if err != nil {
					yield(nil, err)
				}
				return
			}
			more = yield(batch, nil)
			batch.Release()
		}
	}
}

// next returns some rows for the caller to release, or nil at the end.
func (r *Rows) next() (arrow.RecordBatch, error) {
	types := make([]schema.Type, len(r.columns))
	for i, o := range r.columns {
		types[i] = o.Type
	}
	r.hold.Release()
	batch := column.GetBatch(types)
	var err error
	for err == nil && !r.ended && batch.Rows < batchRows && batch.Size() < batchBytes {
		err = r.fetch(batch)
	}
	if err != nil || batch.Rows == 0 {
		batch.Free()
		return nil, err
	}
	return batch.ToArrow(r.Schema), nil
}

func (r *Rows) fetch(batch *column.Batch) error {
	if r.conn.ctx.Err() != nil {
		return r.conn.errorOf("")
	}
	chunk := work(r.conn, func() api.DataChunk { return api.FetchChunk(r.result) })
	if r.ended = chunk.Ptr == nil; r.ended {
		if message := api.ResultError(&r.result); message != "" || r.conn.ctx.Err() != nil {
			return r.conn.errorOf(message)
		}
		return nil
	}
	defer api.DestroyDataChunk(&chunk)
	n := int(api.DataChunkGetSize(chunk))
	for i, o := range r.columns {
		src := sourceOf(api.DataChunkGetVector(chunk, api.IdxT(i)), n)
		src.hold = r.hold
		if err := readVector(batch.Columns[i], src, o.read); err != nil {
			return fault.Invalidf("column %q: %w", r.Schema.Field(i).Name, err)
		}
	}
	batch.Rows += n
	return nil
}

// Close ends the query. It is safe to repeat.
func (r *Rows) Close() {
	api.DestroyResult(&r.result)
	api.DestroyPrepare(&r.statement)
	r.result = api.Result{}
	r.hold.Release()
}

// Strings runs a query and returns its first columns, which are text, row by row.
func (c *Conn) Strings(text string, columns int) (rows [][]string, err error) {
	r, err := c.Query(text)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for batch, err := range r.Batches() {
		if err != nil {
			return nil, err
		}
		for i := range int(batch.NumRows()) {
			row := make([]string, columns)
			for j := range row {
				row[j] = strings.Clone(batch.Column(j).ValueStr(i))
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
