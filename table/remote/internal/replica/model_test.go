package replica_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/store"
	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/model"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
)

var runs = flag.Int("runs", 3, "how many random histories a replica follows")

// answers returns, as text, the rows of a table at a commit, read in parallel and by one thread, and the commit's changes.
func answers(ctx context.Context, t *table.Table, commit int64) (rows []string, _ error) {
	for _, q := range []table.Query{{}, {Threads: 1}} {
		q.At = table.AtCommit(commit)
		for batch, err := range t.Scan(ctx, q) {
			if err != nil {
				return nil, err
			}
			rows = append(rows, tabletest.RowTexts(batch)...)
		}
	}
	for changes, err := range t.Changes(ctx, table.ChangeQuery{From: new(max(commit-1, 0)), To: &commit}) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, tabletest.RowTexts(changes.Rows)...)
	}
	slices.Sort(rows)
	return rows, nil
}

func TestAReplicaAnswersAsItsWriterDoesThroughRandomHistoriesAndFaults(t *testing.T) {
	for seed := range uint64(*runs) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, ctx, dir, shipped := &tabletest.Fixture{T: t}, t.Context(), t.TempDir(), storetest.NewMemory()
			driver, err := model.Start(ctx, model.Options{Source: rand.NewPCG(seed, 0), Open: func(o engine.Options) (*table.Lake, error) {
				lake, err := handle.Open(dir, o)
				return (*table.Lake)(lake), err
			}})
			w.OK(err)
			defer driver.Close()
			w.OK(tabletest.ErrorOf(remote.Ship(ctx, driver.Lake(), shipped, remote.ShipOptions{})))
			faulty := storetest.Wrap(shipped)
			faulty.SetRule(storetest.Random(seed, 0.05))
			lake, err := remote.OpenReplica(ctx, faulty, remote.ReplicaOptions{Cache: t.TempDir(), CacheSize: 1 << 20, Memory: 4 << 20})
			w.OK(err)
			defer lake.Close()

			compared := 0
			for round := range 15 {
				for range 4 {
					w.OK(driver.Step(ctx))
				}
				description, err := driver.Table().Describe(ctx)
				w.OK(err)
				w.OK(tabletest.ErrorOf(remote.Ship(ctx, driver.Lake(), shipped, remote.ShipOptions{Keep: time.Duration(round % 5 / 4)})))
				w.OK(store.Retry(ctx, time.Minute, func() error { return remote.CatchUp(ctx, lake) }))
				want, refusal := answers(ctx, driver.Table(), description.Commit)
				if errors.Is(refusal, table.ErrExpired) || errors.Is(refusal, table.ErrInvalid) { // as changes across some conversions are
					continue
				}
				got, err := answers(ctx, w.With(lake.Table(ctx, description.Table)).Table, description.Commit)
				if err = errors.Join(refusal, err); err != nil || !slices.Equal(got, want) {
					t.Fatalf("commit %d: %d rows, not the writer's %d: %v\n%s", description.Commit, len(got), len(want), err, driver.Trace())
				}
				compared++
			}
			w.Equal(compared > 0, true)
			w.OK(tabletest.ErrorOf(lake.Verify(ctx)))
		})
	}
}
