package compaction

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarnlake/tarn/internal/disk/disktest"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// inMemory returns a timeline that has no socket, since its folder is not on disk.
func inMemory(t *testing.T) (*txnlog.Log, *disktest.FS) {
	fsys := disktest.New()
	log := must(txnlog.Open(filepath.Join(t.TempDir(), "lake"), txnlog.Options{FS: fsys, Create: true}))
	t.Cleanup(func() { _ = log.Close() })
	return log, fsys
}

// withHistory makes a table with two commits.
func withHistory(t *testing.T, log *txnlog.Log, n int) manifest.TableID {
	s := must(schema.Define(schema.Definition{Columns: must(schema.ParseColumns("n int64"))}))
	id := must(log.Create(t.Context(), txnlog.Spec{Name: fmt.Sprint("t", n), Index: manifest.NoIndex, Schema: s, Settings: schema.DefaultSettings()})).ID
	for range 2 {
		must(log.Commit(t.Context(), id, manifest.Write{Changes: manifest.Changes{Rows: 1}}))
	}
	return id
}

func (s *Service) states() (n int) {
	for range s.tables.Range {
		n++
	}
	return n
}

func TestALakeAtRestDoesNothingForEachTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // on a simulated clock
		const tables = 100
		log, fsys := inMemory(t)
		var ids []manifest.TableID
		for n := range tables {
			ids = append(ids, withHistory(t, log, n))
		}
		var events atomic.Int64 // each job that runs for a table reads the clock
		s := New(Options{Log: log, FS: fsys, Now: func() time.Time { events.Add(1); return time.Now() }})
		s.Start()
		defer s.Close()
		time.Sleep(2 * time.Minute)
		fsys.Intercept(func(disktest.Op) error { events.Add(1); return nil })
		events.Store(0)
		time.Sleep(10 * time.Minute)
		if n := events.Load(); n >= tables {
			t.Errorf("in ten minutes there were %d jobs and calls of the file system", n)
		}

		time.Sleep(schema.DefaultSettings().Retain)
		if head := must(log.Head(t.Context(), ids[0])); head.Oldest != head.Commit {
			t.Errorf("after retain the oldest commit is %d of %d", head.Oldest, head.Commit)
		}
		for _, id := range ids[1:] {
			if err := log.Drop(t.Context(), id); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(time.Second)
		if n := s.states(); n != 1 {
			t.Errorf("the service remembers %d tables, and one is left", n)
		}
	})
}

func TestAServiceThatIsNotStartedForgetsDroppedTablesToo(t *testing.T) {
	log, fsys := inMemory(t)
	s := New(Options{Log: log, FS: fsys})
	defer s.Close()
	for n := range 100 {
		id := withHistory(t, log, n)
		if err := s.Throttle(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		if err := log.Drop(t.Context(), id); err != nil {
			t.Fatal(err)
		}
	}
	if n := s.states(); n > 2*leastUntilPrune {
		t.Fatalf("the service remembers %d tables, and none is left", n)
	}
}
