package table

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// Table is a handle on one table. It holds nothing and needs no closing. Once the table is dropped its methods
// give ErrNotFound, even if another table has taken the name.
type Table struct {
	eng  *engine.Engine
	id   manifest.TableID
	name string
	rows *rowCache
}

// Name returns the table's name.
func (t *Table) Name() string { return t.name }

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
	if err := t.eng.Hold(); err != nil {
		return nil, err
	}
	defer t.eng.Release()
	return t.eng.Log.Head(ctx, t.id)
}
