package typed

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/rowcache"
)

// tableOrSnapshot is what a Reader needs of a [table.Table] or a [table.Snapshot].
type tableOrSnapshot interface {
	Scan(context.Context, table.Query) iter.Seq2[arrow.RecordBatch, error]
	Get(context.Context, table.Key, ...string) (arrow.RecordBatch, error)
	Lookup(context.Context, []table.Key, ...string) (arrow.RecordBatch, []int, error)
}

// Reader reads values of T from a table, or from one snapshot of it. They are the caller's to keep.
type Reader[T any] struct {
	from    tableOrSnapshot
	mapping *mapping
}

// Get returns the row with a key, given in the order of the key's columns, or [table.ErrNotFound].
func (r Reader[T]) Get(ctx context.Context, key ...any) (T, error) {
	var none T
	batch, err := r.from.Get(ctx, key, r.mapping.names...)
	if err != nil {
		return none, err
	}
	rows := make([]T, 1)
	if err := r.mapping.decodeRow(structsOf(rows), batch.(*rowcache.Row)); err != nil {
		return none, err
	}
	return rows[0], nil
}

// Lookup returns the rows that exist for some keys, in the order asked, and for each the index of its key.
func (r Reader[T]) Lookup(ctx context.Context, keys []table.Key) (rows []T, found []int, err error) {
	batch, found, err := r.from.Lookup(ctx, keys, r.mapping.names...)
	if err != nil {
		return nil, nil, err
	}
	if rows, err = r.Rows(batch); err != nil {
		return nil, nil, err
	}
	return rows, found, nil
}

// All yields every row, in no particular order.
func (r Reader[T]) All(ctx context.Context) iter.Seq2[T, error] { return r.Scan(ctx, table.Query{}) }

// Where yields the rows that pass a filter, such as "views > ?".
func (r Reader[T]) Where(ctx context.Context, filter string, params ...any) iter.Seq2[T, error] {
	return r.Scan(ctx, table.Query{Where: filter, Params: params})
}

// Scan yields the rows of a query. If that names columns, the other fields are left zero.
func (r Reader[T]) Scan(ctx context.Context, q table.Query) iter.Seq2[T, error] {
	if len(q.Columns) == 0 {
		q.Columns = r.mapping.names
	}
	return func(yield func(T, error) bool) {
		var none T
		if _, err := r.mapping.named(q.Columns); err != nil {
			yield(none, err)
			return
		}
		var rows []T
		for batch, err := range r.from.Scan(ctx, q) {
			var d *decoder
			if err == nil {
				d, err = r.mapping.decoder(batch)
			}
			if err != nil {
				yield(none, err)
				return
			}
			for at, n := 0, int(batch.NumRows()); at < n; at += len(rows) {
				rows = append(rows[:0], make([]T, min(n-at, chunkRows))...)
				if err := d.decode(structsOf(rows), at); err != nil {
					yield(none, err)
					return
				}
				for i := range rows {
					if !yield(rows[i], nil) {
						return
					}
				}
			}
		}
	}
}

// Rows turns a batch of the table's columns, from a split or from its changes, into values of T. It ignores
// the columns for which T has no field.
func (r Reader[T]) Rows(batch arrow.RecordBatch) ([]T, error) {
	d, err := r.mapping.decoder(batch)
	if err != nil {
		return nil, err
	}
	rows := make([]T, batch.NumRows())
	for at := 0; at < len(rows); at += chunkRows {
		if err := d.decode(structsOf(rows[at:min(at+chunkRows, len(rows))]), at); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
