package replica_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/internal/replica"
)

// writer is a table in a lake that ships to a store in memory.
type writer struct {
	*tabletest.Fixture
	store *storetest.Memory
}

func newWriter(t *testing.T, columns string, spec table.Spec) writer {
	t.Parallel()
	return writer{tabletest.New(t, columns, spec), storetest.NewMemory()}
}

func (w writer) ship() {
	w.OK(tabletest.ErrorOf(remote.Ship(w.T.Context(), w.Lake, w.store, remote.ShipOptions{})))
}

// shipAndClean leaves the remote with only its newest moment.
func (w writer) shipAndClean() {
	w.ship()
	w.OK(tabletest.ErrorOf(remote.Ship(w.T.Context(), w.Lake, w.store, remote.ShipOptions{Keep: time.Nanosecond})))
}

// objects returns the names in one of the remote's folders.
func (w writer) objects(folder string) (names []string) {
	objects, err := w.store.List(w.T.Context(), folder+"/", "")
	w.OK(err)
	for _, o := range objects {
		names = append(names, o.Name)
	}
	return names
}

// damage changes a byte in the middle of an object, and returns how to undo that.
func (w writer) damage(name string) (repair func()) {
	data, err := w.store.Get(w.T.Context(), name)
	w.OK(err)
	flip := func() {
		data[len(data)/2] ^= 1
		w.OK(w.store.Put(w.T.Context(), name, bytes.NewReader(data), int64(len(data))))
	}
	flip()
	return flip
}

// reader is the same table in a replica.
type reader struct {
	*tabletest.Fixture
	store *storetest.Faulty
	cache string
}

// open ships, and opens a replica. Unless the options say otherwise, it follows only when it is told to.
func (w writer) open(o replica.Options) reader {
	w.ship()
	store := storetest.Wrap(w.store)
	o.Store, o.FS, o.Logger = store, cmp.Or[disk.FS](o.FS, disk.OS{}), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Cache, o.CacheSize = cmp.Or(o.Cache, w.T.TempDir()), cmp.Or(o.CacheSize, 1<<30)
	o.MaxLag, o.Poll, o.Patience = cmp.Or(o.MaxLag, time.Hour), cmp.Or(o.Poll, time.Hour), cmp.Or(o.Patience, 20*time.Millisecond)
	follower, err := replica.Open(w.T.Context(), o)
	w.OK(err)
	opened, err := handle.Open(store.URL(), engine.Options{Replica: follower})
	w.OK(err)
	lake := (*table.Lake)(opened)
	w.T.Cleanup(func() { w.OK(lake.Close()) })
	return reader{(&tabletest.Fixture{T: w.T, Lake: lake}).With(lake.Table(w.T.Context(), "t")), store, o.Cache}
}

func (r reader) catchUp() error { return remote.CatchUp(r.T.Context(), r.Lake) }

func (r reader) scanError() error { return tabletest.LastError(r.Scan(r.T.Context(), table.Query{})) }

func (r reader) await(what string, done func(table.Replica) bool) {
	r.T.Helper()
	for deadline := time.Now().Add(time.Minute); !done(r.Described().Replica); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.T.Fatalf("the replica is not %s: %+v", what, r.Described().Replica)
		}
	}
}

func TestAReplicaReadsWhatWasShippedAndRefusesEveryChange(t *testing.T) {
	w, ctx := newWriter(t, "id int64, n int64", tabletest.KeyedBy("id")), t.Context()
	o := remote.ReplicaOptions{Cache: t.TempDir()}
	w.Fails(tabletest.ErrorOf(remote.OpenReplica(ctx, w.store, o)), table.ErrNotFound, "nothing has been shipped")
	w.Put("id,n 1,1 2,2")
	w.Put("id,n 1,10")
	w.ship()
	w.Put("id,n 3,3")

	store := storetest.Wrap(w.store)
	lake, err := remote.OpenReplica(ctx, store, o)
	w.OK(err)
	defer lake.Close()
	r := (&tabletest.Fixture{T: t, Lake: lake}).With(lake.Table(ctx, "t"))
	r.HasRows("1,10 2,2")
	r.Gets(table.Key{1}, "1,10")
	r.Gives(r.Scan(ctx, table.Query{At: table.AtCommit(1)}), "1,1 2,2")
	w.ship()
	w.OK(remote.CatchUp(ctx, lake))
	r.HasRows("1,10 2,2 3,3")

	for _, err := range []error{
		lake.Drop(ctx, "t"), lake.Maintain(ctx), tabletest.ErrorOf(r.Write(ctx, tabletest.Rows("id 2"))), r.Ack(ctx, "c", 1),
		tabletest.LastError(r.Changes(ctx, table.ChangeQuery{Consumer: "c"})),
		tabletest.ErrorOf(remote.Ship(ctx, lake, storetest.NewMemory(), remote.ShipOptions{})),
	} {
		w.Fails(err, table.ErrInvalid, "memory://remote is a replica", "tarn recover")
	}
	w.Equal(store.Counts().Writes, 0)

	for _, bad := range []remote.ReplicaOptions{{CacheSize: 1000}, {MaxLag: -1}, {Memory: 1}, {Cache: "s3://lakes/cache"}} {
		bad.Cache = cmp.Or(bad.Cache, o.Cache)
		w.Fails(tabletest.ErrorOf(remote.OpenReplica(ctx, store, bad)), table.ErrInvalid)
	}
}

func TestAReplicaCanBeBackedUp(t *testing.T) {
	w := scrambled(t, 20_000)
	dir := filepath.Join(t.TempDir(), "copy")
	w.OK(w.open(replica.Options{}).Lake.Backup(t.Context(), dir))
	lake, err := table.Open(dir, table.Options{MustExist: true})
	w.OK(err)
	defer lake.Close()
	w.With(lake.Table(t.Context(), "t")).HasScrambled(20_000, 20_000)
}

func TestAReadKeepsItsMomentWhateverTheWriterCleans(t *testing.T) {
	w, ctx := newWriter(t, "id int64, n int64", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,n 1,1")
	w.Sibling("u").Put("id,n 7,7")
	r := w.open(replica.Options{})
	pinned := r.Pinned(table.At{})
	moment, err := r.Lake.Snapshot(ctx, table.At{})
	w.OK(err)
	defer moment.Close()

	w.Put("id,n 1,2")
	w.ForgetHistory()
	w.OK(w.Lake.Drop(ctx, "u"))
	w.OK(w.Lake.Rename(ctx, "t", "u"))
	w.OK(w.Lake.Maintain(ctx))
	w.ship()
	w.OK(r.catchUp())

	r.With(r.Lake.Table(ctx, "u")).HasRows("1,2")
	r.Gives(pinned.Scan(ctx, table.Query{}), "1,1")
	for name, want := range map[string]string{"t": "1,1", "u": "7,7"} {
		then, err := moment.Table(ctx, name)
		w.OK(err)
		r.Gives(then.Scan(ctx, table.Query{}), want)
	}
	r.Fails(tabletest.LastError(r.Scan(ctx, table.Query{At: table.AtCommit(1)})), table.ErrExpired)
}

func TestAReplicaShowsOnlyWholeTransactions(t *testing.T) {
	w, ctx := newWriter(t, "id int64, n int64", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,n 1,0")
	w.Sibling("u").Put("id,n 1,0")
	r := w.open(replica.Options{Poll: time.Microsecond})
	const last = 30
	var reading sync.WaitGroup
	reading.Go(func() {
		for seen := [2]string{}; seen[0] != fmt.Sprint("1,", last); {
			moment, err := r.Lake.Snapshot(ctx, table.At{})
			w.OK(err)
			for i, name := range []string{"t", "u"} {
				then, err := moment.Table(ctx, name)
				w.OK(err)
				row, err := then.Get(ctx, table.Key{1})
				w.OK(err)
				seen[i] = tabletest.RowTexts(row)[0]
			}
			moment.Close()
			w.Equal(seen[0], seen[1])
			time.Sleep(100 * time.Microsecond)
		}
	})
	for n := 1; n <= last; n++ {
		tx := w.Begin(table.TxOptions{})
		w.In(tx, "t").Put(fmt.Sprint("id,n 1,", n))
		w.In(tx, "u").Put(fmt.Sprint("id,n 1,", n))
		w.OK(tabletest.ErrorOf(tx.Commit(ctx)))
		w.ship()
	}
	reading.Wait()
}

func TestAFollowerGetsEveryCommitOrIsToldThatOneHasExpired(t *testing.T) {
	w, ctx := newWriter(t, "id int64", tabletest.KeyedBy("id")), t.Context()
	r := w.open(replica.Options{Poll: time.Millisecond})
	var seen []int64
	for changes, err := range r.Changes(ctx, table.ChangeQuery{From: new(int64), Follow: true}) {
		if err != nil {
			w.Fails(err, table.ErrExpired)
			break
		}
		seen = append(seen, changes.Commit)
		w.Put(fmt.Sprint("id ", 2*len(seen)))
		if len(seen) == 3 {
			w.Put("id 1")
			w.ForgetHistory()
		}
		w.ship()
	}
	w.Equal(seen, []int64{0, 1, 2})
}

func TestChangesThatExpireWhileTheyAreReadAreNotSkipped(t *testing.T) {
	w, ctx := newWriter(t, "id int64", tabletest.KeyedBy("id")), t.Context()
	r := w.open(replica.Options{})
	const writers, commits = 16, 1040 // more than one answer of the timeline has
	var all sync.WaitGroup
	for range writers { // which share their syncs
		all.Go(func() {
			for range commits / writers {
				w.Put("id 1")
			}
		})
	}
	all.Wait()
	w.ship()
	w.OK(r.catchUp())
	var last int64
	for changes, err := range r.Changes(ctx, table.ChangeQuery{From: new(int64)}) {
		if err != nil {
			w.Fails(err, table.ErrExpired, fmt.Sprint("commit ", last+1))
			return
		}
		if w.Equal(changes.Commit, last+1); last == 0 {
			w.ForgetHistory()
			w.ship()
			w.OK(r.catchUp())
		}
		last++
	}
	t.Errorf("the changes ended at commit %d of %d, with no error", last, commits)
}

func TestAReplicaThatCleaningHasOvertakenStartsFromTheCheckpoint(t *testing.T) {
	w := newWriter(t, "id int64", tabletest.KeyedBy("id"))
	r := w.open(replica.Options{Poll: time.Millisecond})
	r.store.SetRule(func(storetest.Call) storetest.Fault { return storetest.Fault{Fail: true} })
	for id := range 3 {
		w.Put(fmt.Sprint("id ", id))
		w.shipAndClean()
	}
	w.Equal(len(w.objects("segments")), 1)
	r.store.SetRule(nil)
	r.await("at the newest commit", func(table.Replica) bool { return r.Described().Commit == 3 })
	r.HasRows("0 1 2")
}

func TestAStuckReplicaSaysSoAndStopsAnswering(t *testing.T) {
	w, ctx := newWriter(t, "id int64", tabletest.KeyedBy("id")), t.Context()
	w.Put("id 1")
	var logged bytes.Buffer
	r := w.open(replica.Options{Poll: time.Millisecond, MaxLag: 200 * time.Millisecond, Patience: time.Minute, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	r.Gets(table.Key{1}, "1")
	followed := make(chan error)
	go func() {
		followed <- tabletest.LastError(r.Changes(ctx, table.ChangeQuery{From: new(int64), Follow: true}))
	}()

	r.store.SetRule(func(storetest.Call) storetest.Fault { return storetest.Fault{Fail: true} })
	r.await("stuck", func(s table.Replica) bool { return s.Stuck && s.LastError != "" })
	since := r.Described().Replica.Current
	for _, err := range []error{
		r.scanError(), tabletest.ErrorOf(r.Get(ctx, table.Key{1})), tabletest.ErrorOf(r.Lake.Snapshot(ctx, table.At{})),
		tabletest.LastError(r.Log(ctx)), <-followed,
	} {
		w.Fails(err, remote.ErrUnavailable, "since "+since.Format(time.RFC3339), "the test failed this Get")
	}
	var page strings.Builder
	w.OK(r.Lake.WriteMetrics(ctx, &page))
	w.Equal(strings.Contains(page.String(), `tarn_replica_stuck{remote="memory://remote"} 1`), true)
	w.Equal(r.Described().Replica.Lag > 200*time.Millisecond, true)

	w.Put("id 2")
	w.ship()
	r.store.SetRule(nil)
	r.await("following", func(s table.Replica) bool { return !s.Stuck && s.LastError == "" })
	r.HasRows("1 2")
	w.OK(r.Lake.Close())
	w.Equal(strings.Count(logged.String(), "cannot follow"), 1)
}

func TestAReplicaThatWasPausedCatchesUpBeforeItAnswers(t *testing.T) {
	w := newWriter(t, "id int64", tabletest.KeyedBy("id"))
	r := w.open(replica.Options{MaxLag: 300 * time.Millisecond, Patience: time.Minute})
	w.Put("id 1")
	w.ship()
	r.await("overdue", func(s table.Replica) bool { return s.Stuck })
	r.Gets(table.Key{1}, "1")
}

func TestASegmentThatIsLostOrDamagedStopsAReplicaUntilACheckpoint(t *testing.T) {
	for how, harm := range map[string]func(writer, string){
		"lost":    func(w writer, name string) { w.OK(w.store.Delete(context.Background(), name)) },
		"damaged": func(w writer, name string) { w.damage(name) },
	} {
		t.Run(how, func(t *testing.T) {
			w := newWriter(t, "id int64", tabletest.KeyedBy("id"))
			r := w.open(replica.Options{})
			for id := range 2 {
				w.Put(fmt.Sprint("id ", id))
				w.ship()
			}
			name := w.objects("segments")[1]
			data, err := w.store.Get(t.Context(), name)
			w.OK(err)
			harm(w, name)
			w.Fails(r.catchUp(), table.ErrCorrupt, name)
			w.Fails(r.scanError(), table.ErrCorrupt, name)

			w.OK(w.store.Put(t.Context(), name, bytes.NewReader(data), int64(len(data))))
			w.shipAndClean()
			w.OK(w.store.Put(t.Context(), name, strings.NewReader("damaged"), 7))
			w.OK(r.catchUp())
			r.HasRows("0 1")
		})
	}
}

func TestAReplicaDoesNotPassToAnotherLake(t *testing.T) {
	w := newWriter(t, "id int64", tabletest.KeyedBy("id"))
	r := w.open(replica.Options{})
	all, err := w.store.List(t.Context(), "", "")
	w.OK(err)
	for _, o := range all {
		w.OK(w.store.Delete(t.Context(), o.Name))
	}
	w.Fails(r.catchUp(), table.ErrCorrupt, "has been removed")
	writer{tabletest.New(t, "id int64", tabletest.KeyedBy("id")), w.store}.ship()
	w.Fails(r.catchUp(), table.ErrInvalid, "another lake")
	w.Fails(r.scanError(), table.ErrInvalid, "another lake")
}

func TestAnIdleReplicaListsNothing(t *testing.T) {
	w := newWriter(t, "id int64", tabletest.KeyedBy("id"))
	r := w.open(replica.Options{Poll: time.Microsecond})
	before := r.store.Counts()
	r.await("polling", func(table.Replica) bool { return r.store.Counts().Calls > before.Calls+100 })
	w.Equal(r.store.Counts().Lists, before.Lists)
}
