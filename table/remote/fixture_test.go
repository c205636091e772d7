package remote_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
)

// shipping is a table, and a store for its lake.
type shipping struct {
	*tabletest.Fixture
	memory *storetest.Memory
	store  *storetest.Faulty
}

func newShipping(t *testing.T) shipping {
	t.Parallel()
	memory := storetest.NewMemory()
	return shipping{tabletest.New(t, "id int64, n int64, text string", tabletest.KeyedBy("id")), memory, storetest.Wrap(memory)}
}

// put commits rows, and returns the commit's time.
func (s shipping) put(rows string) time.Time {
	s.Put("id:int64,n:int64,text " + rows)
	return s.Described().Time
}

// putFile commits enough rows to make a file. They have the given n.
func (s shipping) putFile(n int64) {
	s.T.Helper()
	s.OK(tabletest.ErrorOf(s.Write(s.T.Context(), tabletest.ScrambledRows(0, 4000, n))))
}

func (s shipping) tryShip(o remote.ShipOptions) error {
	return tabletest.ErrorOf(remote.Ship(s.T.Context(), s.Lake, s.store, o))
}

func (s shipping) ship() remote.Shipped {
	s.T.Helper()
	shipped, err := remote.Ship(s.T.Context(), s.Lake, s.store, remote.ShipOptions{})
	s.OK(err)
	return shipped
}

// shipAndClean leaves the remote with only its newest moment.
func (s shipping) shipAndClean() {
	s.T.Helper()
	s.OK(s.tryShip(remote.ShipOptions{Keep: time.Nanosecond}))
}

// replicate ships until stop is called, which returns how that ended.
func (s shipping) replicate(o remote.ShipOptions) (stop func() error) {
	ctx, cancel := context.WithCancel(s.T.Context())
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = remote.Replicate(ctx, s.Lake, s.store, o)
	}()
	stop = func() error {
		cancel()
		<-ended
		return err
	}
	s.T.Cleanup(func() { _ = stop() })
	return stop
}

var quickly = remote.ShipOptions{Interval: time.Millisecond}

func (s shipping) waitShipped() {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), 2*time.Minute)
	defer cancel()
	s.OK(s.Lake.WaitShipped(ctx))
}

func (s shipping) eventually(what string, holds func() bool) {
	s.T.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.T.Fatalf("waited in vain until %s", what)
		}
	}
}

func (s shipping) tryRecover(o remote.RecoverOptions) error {
	return tabletest.ErrorOf(remote.Recover(s.T.Context(), s.store, filepath.Join(s.T.TempDir(), "lake"), o))
}

// recovered returns the table in a lake that is recovered and verified, with its own door to the same store.
func (s shipping) recovered(o remote.RecoverOptions) shipping {
	s.T.Helper()
	dir := s.T.TempDir()
	s.OK(tabletest.ErrorOf(remote.Recover(s.T.Context(), s.memory, dir, o)))
	return s.opened(dir)
}

func (s shipping) newest() shipping {
	s.T.Helper()
	return s.recovered(remote.RecoverOptions{})
}

func (s shipping) opened(dir string) shipping {
	s.T.Helper()
	lake, err := table.Open(dir, table.Options{NoMaintenance: true, MustExist: true})
	s.OK(err)
	s.T.Cleanup(func() { s.OK(lake.Close()) })
	s.OK(tabletest.ErrorOf(lake.Verify(s.T.Context())))
	f := s.With(lake.Table(s.T.Context(), "t"))
	f.Dir, f.Lake = dir, lake
	return shipping{f, s.memory, storetest.Wrap(s.memory)}
}

func (s shipping) remote() table.Remote {
	s.T.Helper()
	remotes, err := s.Lake.Remotes(s.T.Context())
	s.OK(err)
	s.Equal(len(remotes), 1)
	return remotes[0]
}

func (s shipping) objects(prefix string) []string { return s.objectsIn(s.memory, prefix) }

func (s shipping) objectsIn(store remote.Store, prefix string) (names []string) {
	s.T.Helper()
	objects, err := store.List(s.T.Context(), prefix, "")
	s.OK(err)
	for _, o := range objects {
		names = append(names, o.Name)
	}
	return names
}

// onCall gives a fault to the calls of one kind whose names start with a prefix. It may block.
func (s shipping) onCall(op storetest.Op, prefix string, fault func() storetest.Fault) {
	s.store.SetRule(func(c storetest.Call) storetest.Fault {
		if c.Op != op || !strings.HasPrefix(c.Name, prefix) {
			return storetest.Fault{}
		}
		return fault()
	})
}
