package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
)

// Table is a handle on one table. It pins nothing and needs no closing. Once the table is dropped its methods
// give ErrNotFound, even if another table has taken the name.
type Table handle.Table

func (t *Table) handle() *handle.Table { return (*handle.Table)(t) }
func (t *Table) eng() *engine.Engine   { return t.handle().Engine() }
func (t *Table) id() manifest.TableID  { return t.handle().ID() }

// Name returns the table's name.
func (t *Table) Name() string { return t.handle().Name() }

// Schema returns the table's columns as they are now.
func (t *Table) Schema(ctx context.Context) (*arrow.Schema, error) {
	head, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	s := head.Schema()
	return s.Arrow(s.Visible()), nil
}

// Spec returns what would create an empty table like this one as it is now.
func (t *Table) Spec(ctx context.Context) (Spec, error) {
	head, err := t.head(ctx)
	if err != nil {
		return Spec{}, err
	}
	return specOf(head), nil
}

// head returns the table's newest state, with no pin on its files.
func (t *Table) head(ctx context.Context) (*manifest.Table, error) {
	if err := t.eng().Enter(); err != nil {
		return nil, err
	}
	defer t.eng().Leave()
	return t.eng().Log.Head(ctx, t.id())
}
