package table

import (
	"context"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/write"
)

// TxOptions say what kind of transaction to begin. The zero value reads one moment of the lake, and is checked for conflicts.
type TxOptions struct {
	// Plain makes the transaction's writes and overwrites plain ones, whatever it reads: they never conflict, and commit order
	// decides. It pins no moment of the lake, and sees each table as that was when it first asked for it. Only a write with a
	// ReadAt, as [Table.Transact] and [Table.Delete] make, has its table checked.
	Plain bool
	// Stream makes the commit that stream's, so that [Tx.CommitWith] can store a checkpoint for all its tables. The stream's
	// groups and claims hold in its own table, which the transaction need not write.
	Stream *Stream
}

// Tx is a transaction over any number of tables. It reads the moment at which it began, with its own writes, and lands
// whole or not at all, as one commit in each table that it wrote. It may be larger than memory.
//
// If it has read rows of any table, it fails with [ErrConflict] when a later commit wrote the same column of the same key as
// it does. Otherwise its writes are plain ones. Only writes are compared: a row that was read and not written is not protected.
//
// After a write or an alteration has failed, every call but Close fails with [ErrInvalid], and nothing is committed.
type Tx write.Tx

func (tx *Tx) internal() *write.Tx { return (*write.Tx)(tx) }

// Begin starts a transaction, at a cost that does not depend on the number of tables. The caller must close it.
func (l *Lake) Begin(ctx context.Context, o TxOptions) (*Tx, error) {
	options := write.TxOptions{Plain: o.Plain}
	if s := o.Stream; s != nil {
		if s.table.eng() != l.eng() {
			return nil, fault.Invalidf("stream %q was opened on another lake", s.opening.Name)
		}
		options.Stream, options.StreamTable, options.StreamGroups = &s.opening, manifest.Subject{ID: s.table.id(), Name: s.table.Name()}, s.groups
	}
	tx, err := write.Begin(ctx, l.eng(), options)
	return (*Tx)(tx), err
}

// Transact calls change with a new transaction, and commits that. If it conflicts with another commit, Transact starts over,
// up to 100 times.
//
// So change may run more than once, and must neither commit nor close the transaction. If it returns an error, nothing is written.
func (l *Lake) Transact(ctx context.Context, change func(*Tx) error) (map[string]Commit, error) {
	return write.Retry(ctx, func() (map[string]Commit, error) {
		tx, err := l.Begin(ctx, TxOptions{})
		if err != nil {
			return nil, err
		}
		defer tx.Close()
		if err := change(tx); err != nil {
			return nil, err
		}
		return tx.Commit(ctx)
	})
}

// Table returns a handle on a table that is bound to the transaction, or ErrNotFound.
//
// Its reads see the transaction's moment and own writes, unless they name another commit. What it writes and alters is staged
// until the transaction commits, so such a write's [Commit] has no Number, and a [Loader] stages all its rows at the end.
// History, streams, consumers, tags and maintenance are no part of a transaction: their methods give [ErrInvalid].
func (tx *Tx) Table(ctx context.Context, name string) (*Table, error) {
	stage, err := tx.internal().Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return (*Table)(handle.Staged(stage, name)), nil
}

// Tables returns the names of the tables as the transaction has them, sorted.
func (tx *Tx) Tables(ctx context.Context) ([]string, error) { return tx.internal().TablesLike(ctx, "") }

// Create is [Lake.Create] within the transaction, and returns the table as [Tx.Table] does. Its rows will be commit 1.
func (tx *Tx) Create(ctx context.Context, name string, spec Spec) (*Table, error) {
	checked, err := spec.checkAs(name)
	if err != nil {
		return nil, err
	}
	stage, err := tx.internal().Create(ctx, checked)
	if err != nil {
		return nil, err
	}
	return (*Table)(handle.Staged(stage, name)), nil
}

// Drop is [Lake.Drop] within the transaction. If that has read the table's rows, any later commit to it is a conflict.
func (tx *Tx) Drop(ctx context.Context, name string) error { return tx.internal().Drop(ctx, name) }

// Rename is [Lake.Rename] within the transaction.
func (tx *Tx) Rename(ctx context.Context, from, to string) error {
	return tx.internal().Rename(ctx, from, to)
}

// Commit makes all that the transaction did visible and durable at once, and ends it whether or not it succeeds. It returns
// the commit of each table that was created, altered or written, by the table's name after it.
//
// It is also [ErrConflict] if, since the transaction began, a table that it changes was dropped, one that it drops or
// renames was renamed, one that it alters was altered, or a name that it gives was taken.
func (tx *Tx) Commit(ctx context.Context) (map[string]Commit, error) {
	return tx.CommitWith(ctx, Checkpoint{})
}

// CommitWith is [Tx.Commit] that also stores a checkpoint of [TxOptions.Stream]. If the epoch was committed before, nothing is
// done in any table, and each commit is Skipped.
func (tx *Tx) CommitWith(ctx context.Context, c Checkpoint) (map[string]Commit, error) {
	results, err := tx.internal().Commit(ctx, c.internal(false))
	if err != nil {
		return nil, err
	}
	commits := make(map[string]Commit, len(results))
	for name, r := range results {
		commits[name] = Commit(r)
	}
	return commits, nil
}

// Close rolls the transaction back, unless it has ended. Snapshots of its tables stay readable until they are closed. It is
// safe to repeat.
func (tx *Tx) Close() error {
	tx.internal().Close()
	return nil
}
