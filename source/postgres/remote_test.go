package postgres_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/internal/mirrortest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

func TestAMirrorThatWaitsForTheRemoteGoesOnInARecoveredLake(t *testing.T) {
	f, ctx := newFixture(t, oneTable), t.Context()
	store, err := remote.Folder("file://" + t.TempDir())
	f.Must(err)
	waiting := source.Options{WaitForRemote: true}
	confirmed := func(position string) func() error {
		return func() error {
			if got := f.Query("SELECT confirmed_flush_lsn::text" + ownSlots)[0]; f.Query(fmt.Sprintf("SELECT ('%s'::pg_lsn >= '%s')::text", got, position))[0] != "true" {
				return fmt.Errorf("the source was told of %s, and not of %s", got, position)
			}
			return nil
		}
	}
	insert := func(id int) (position string) {
		position = f.Query("SELECT (pg_current_wal_insert_lsn() + 1)::text")[0]
		f.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", id))
		return position
	}

	// It takes turns with backups. What it mirrors after the last one is lost with the lake.
	f.Must(f.Once(waiting))
	f.ExpectSaid("nothing is shipping")
	shipped := insert(2)
	f.Must(f.Once(waiting))
	_, err = remote.Ship(ctx, f.Lake, store, remote.ShipOptions{})
	f.Must(err)
	lost := insert(3)
	f.Must(f.Once(waiting))
	f.Expect("t", "1", "2", "3")
	f.Eventually(confirmed(shipped))
	if confirmed(lost)() == nil {
		t.Fatal("the source was told of a position that was not shipped")
	}

	dir := t.TempDir()
	_, err = remote.Recover(ctx, store, dir, remote.RecoverOptions{})
	f.Must(err)
	lake, err := table.Open(dir, table.Options{})
	f.Must(err)
	t.Cleanup(func() { f.Must(lake.Close()) })
	heir := &mirrortest.Fixture{T: t, Kind: kind, URL: f.URL, DB: f.DB, Lake: lake}
	heir.Expect("t", "1", "2")
	shipping, stop := context.WithCancel(ctx)
	var shipper errgroup.Group
	shipper.Go(func() error {
		return remote.Replicate(shipping, lake, store, remote.ShipOptions{Interval: time.Millisecond})
	})
	heir.Start(waiting)
	last := insert(4)
	heir.Expect("t", "1", "2", "3", "4")
	f.Eventually(confirmed(last))
	stop()
	f.Must(shipper.Wait())
	if heir.Copies("t") > 0 {
		t.Fatal("the table was copied anew")
	}
}
