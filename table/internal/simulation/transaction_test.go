package simulation

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

// stage writes batches to a table of a transaction, and returns that.
func (m *machine) stage(ctx context.Context, tx *table.Tx, name string, batches ...rows) (*table.Table, error) {
	t, err := tx.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return t, m.commit(ctx, t, plain, batches...)
}

var checkpointTwoTables = on("t", func(ctx context.Context, m *machine, t *table.Table) error {
	s, err := t.OpenStream(ctx, "source", table.StreamOptions{})
	if err != nil {
		return err
	}
	tx, err := m.lake.Begin(ctx, table.TxOptions{Plain: true, Stream: s})
	if err != nil {
		return err
	}
	defer tx.Close()
	for _, name := range []string{"t", "l"} {
		if _, err := m.stage(ctx, tx, name, small(60, 20)); err != nil {
			return err
		}
	}
	_, err = tx.CommitWith(ctx, table.Checkpoint{Epoch: new(int64(1)), State: []byte("both")})
	return err
})

func transact(change func(context.Context, *machine, *table.Tx) error) func(context.Context, *machine) error {
	return on("t", func(ctx context.Context, m *machine, _ *table.Table) error {
		_, err := m.lake.Transact(ctx, func(tx *table.Tx) error { return change(ctx, m, tx) })
		return err
	})
}

func createAlterAndSpill(ctx context.Context, m *machine, tx *table.Tx) error {
	schema, err := table.ParseSchema(columns)
	if err != nil {
		return err
	}
	if _, err := tx.Create(ctx, "m", table.Spec{Schema: schema, Key: []string{"id"}}); err != nil {
		return err
	}
	if _, err := m.stage(ctx, tx, "m", large(0, 1), large(24, 1), large(48, 1)); err != nil {
		return err
	}
	l, err := m.stage(ctx, tx, "l", small(0, 21))
	if err != nil {
		return err
	}
	if _, err := l.Alter(ctx, table.AddColumn(arrow.Field{Name: "added", Type: arrow.PrimitiveTypes.Int64}, "")); err != nil {
		return err
	}
	_, err = l.Delete(ctx, "version = 21 and id > 4")
	return err
}

func dropAndRename(ctx context.Context, m *machine, tx *table.Tx) error {
	if err := tx.Drop(ctx, "l"); err != nil {
		return err
	}
	if err := tx.Rename(ctx, "m", "l"); err != nil {
		return err
	}
	_, err := m.stage(ctx, tx, "l", small(0, 22))
	return err
}
