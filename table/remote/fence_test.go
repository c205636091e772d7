package remote_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
)

func TestAStoreThatIgnoresConditionalWritesIsRefused(t *testing.T) {
	s := newShipping(t)
	s.store.SetRule(func(storetest.Call) storetest.Fault { return storetest.Fault{Overwrite: true} })
	s.Fails(s.tryShip(remote.ShipOptions{}), table.ErrInvalid, "ignores conditional writes")
	s.Fails(remote.Replicate(t.Context(), s.Lake, s.store, quickly), table.ErrInvalid, "ignores conditional writes")
	s.Equal(s.objects(""), []string{"probe"})
	s.Equal(len(s.Described().Remotes), 0)
}

// locked is a store whose credentials can be wrong.
type locked struct {
	remote.Store
	wrong atomic.Bool
}

func (l *locked) List(ctx context.Context, prefix, after string) ([]remote.Object, error) {
	if l.wrong.Load() {
		return nil, fault.Invalidf("access denied")
	}
	return l.Store.List(ctx, prefix, after)
}

func TestWrongCredentialsAreRefusedAtOnceAndLapsedOnesAreWaitedOut(t *testing.T) {
	s := newShipping(t)
	store := &locked{Store: s.memory}
	s.store = storetest.Wrap(store)
	store.wrong.Store(true)
	s.Fails(s.tryShip(remote.ShipOptions{}), table.ErrInvalid, "access denied")
	s.Fails(remote.Replicate(t.Context(), s.Lake, s.store, quickly), table.ErrInvalid, "access denied")
	s.Equal(s.store.Counts().Calls, 2)

	store.wrong.Store(false)
	s.replicate(quickly)
	s.waitShipped()
	store.wrong.Store(true)
	s.put("1,1,a")
	s.eventually("the failure shows", func() bool { return s.remote().LastError == "access denied" })
	store.wrong.Store(false)
	s.waitShipped()
}

func TestAShipperKnowsItsOwnSegment(t *testing.T) {
	s := newShipping(t)
	s.store.SetRule(func(storetest.Call) storetest.Fault { return storetest.Fault{Repeat: true} })
	s.put("1,1,a")
	s.ship()

	// It dies before it learns that its segment was written.
	s.put("2,2,b")
	ctx, cancel := context.WithCancel(t.Context())
	s.onCall(storetest.Create, "segments/", func() storetest.Fault {
		s.onCall(storetest.List, "", func() storetest.Fault { cancel(); return storetest.Fault{Fail: true} })
		return storetest.Fault{}
	})
	s.Fails(tabletest.ErrorOf(remote.Ship(ctx, s.Lake, s.store, remote.ShipOptions{})), context.Canceled)
	s.Equal(len(s.objects("segments/")), 2)
	s.OK(s.Lake.Close())
	s = s.opened(s.Dir)
	s.put("3,3,c")
	s.ship()
	s.newest().HasRows("1,1,a 2,2,b 3,3,c")
}

func TestARecoveredCopyTakesOverAndFencesTheOldLake(t *testing.T) {
	s := newShipping(t)
	s.put("1,1,a")
	ended := make(chan error, 1)
	go func() { ended <- remote.Replicate(t.Context(), s.Lake, s.store, quickly) }()
	s.waitShipped()
	heir, rival := s.newest(), s.newest()
	heir.ship() // though it has nothing new

	s.put("2,2,old")
	s.Fails(<-ended, table.ErrFenced, "taken over")
	s.Fails(s.Lake.WaitShipped(t.Context()), table.ErrFenced)
	s.Fails(s.tryShip(remote.ShipOptions{}), table.ErrFenced)
	s.Equal(s.remote().Fenced, true)
	s.HasRows("1,1,a 2,2,old")
	s.Fails(rival.tryShip(remote.ShipOptions{}), table.ErrFenced, "since this one was recovered")

	heir.put("2,2,new")
	heir.ship()
	s.newest().HasRows("1,1,a 2,2,new")
}

func TestEveryOtherLakeIsRefused(t *testing.T) {
	s := newShipping(t)
	first := s.put("1,1,a")
	s.ship()
	s.OK(s.Lake.Close())
	copied := t.TempDir()
	s.OK(os.CopyFS(copied, os.DirFS(s.Dir)))
	s = s.opened(s.Dir)
	s.put("2,2,b")
	s.ship()
	backup := t.TempDir()
	s.OK(s.Lake.Backup(t.Context(), backup))
	before := s.objects("")

	stranger := shipping{tabletest.New(t, "id int64", table.Spec{}), s.memory, s.store}
	for _, other := range []shipping{stranger, s.opened(backup), s.recovered(remote.RecoverOptions{At: first})} {
		s.Fails(other.tryShip(remote.ShipOptions{}), table.ErrInvalid, "belongs to another lake")
		s.Fails(remote.Replicate(t.Context(), other.Lake, s.store, quickly), table.ErrInvalid, "belongs to another lake")
	}
	s.Fails(s.opened(copied).tryShip(remote.ShipOptions{}), table.ErrFenced)
	s.Equal(s.objects(""), before)
}

func TestACopyOfTheFolderShipsOnlyOnceTheLakeIsGone(t *testing.T) {
	s := newShipping(t)
	s.put("1,1,a")
	s.ship()
	s.OK(s.Lake.Close())
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	s.OK(os.CopyFS(dir, os.DirFS(s.Dir)))
	copied := s.opened(dir)
	copied.put("2,2,copy")
	s.Fails(copied.tryShip(remote.ShipOptions{}), table.ErrInvalid, "of which this is a copy")
	s.Fails(remote.Replicate(t.Context(), copied.Lake, s.store, quickly), table.ErrInvalid, s.Dir)

	s.OK(os.Symlink(s.Dir, link))
	same := s.opened(link)
	same.ship()
	s.OK(same.Lake.Close())
	s.newest().HasRows("1,1,a")

	s.OK(os.Rename(s.Dir, filepath.Join(t.TempDir(), "old")))
	copied.ship()
	s.newest().HasRows("1,1,a 2,2,copy")
}

func TestALakeReturnsToARemoteThatAnotherStoreHadTheURLOf(t *testing.T) {
	s := newShipping(t)
	s.ship()
	s.OK(tabletest.ErrorOf(remote.Ship(t.Context(), s.Lake, storetest.NewMemory(), remote.ShipOptions{})))
	s.put("1,1,a")
	s.ship()
	s.Equal(s.remote().Lag, time.Duration(0))
	s.newest().HasRows("1,1,a")
}

func TestCleaningDoesNotReopenTheFence(t *testing.T) {
	s := newShipping(t)
	s.put("1,1,a")
	s.ship()
	heir := s.newest()
	s.put("2,2,old")
	// The old lake stalls in its write of segment 2, until the heir has written that number and cleaned it away.
	s.onCall(storetest.Create, "segments/", sync.OnceValue(func() storetest.Fault {
		heir.ship()
		heir.put("2,2,new")
		heir.shipAndClean()
		return storetest.Fault{}
	}))
	s.Fails(s.tryShip(remote.ShipOptions{}), table.ErrFenced)
	s.Equal(len(s.objects("segments/")), 2) // the write itself succeeded
	s.Fails(s.Lake.WaitShipped(t.Context()), table.ErrFenced)
	s.newest().HasRows("1,1,a 2,2,new")
	s.recovered(remote.RecoverOptions{At: time.Now()}).HasRows("1,1,a 2,2,new")
	heir.shipAndClean()
	s.Equal(len(s.objects("segments/")), 1)
}
