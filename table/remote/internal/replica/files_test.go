package replica_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/store/storetest"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/remote/internal/replica"
)

// scrambled returns a writer whose one bucket has so many rows.
func scrambled(t *testing.T, rows int) writer {
	w := newWriter(t, tabletest.ScrambledColumns, tabletest.KeyedBy("id"))
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, rows, 1))))
	return w
}

// cached returns the pieces in the cache, and the room that all its files take.
func (r reader) cached() (pieces []string, bytes int64) {
	r.OK(filepath.Walk(r.cache, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		if strings.HasSuffix(path, ".piece") {
			pieces = append(pieces, path)
		}
		return nil // a file may be evicted meanwhile
	}))
	return pieces, bytes
}

// fetches returns how many bytes some work fetches.
func (r reader) fetches(work func()) int64 {
	before := r.store.Counts().Fetched
	work()
	return r.store.Counts().Fetched - before
}

func TestOnlyTheColumnsThatAreReadAreFetchedAndOnlyOnce(t *testing.T) {
	const rows = 150_000
	w := scrambled(t, rows)
	r, size := w.open(replica.Options{}), w.Described().LiveBytes
	narrow := r.fetches(func() { w.OK(tabletest.LastError(r.Scan(t.Context(), table.Query{Columns: []string{"n"}}))) })
	rest := r.fetches(func() { r.HasScrambled(rows, rows) })
	if narrow > size/5 || narrow+rest > size {
		t.Errorf("of %d bytes, one small column fetched %d, and the others %d", size, narrow, rest)
	}
	other := w.open(replica.Options{Cache: r.cache})
	w.Equal(other.fetches(func() { other.HasScrambled(rows, rows) }), 0)
}

// Requests are let through in rounds, each of all that are waiting, so the count of rounds is that of the delays in a row.
func TestAColdReadWaitsForFewRequestsInARow(t *testing.T) {
	const rows, buckets = 100_000, 16
	w := newWriter(t, tabletest.ScrambledColumns, table.Spec{Key: []string{"id"}, Index: table.IndexBucket, Buckets: buckets})
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, rows, 1))))
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, rows/10, 1))))
	var keys []table.Key
	for _, row := range tabletest.RowTexts(tabletest.ScrambledRows(rows-200, rows, 1)) {
		keys = append(keys, table.Key{strings.Split(row, ",")[0]})
	}
	for name, read := range map[string]func(reader) error{
		"scan": reader.scanError,
		"filtered": func(r reader) error {
			return tabletest.LastError(r.Scan(t.Context(), table.Query{Where: "n = 1", Threads: 1}))
		},
		"lookup": func(r reader) error {
			_, found, err := r.Lookup(t.Context(), keys)
			r.Equal(len(found), len(keys))
			return err
		},
	} {
		r := w.open(replica.Options{})
		var mu sync.Mutex
		rounds, round := 0, (chan struct{})(nil)
		var timer *time.Timer
		r.store.SetRule(func(storetest.Call) storetest.Fault {
			const quiet = 40 * time.Millisecond
			mu.Lock()
			if timer == nil || !timer.Stop() {
				rounds, round = rounds+1, make(chan struct{})
			}
			mine := round
			timer = time.AfterFunc(quiet, func() { close(mine) })
			mu.Unlock()
			<-mine
			return storetest.Fault{}
		})
		w.OK(read(r))
		mu.Lock()
		if rounds >= buckets {
			t.Errorf("%s: %d rounds of requests for %d buckets", name, rounds, buckets)
		}
		mu.Unlock()
	}
}

func TestACacheStaysWithinItsSizeAndRemovesOnlyItsOwnFiles(t *testing.T) {
	const rows, limit = 150_000, 1 << 20
	w, dir := scrambled(t, rows), t.TempDir()
	own := filepath.Join(dir, "notes", "old.piece")
	w.OK(os.Mkdir(filepath.Dir(own), 0o777))
	w.OK(os.WriteFile(own, nil, 0o666))
	w.Equal(w.Described().LiveBytes > 2*limit, true)
	var both sync.WaitGroup
	for range 2 {
		r := w.open(replica.Options{Cache: dir, CacheSize: limit})
		r.store.SetRule(func(storetest.Call) storetest.Fault {
			if _, bytes := r.cached(); bytes > limit {
				t.Errorf("the cache has %d bytes", bytes)
			}
			return storetest.Fault{}
		})
		both.Go(func() { r.HasScrambled(rows, rows) })
	}
	both.Wait()
	w.OK(tabletest.ErrorOf(os.Stat(own)))
}

func TestACacheThatIsDamagedOrEmptiedIsFilledAgain(t *testing.T) {
	const rows = 50_000
	w := scrambled(t, rows)
	r := w.open(replica.Options{})
	r.HasScrambled(rows, rows)
	pieces, _ := r.cached()
	data, err := os.ReadFile(pieces[0])
	w.OK(err)
	data[len(data)/3] ^= 1
	w.OK(os.WriteFile(pieces[0], data, 0o666))
	other := w.open(replica.Options{Cache: r.cache})
	w.Equal(other.fetches(func() { other.HasScrambled(rows, rows) }) > 0, true)

	w.OK(os.Truncate(pieces[0], 10))
	other.HasScrambled(rows, rows)
	w.OK(os.RemoveAll(filepath.Dir(pieces[0])))
	other.HasScrambled(rows, rows)
	r.HasScrambled(rows, rows)
}

type fullDisk struct{ disk.OS }

func (fullDisk) OpenWrite(string) (disk.File, error) { return nil, syscall.ENOSPC }

func TestReadsGoOnWhenTheCacheCannotBeWritten(t *testing.T) {
	scrambled(t, 50_000).open(replica.Options{FS: fullDisk{}}).HasScrambled(50_000, 50_000)
}

func TestADataFileThatIsDamagedOrMissingIsNamed(t *testing.T) {
	const rows = 50_000
	w := scrambled(t, rows)
	warm := w.open(replica.Options{})
	warm.HasScrambled(rows, rows)
	name := w.objects("data")[0]
	url := w.store.URL() + "/" + name

	repair := w.damage(name)
	r := w.open(replica.Options{})
	w.Fails(r.scanError(), table.ErrCorrupt, url, "damaged")
	found, err := warm.Lake.Verify(t.Context())
	w.Fails(err, table.ErrCorrupt, url)
	w.Equal(found.Damage[0].File, url)
	repair()
	r.HasScrambled(rows, rows)
	w.OK(tabletest.ErrorOf(warm.Lake.Verify(t.Context())))

	r = w.open(replica.Options{})
	w.OK(w.store.Put(t.Context(), name, strings.NewReader("short"), 5))
	w.Fails(r.scanError(), table.ErrCorrupt, url, "cut short")
	w.OK(w.store.Delete(t.Context(), name))
	w.Fails(r.scanError(), table.ErrCorrupt, url, "missing")
	w.ship()
	w.OK(r.catchUp())
	r.HasScrambled(rows, rows)
}

func TestAFileThatWasCleanedAwayIsExpiredAndALookupStartsAgain(t *testing.T) {
	w := scrambled(t, 20_000)
	r, looker := w.open(replica.Options{}), w.open(replica.Options{})
	pinned := r.Pinned(table.At{})
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, 20_000, 2))))
	w.ForgetHistory()
	w.shipAndClean()
	w.Fails(tabletest.LastError(pinned.Scan(t.Context(), table.Query{})), table.ErrExpired, "cleaned away")
	r.HasScrambled(20_000, 40_000)
	row := tabletest.RowTexts(tabletest.ScrambledRows(5, 6, 2))[0]
	looker.Gets(table.Key{strings.Split(row, ",")[0]}, row)
}

func TestAnEraseReachesTheCacheOfARunningReplicaAndOfOneThatIsOpenedLater(t *testing.T) {
	w := scrambled(t, 20_000)
	running, stopped := w.open(replica.Options{}), w.open(replica.Options{})
	running.HasScrambled(20_000, 20_000)
	stopped.HasScrambled(20_000, 20_000)
	w.OK(stopped.Lake.Close())
	pieces, _ := running.cached()
	w.Equal(len(pieces) > 0, true)

	w.OK(tabletest.ErrorOf(w.Erase(t.Context(), table.EraseOptions{Where: "id = 0"})))
	later := w.open(replica.Options{Cache: stopped.cache})
	w.OK(running.catchUp())
	for _, r := range []reader{running, later} {
		pieces, _ := r.cached()
		w.Equal(pieces, []string{})
		r.HasScrambled(19_999, 19_999)
	}
}

func TestAReadOutlastsABriefOutageAndEndsWithItsLake(t *testing.T) {
	w := scrambled(t, 20_000)
	r := w.open(replica.Options{Patience: time.Minute})
	var failures atomic.Int64
	r.store.SetRule(func(storetest.Call) storetest.Fault { return storetest.Fault{Cut: failures.Add(1) < 4} })
	r.HasScrambled(20_000, 20_000)

	r = w.open(replica.Options{})
	r.store.SetRule(func(storetest.Call) storetest.Fault { return storetest.Fault{Fail: true} })
	w.Fails(r.scanError(), remote.ErrUnavailable, "data/")
	closing := sync.OnceFunc(func() { go r.Lake.Close() })
	r.store.SetRule(func(storetest.Call) storetest.Fault {
		closing()
		return storetest.Fault{Delay: time.Hour}
	})
	w.Fails(r.scanError(), table.ErrClosed)
}
