//go:build cgo

package duck

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	api "github.com/duckdb/duckdb-go-bindings"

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
