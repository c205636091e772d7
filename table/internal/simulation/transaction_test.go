package simulation

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/disk/disktest"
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

// withTables returns a running machine whose lake has the tables t0, t1 and so on.
func withTables(t *testing.T, n int) *machine {
	m := boot(disktest.New())
	t.Cleanup(func() { check(t, m.close()) })
	for i := range n {
		check(t, create(fmt.Sprint("t", i), table.Spec{Key: []string{"id"}})(t.Context(), m))
	}
	return m
}

func (m *machine) writeFourTables(ctx context.Context) error {
	_, err := m.lake.Transact(ctx, func(tx *table.Tx) (err error) {
		for i := 0; err == nil && i < 8; i++ {
			_, err = m.stage(ctx, tx, fmt.Sprint("t", i%4), small(10*i, 1))
		}
		return err
	})
	return err
}

func TestASmallTransactionIsOneFsyncAndNoFile(t *testing.T) {
	m := withTables(t, 4)
	var syncs, files []string
	moments, err := record(m.disk, func(op disktest.Op) bool {
		syncs = append(syncs, op.String())
		return false
	}, func() error { return m.writeFourTables(t.Context()) })
	check(t, err)
	for _, at := range moments {
		if strings.Contains(at.next, "/data/") {
			files = append(files, at.next)
		}
	}
	if len(syncs) != 1 || files != nil {
		t.Errorf("it took the syncs %q, and touched the files %q", syncs, files)
	}
}

func TestASnapshotOfTheLakeCostsTheSameWithManyTables(t *testing.T) {
	cost := func(tables int) float64 {
		m := withTables(t, tables)
		check(t, m.lake.Rename(t.Context(), "t1", "renamed"))
		return testing.AllocsPerRun(100, func() {
			moment, err := m.lake.Snapshot(t.Context(), table.At{})
			check(t, err)
			defer moment.Close()
			s, err := moment.Table(t.Context(), "t0")
			check(t, err)
			s.Close()
		})
	}
	if few, many := cost(2), cost(200); many > few+2 {
		t.Errorf("it allocates %v times with 2 tables, and %v times with 200", few, many)
	}
}
