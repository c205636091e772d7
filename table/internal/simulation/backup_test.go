package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
)

// churn makes one more commit in which every row has the commit's number, and removes all that came before.
func churn(ctx context.Context, m *machine, t *table.Table) error {
	d, err := t.Describe(ctx)
	if err != nil {
		return err
	}
	r := rows{to: 24, width: []int{10, 3000}[d.Commit%2], version: uint64(d.Commit + 1)}
	return errors.Join(m.commit(ctx, t, plain, r), compact(ctx, m, t), publish(ctx, m), clean(ctx, m))
}

func TestBackupAndVerifyRunBesideWritersAndCleaning(t *testing.T) {
	ctx, random, m := t.Context(), seeded(t), boot(disktest.New())
	defer func() { check(t, m.shutDown()) }()
	check(t, create("t", table.Spec{Key: []string{"id"}, Settings: map[string]string{"retain": "0s"}})(ctx, m))
	check(t, on("t", churn)(ctx, m))

	// Files are opened at known points of both, and each time the table may move on beneath them.
	var churning sync.Mutex
	m.disk.Intercept(func(op disktest.Op) error {
		if op.Kind == disktest.Mkdir || op.Kind == disktest.Stat && strings.Contains(op.Path, "/data/") {
			if churning.TryLock() {
				defer churning.Unlock()
				if random.IntN(2) == 0 {
					return on("t", churn)(ctx, m)
				}
			}
		}
		return nil
	})
	defer m.disk.Intercept(nil)
	for i := range effort(4) {
		dir := fmt.Sprint(backupDir, i)
		check(t, m.lake.Backup(ctx, dir))
		_, err := m.lake.Verify(ctx)
		check(t, err)
		check(t, checkCopy(ctx, m.disk.AfterPowerCut(nil), dir))
	}
}

func checkCopy(ctx context.Context, d *disktest.FS, dir string) (err error) {
	m := boot(d)
	if m.lake, err = openLake(dir, engine.Options{FS: d, MustExist: true, NoMaintenance: true}); err != nil {
		return err
	}
	defer m.close()
	return on("t", func(ctx context.Context, m *machine, t *table.Table) error {
		d, err1 := t.Describe(ctx)
		n, err2 := t.Count(ctx, table.Query{Where: "version = ?", Params: []any{d.Commit}})
		_, err3 := m.lake.Verify(ctx)
		if err := errors.Join(err1, err2, err3); err != nil || n != 24 {
			return fmt.Errorf("the backup has %d rows of its commit %d: %w", n, d.Commit, err)
		}
		return churn(ctx, m, t)
	})(ctx, m)
}
