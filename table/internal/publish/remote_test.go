package publish_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/table/remote"
)

// shipped is a table with position deletes, and a remote in a folder for its lake.
type shipped struct {
	subject
	lake  *table.Lake
	dir   string
	store *storetest.Faulty
}

func newShipped(t *testing.T) shipped {
	t.Parallel()
	s := shipped{lake: quietLake(t)}.shippingTo(t, t.TempDir()+"/the 100% remote")
	s.subject = create(t, s.lake, "t", "id int64, n int64", byID)
	s.write("id,n", series("#,#", 0, 100, 1))
	s.compact()
	s.change(-1)
	return s
}

func (s shipped) shippingTo(t *testing.T, dir string) shipped {
	folder, err := remote.Folder("file://" + strings.ReplaceAll(dir, "%", "%25"))
	ok(t, err)
	s.dir, s.store = dir, storetest.Wrap(folder)
	return s
}

// change publishes a new value for some rows.
func (s shipped) change(n int) {
	s.write("id,n", series(fmt.Sprint("#,", n), -n%5, 100, 5))
	s.publish()
}

func (s shipped) tryShip(keep time.Duration) error {
	_, err := remote.Ship(s.t.Context(), s.lake, s.store, remote.ShipOptions{Keep: keep})
	return err
}

// ship returns how many objects of Iceberg tables it wrote or removed.
func (s shipped) ship(keep time.Duration) int {
	s.t.Helper()
	var writes atomic.Int64
	s.store.SetRule(func(c storetest.Call) storetest.Fault {
		if (c.Op == storetest.Put || c.Op == storetest.Delete) && strings.HasPrefix(c.Name, "iceberg/") {
			writes.Add(1)
		}
		return storetest.Fault{}
	})
	ok(s.t, s.tryShip(keep))
	return int(writes.Load())
}

func (s shipped) glob(pattern string) []string {
	paths, err := filepath.Glob(s.dir + "/" + pattern)
	ok(s.t, err)
	return paths
}

func (s shipped) current(name string) metadata {
	s.t.Helper()
	return hinted(s.t, s.dir+"/iceberg/"+name+"/metadata/any")
}

// versions returns the rows of each metadata file, all of which must be whole, as must be the one that each hint names.
func (s shipped) versions() (rows [][]string) {
	s.t.Helper()
	for _, hint := range s.glob("iceberg/*/metadata/version-hint.text") {
		hinted(s.t, hint)
	}
	for _, path := range s.glob("iceberg/*/metadata/*.json") {
		var m metadata
		ok(s.t, json.Unmarshal(content(s.t, path), &m))
		rows = append(rows, m.rows(s.t, 0))
	}
	return rows
}

func (s shipped) has(pattern string, want int) {
	s.t.Helper()
	if paths := s.glob(pattern); len(paths) != want {
		s.t.Errorf("the remote should have %d of %s, and has %q", want, pattern, paths)
	}
}

func TestARemoteHasTheSnapshotOverItsOwnDataFiles(t *testing.T) {
	s := newShipped(t)
	published := s.rows("")
	s.write("id,n", "1000,1")
	if writes := s.ship(0); writes != 7 {
		t.Errorf("%d writes, for a file of deletes, three manifests, their list, the version and the hint", writes)
	}
	m := s.current("t")
	same(t, "the rows", m.rows(t, 0), published)
	for _, e := range m.entries(t, 0) {
		if folder := []string{"/data/", "/iceberg/t/"}[e.File.Content]; !strings.HasPrefix(e.File.Path, "file://"+s.dir+folder) {
			t.Errorf("%s is not in the remote's %s", e.File.Path, folder)
		}
	}
	d, err := s.Describe(t.Context())
	ok(t, err)
	same(t, "the locations", d.IcebergLocations, []string{"file://" + s.dir + "/iceberg/t"})

	s.write("id,n", "1001,1")
	if writes := s.ship(0); writes != 0 {
		t.Errorf("%d writes, though nothing was published", writes)
	}
	s.publish()
	if writes := s.ship(0); writes != 4 {
		t.Errorf("%d writes, for one manifest, the list, the version and the hint", writes)
	}
	same(t, "the later rows", s.current("t").rows(t, 0), s.rows(""))
	_, err = s.lake.Verify(t.Context())
	ok(t, err)
}

func TestARunningShipperFollowsPublishingRenamesAndDrops(t *testing.T) {
	s := newShipped(t)
	other := create(t, s.lake, "../other", "id int64, n int64", byID)
	var shipper sync.WaitGroup
	shipper.Go(func() {
		if err := remote.Replicate(t.Context(), s.lake, s.store, remote.ShipOptions{Interval: time.Millisecond}); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(shipper.Wait)
	shows := func(folders string, rows []string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			var names []string
			for _, path := range s.glob("iceberg/*/metadata/*") {
				names = append(names, filepath.Base(filepath.Dir(filepath.Dir(path))))
			}
			names = slices.Compact(names)
			if strings.Join(names, " ") == folders && len(s.glob("iceberg/*/metadata/*.text")) == len(names) &&
				slices.Equal(slices.Sorted(slices.Values(s.current(names[0]).rows(t, 0))), slices.Sorted(slices.Values(rows))) {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("the remote has %q, and should have %s, the first with %d rows", names, folders, len(rows))
			}
		}
	}
	shows("t", s.rows(""))
	s.change(-2)
	shows("t", s.rows(""))
	other.write("id,n", "1,1")
	other.publish()
	shows("=2E=2E=2Fother t", other.rows(""))
	ok(t, s.lake.Rename(t.Context(), "../other", "u"))
	shows("t u", s.rows(""))
	rows := other.rows("")
	ok(t, s.lake.Drop(t.Context(), "t"))
	ok(t, s.lake.Rename(t.Context(), "u", "t"))
	shows("t", rows)

	for quiet, deadline := false, time.Now().Add(time.Minute); !quiet; {
		before := s.store.Counts()
		time.Sleep(200 * time.Millisecond)
		if quiet = s.store.Counts() == before; time.Now().After(deadline) {
			t.Fatal("the shipper of an idle lake goes on making requests")
		}
	}
}

func TestCleaningKeepsTheSnapshotsOfTheMomentsThatItKeeps(t *testing.T) {
	s := newShipped(t)
	s.ship(0)
	s.compact()
	s.change(-2)
	s.clean()
	s.ship(0)
	kept := s.rows("")
	s.write("id,n", "1000,1")
	s.ship(0) // the oldest moment to be kept, whose snapshot is from the one before
	for _, path := range s.glob("segments/*") {
		ok(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	s.compact()
	s.change(-3)
	s.clean()
	s.ship(time.Hour)
	if versions := s.versions(); len(versions) != 2 {
		t.Errorf("the remote has %d versions, and needs 2", len(versions))
	} else {
		same(t, "the earlier version", versions[0], kept)
	}
	s.ship(time.Nanosecond)
	s.has("iceberg/t/metadata/*", 7)
	same(t, "the last version", s.versions()[0], s.rows(""))
}

func TestNoRequestLeavesMetadataThatNamesAMissingObject(t *testing.T) {
	s := newShipped(t)
	s.ship(0)
	var checking sync.Mutex
	checks, faults := 0, storetest.Random(1, 0.2)
	s.store.SetRule(func(c storetest.Call) storetest.Fault {
		checking.Lock()
		defer checking.Unlock()
		if c.Op == storetest.Put || c.Op == storetest.Delete {
			t.Run(fmt.Sprint("before ", c.N), func(t *testing.T) { shipped{subject: subject{t: t}, dir: s.dir}.versions() })
			checks++
		}
		return faults(c)
	})
	for round, name := range []string{"t", "u"} {
		s.compact()
		s.change(-2 - round)
		s.clean()
		if name != "t" {
			ok(t, s.lake.Rename(t.Context(), "t", name))
		}
		ok(t, s.tryShip(time.Nanosecond))
		same(t, "the rows", s.current(name).rows(t, 0), s.rows(""))
		s.has("iceberg/*/metadata/*", 7)
	}
	if checks < 28 {
		t.Errorf("only %d requests were checked", checks)
	}
}

func TestTheNextShipperWritesWhatTheRemoteHasLost(t *testing.T) {
	s := newShipped(t)
	s.ship(0)
	for i, pattern := range []string{"version-hint.text", "*.json", "*-snap-*", "*-manifest-*", "*-deletes-*", "../../../data/*", "*"} {
		if i%2 == 0 { // so that it comes back under another name
			s.write("id,n", "1000,1")
			s.write("_op,id", "-D,1000")
		}
		for _, path := range s.glob("iceberg/t/metadata/" + pattern) {
			ok(t, os.Remove(path))
		}
		if s.ship(0) == 0 {
			t.Errorf("nothing was written in place of %s", pattern)
		}
		same(t, "without "+pattern, s.current("t").rows(t, 0), s.rows(""))
	}
	moved := s.shippingTo(t, t.TempDir()+"/moved")
	ok(t, os.Rename(s.dir, moved.dir))
	moved.ship(0)
	same(t, "after the remote was moved", moved.current("t").rows(t, 0), s.rows(""))
}

// takeOver recovers the lake, and ships the copy with new rows.
func (s shipped) takeOver(publishing bool) shipped {
	dir, next := s.t.TempDir(), s.shippingTo(s.t, s.dir)
	_, err := remote.Recover(s.t.Context(), next.store, dir, remote.RecoverOptions{})
	ok(s.t, err)
	next.lake = openLake(s.t, dir, engine.Options{NoMaintenance: true})
	next.Table, err = next.lake.Table(s.t.Context(), "t")
	ok(s.t, err)
	if next.compact(); publishing {
		next.change(-9)
	}
	next.clean()
	next.ship(time.Nanosecond)
	return next
}

func TestARecoveredLakeKeepsItsSnapshotInEveryRemote(t *testing.T) {
	s := newShipped(t)
	s.change(-2)
	s.ship(0)
	published := s.rows("")
	next := s.takeOver(false)
	_, err := next.lake.Verify(t.Context())
	ok(t, err)
	same(t, "after the takeover", next.current("t").rows(t, 0), published)
	other := next.shippingTo(t, t.TempDir())
	other.ship(0)
	same(t, "in another remote", other.current("t").rows(t, 0), published)
}

func TestAShipperThatWasFencedMidwayLeavesTheTableToItsSuccessor(t *testing.T) {
	for _, stalledAt := range []string{"-manifest-", ".json", "version-hint"} {
		for _, publishing := range []bool{true, false} {
			t.Run(fmt.Sprint(stalledAt, publishing), func(t *testing.T) {
				s := newShipped(t)
				s.ship(0)
				s.change(-2)
				stalled, resume, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
				stall := sync.OnceFunc(func() {
					close(stalled)
					select {
					case <-resume:
					case <-t.Context().Done():
					}
				})
				s.store.SetRule(func(c storetest.Call) storetest.Fault {
					if c.Op == storetest.Put && strings.Contains(c.Name, stalledAt) {
						stall()
					}
					return storetest.Fault{}
				})
				go func() { ended <- s.tryShip(0) }()
				<-stalled
				next := s.takeOver(publishing)
				close(resume)
				if err := <-ended; !errors.Is(err, table.ErrFenced) {
					t.Errorf("the old lake's shipper ended with %v", err)
				}
				same(t, "the rows", next.current("t").rows(t, 0), next.rows(""))
				s.has("iceberg/t/metadata/*.json", 1)
			})
		}
	}
}

func TestATableThatCannotBeWrittenHoldsUpNeitherOthersNorCleaning(t *testing.T) {
	s := newShipped(t)
	s.ship(0)
	s.compact()
	s.change(-2)
	s.clean()
	other := create(t, s.lake, "other", "id int64", byID)
	other.write("id", "1")
	other.publish()
	_, err := remote.Ship(t.Context(), s.lake, refusing{s.store, "iceberg/t/"}, remote.ShipOptions{Keep: time.Nanosecond})
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), `table "t"`) {
		t.Errorf("shipping ended with %v", err)
	}
	s.has("segments/*", 1)
	s.has("iceberg/t/metadata/*", 0)
	same(t, "the other table", s.current("other").rows(t, 0), other.rows(""))
	s.ship(0)
	same(t, "once it can be written", s.current("t").rows(t, 0), s.rows(""))
}

// refusing is a store that takes no object whose name has some prefix.
type refusing struct {
	remote.Store
	prefix string
}

func (r refusing) Put(ctx context.Context, name string, content io.ReaderAt, size int64) error {
	if strings.HasPrefix(name, r.prefix) {
		return fs.ErrPermission
	}
	return r.Store.Put(ctx, name, content, size)
}

func openReplica(t *testing.T, store remote.Store) *table.Lake {
	t.Helper()
	replica, err := remote.OpenReplica(t.Context(), store, remote.ReplicaOptions{Cache: t.TempDir()})
	ok(t, err)
	t.Cleanup(func() { ok(t, replica.Close()) })
	return replica
}

func TestAReplicasCatalogServesWhatTheRemoteHas(t *testing.T) {
	s := newShipped(t)
	s.ship(0)
	catalog, err := iceberg.NewCatalog(openReplica(t, s.store), iceberg.CatalogOptions{Token: "secret"})
	ok(t, err)
	load := func(status int) (answer struct {
		Location string `json:"metadata-location"`
		Metadata metadata
	},
	) {
		t.Helper()
		w, q := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/v1/namespaces/tarn/tables/t", nil)
		q.Header.Set("Authorization", "Bearer secret")
		if catalog.ServeHTTP(w, q); w.Code != status {
			t.Fatalf("the catalog answered %d, not %d: %s", w.Code, status, w.Body)
		}
		ok(t, json.Unmarshal(w.Body.Bytes(), &answer))
		return answer
	}
	s.change(-2)
	s.ship(0)
	answer := load(http.StatusOK)
	same(t, "the rows", answer.Metadata.rows(t, 0), s.rows(""))
	version := strings.TrimPrefix(answer.Location, "file://")
	ok(t, os.Truncate(version, 100))
	load(http.StatusInternalServerError)
	ok(t, os.Remove(filepath.Dir(version)+"/version-hint.text"))
	load(http.StatusNotFound)
	s.ship(0)
	load(http.StatusOK)
}

func TestEachTableNameHasAFolderOfItsOwn(t *testing.T) {
	long, seen := strings.Repeat("é", 100), map[publish.RemoteFolder]bool{}
	for _, name := range []string{"a", "A", "a/b", "a=2Fb", "..", "a b", "a%20b", long + "x", long + "y"} {
		folder := publish.RemoteFolderOf(name)
		o, ours := publish.ParseRemoteObject(folder.Version(7))
		if seen[folder] || len(folder) > 255 || !ours || o != (publish.RemoteObject{Folder: folder, Segment: 7}) {
			t.Errorf("%q has the folder %s, whose version reads as %v", name, folder, o)
		}
		seen[folder] = true
	}
}
