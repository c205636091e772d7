package postgres_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/source"
	"github.com/tarnlake/tarn/source/postgres"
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
	f.write("t", "id\n2\n") // another writer puts the lake ahead of the remote, but not the mirror
	f.Must(f.Once(waiting))
	f.Eventually(confirmed(shipped))

	// A shipment in the middle of one run does not let the next tell of where that ended.
	running, stopRunning := context.WithCancel(ctx)
	var mirror errgroup.Group
	mirror.Go(func() error { return postgres.Mirror(running, f.Lake, f.URL, waiting) })
	insert(3)
	f.Expect("t", "1", "2", "3")
	_, err = remote.Ship(ctx, f.Lake, store, remote.ShipOptions{})
	f.Must(err)
	lost := insert(4)
	f.Expect("t", "1", "2", "3", "4")
	stopRunning()
	f.Must(mirror.Wait())
	f.Must(f.Once(waiting))
	if confirmed(lost)() == nil {
		t.Fatal("the source was told of a position that was not shipped")
	}

	heir := f.RecoveredFrom(store)
	heir.Expect("t", "1", "2", "3")
	shipping, stop := context.WithCancel(ctx)
	var shipper errgroup.Group
	shipper.Go(func() error {
		return remote.Replicate(shipping, heir.Lake, store, remote.ShipOptions{Interval: time.Millisecond})
	})
	heir.Start(waiting)
	last := insert(5)
	heir.Expect("t", "1", "2", "3", "4", "5")
	f.Eventually(confirmed(last))
	stop()
	f.Must(shipper.Wait())
	if heir.Copies("t") > 0 {
		t.Fatal("the table was copied anew")
	}
}

func TestAMirrorThatDoesNotWaitForTheRemoteWarnsAndIsCopiedAnewInARecoveredLake(t *testing.T) {
	f := newFixture(t, oneTable)
	f.CatchUp()
	f.addGroup("t", "ml", "score")
	f.write("t", "id,score\n1,10\n", "ml")
	heir := f.Recovered()
	f.Exec("INSERT INTO t VALUES (2)")
	f.CatchUp()
	f.ExpectSaid("without --wait-for-remote")

	f.refuses(heir.Once(source.Options{}), "before the slot's", "--recopy '*'")
	f.Must(heir.Once(source.Options{Recopy: []string{"*"}}))
	heir.Expect("t", "1|10", "2|(null)")
}

func TestAMirrorThatWaitsInVainSaysSoAndLetsTheServerStop(t *testing.T) {
	f := fixtureOn(t, ownServer(t), oneTable)
	f.Start(source.Options{WaitForRemote: true})
	f.ExpectSaid("nothing is shipping")
	f.server.Stop() // it waits for each reader of its log to acknowledge all of it, or to leave
}
