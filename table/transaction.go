package table

import (
	"context"

	"github.com/tarnlake/tarn/table/internal/write"
)

// Transact runs a read-modify-write. It calls change with a snapshot of the newest commit and a writer, and
// commits what change wrote as a transaction that read there. If another commit wrote the same column of the same
// key meanwhile, it starts over, up to 100 times.
//
// So change may run more than once, and must neither commit nor close what it is given. If it returns an error,
// nothing is written. Only writes are compared: a row that was read and not written is not protected.
func (t *Table) Transact(ctx context.Context, change func(*Snapshot, *Writer) error) (Commit, error) {
	return committed(write.Retry(ctx, func() (write.Result, error) {
		snapshot, err := t.Snapshot(ctx, At{})
		if err != nil {
			return write.Result{}, err
		}
		defer snapshot.Close()
		w, err := t.NewWriter(ctx, WriterOptions{ReadAt: new(snapshot.Commit())})
		if err != nil {
			return write.Result{}, err
		}
		defer w.Close()
		if err := change(snapshot, w); err != nil {
			return write.Result{}, t.stage().Spoil(err)
		}
		return w.writer.Commit(ctx, write.Checkpoint{})
	}))
}

// Delete removes the rows that match a filter, as a transaction that is retried like [Table.Transact]. Its
// deletes carry no ordering value, so they leave no tombstones.
//
// A filter that names only partition columns drops those partitions without reading them, and its commit counts no rows.
//
// In a table without a key it rewrites the files that hold some matching rows, and never conflicts with an insert. Within a
// transaction, it conflicts only with a later commit that deleted one of the same rows, or converted a column.
func (t *Table) Delete(ctx context.Context, where string, params ...any) (Commit, error) {
	return committed(write.Delete(ctx, t.eng(), t.id(), t.stage(), where, params))
}
