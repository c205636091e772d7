package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/write"
)

// Table is a handle on one table. It pins nothing and needs no closing. It follows a rename. Once the table is dropped its
// methods give ErrNotFound, even if another table has taken the name.
type Table handle.Table

func (t *Table) handle() *handle.Table { return (*handle.Table)(t) }
func (t *Table) eng() *engine.Engine   { return t.handle().Engine() }
func (t *Table) stage() *write.Stage   { return t.handle().Stage() }
func (t *Table) id() manifest.TableID  { return t.handle().ID() }

// Name returns the name that the table had when the handle was made.
func (t *Table) Name() string { return t.handle().Name() }

// ID returns a number that tells the table from every other that its lake has had. A rename keeps it.
func (t *Table) ID() int64 { return int64(t.id()) }

// Schema returns the table's columns as they are now.
func (t *Table) Schema(ctx context.Context) (*arrow.Schema, error) {
	head, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	return head.Schema().Declared(), nil
}

// Spec returns what would create an empty table like this one as it is now.
func (t *Table) Spec(ctx context.Context) (Spec, error) {
	head, err := t.head(ctx)
	if err != nil {
		return Spec{}, err
	}
	return specOf(head), nil
}

func (t *Table) head(ctx context.Context) (*manifest.Table, error) { return t.handle().Head(ctx) }

// unstaged runs a change to the table that cannot be part of a transaction.
func (t *Table) unstaged(ctx context.Context, what string, work func(context.Context) error) error {
	if err := t.handle().Unbound(what); err != nil {
		return err
	}
	return t.eng().Change(ctx, work)
}
