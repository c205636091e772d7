package txnlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/disk"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
)

// listingFS tells a test of each folder of data that is listed.
type listingFS struct {
	disk.FS
	listed atomic.Pointer[func(dir string)]
}

func (f *listingFS) List(dir string) ([]string, error) {
	if listed := f.listed.Load(); listed != nil && strings.Contains(dir, "/data") {
		(*listed)(dir)
	}
	return f.FS.List(dir)
}

// during returns the folders that work lists, by their last names.
func (f *listingFS) during(work func()) (dirs []string) {
	f.listed.Store(new(func(dir string) { dirs = append(dirs, filepath.Base(dir)) }))
	defer f.listed.Store(nil)
	work()
	return dirs
}

func openWith(t *testing.T, dir string, o Options) *Log {
	t.Helper()
	o.Create = true
	l, err := Open(dir, o)
	ok(t, err)
	t.Cleanup(func() { ok(t, l.Close()) })
	return l
}

func createMany(t *testing.T, l *Log, n int) (ids []manifest.TableID) {
	t.Helper()
	for i := range n {
		ids = append(ids, createNamed(t, l, fmt.Sprint("t", i)))
	}
	return ids
}

var oneRow = manifest.Write{Changes: manifest.Changes{Rows: 1}}

func TestANameIsFoundInAnyCaseWithoutTheOthers(t *testing.T) {
	dir := t.TempDir()
	first, other := open(t, dir), open(t, dir)
	for _, name := range []string{"Aé_1", "AÉ_1", "Aé_", "Aé_12", "aé_1", "aé?1", "b", "B"} {
		createNamed(t, first, name)
	}
	for like, want := range map[string]string{"Aé_1": "[{Aé_1 1} {aé_1 5}]", "b": "[{B 8} {b 7}]", "a": "[]", "c": "[]"} {
		if got, err := other.TablesLike(t.Context(), like); err != nil || fmt.Sprint(got) != want {
			t.Errorf("like %q are %v, with the error %v; want %s", like, got, err, want)
		}
	}
}

func TestARegularSweepListsOnlyTheFoldersThatMayHaveLeftovers(t *testing.T) {
	dir, ctx, fsys := t.TempDir(), t.Context(), &listingFS{FS: disk.OS{}}
	var ahead atomic.Int64
	l := openWith(t, dir, Options{FS: fsys, Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }})
	ids := createMany(t, l, 3)
	lists := func(when, want string) {
		t.Helper()
		if got := strings.Join(fsys.during(func() { ok(t, l.SweepDue(ctx)) }), " "); got != want {
			t.Fatalf("%s a sweep lists %q, want %q", when, got, want)
		}
	}
	lists("at first", "data 1 2 3")
	lists("at rest", "")

	r := l.Reserve()
	path, _ := newFile(t, l, r, ids[1])
	_, err := l.Commit(ctx, ids[1], oneRow)
	ok(t, err)
	lists("after a commit", "2")
	exists(t, path, true)
	r.Release()
	lists("after a file was spared", "2")
	exists(t, path, false)

	pin, err := l.Pin(ctx, ids[2])
	ok(t, errors.Join(err, l.Drop(ctx, ids[2])))
	lists("while a dropped table is read", "3")
	pin.Release()
	ok(t, l.SweepDue(ctx))
	exists(t, ids[2].Dir(dir), false)
	lists("at rest again", "")

	ok(t, os.WriteFile(filepath.Join(dir, "sessions", "8000000000000001.session"), nil, 0o666))
	lists("after a process has died", "data 1 2")
	ahead.Store(int64(time.Hour))
	lists("after an hour", "data 1 2")
}

func TestWritersGoOnWhileASweepListsFolders(t *testing.T) {
	dir, ctx, fsys := t.TempDir(), t.Context(), &listingFS{FS: disk.OS{}}
	l := openWith(t, dir, Options{FS: fsys})
	other, id := open(t, dir), create(t, l)
	var paths []string
	fsys.listed.Store(new(func(string) { // it would never return if the sweep kept commits waiting
		r := other.Reserve()
		committed, w := newFile(t, other, r, id)
		_, err := other.Commit(ctx, id, w)
		ok(t, err)
		r.Release()
		unfinished, _ := newFile(t, other, other.Reserve(), id)
		paths = append(paths, committed, unfinished)
	}))
	if files, _, err := l.Sweep(ctx, 0); files != 0 || err != nil || len(paths) == 0 {
		t.Fatalf("the sweep removed %d of %d files, with the error %v", files, len(paths), err)
	}
}

func TestAnotherProcessForgetsDroppedTables(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	first, other := open(t, dir), open(t, dir)
	ids := createMany(t, first, 10)
	copies := func(want int) {
		t.Helper()
		for range 2 {
			_, err := other.Head(ctx, ids[0])
			ok(t, err)
		}
		var n int
		for range other.copies.tables.Range {
			n++
		}
		if n != want {
			t.Fatalf("it has %d copies, want %d", n, want)
		}
	}
	for _, id := range ids {
		_, err := other.Head(ctx, id)
		ok(t, err)
	}
	copies(10)
	for _, id := range ids[5:] {
		ok(t, first.Drop(ctx, id))
	}
	copies(5)
	ok(t, errors.Join(first.Drop(ctx, ids[4]), first.Close()))
	open(t, dir)
	copies(1)
}

func TestFollowersOfManyTablesAreWokenByCommitsAndDrops(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	first, other := open(t, dir), open(t, dir)
	ids := createMany(t, first, 40)
	var followers sync.WaitGroup
	for i := range 400 {
		followers.Go(func() {
			table := i % len(ids)
			head, err := other.Wait(ctx, ids[table], 0)
			if dropped := table%2 == 1; dropped != errors.Is(err, fault.ErrNotFound) || !dropped && (err != nil || head.Commit != 1) {
				t.Errorf("waiting for table %d gives %v and %v", table, head, err)
			}
		})
	}
	for waiting := 0; waiting < 400; time.Sleep(time.Millisecond) {
		other.waiters.mu.Lock()
		waiting = 0
		for _, w := range other.waiters.byTable {
			waiting += w.count
		}
		other.waiters.mu.Unlock()
	}
	for i := 0; i < len(ids); i += 2 {
		_, err := other.Commit(ctx, ids[i], oneRow)
		ok(t, errors.Join(err, first.Drop(ctx, ids[i+1])))
	}
	followers.Wait()
}

func TestATransactionPassesTheCommitsThatWaitForItsHold(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	first, other := open(t, dir), open(t, dir)
	id, r := create(t, first), other.Reserve()
	write := func() manifest.Write {
		_, w := newFile(t, other, r, id)
		w.Upserts = 1
		return w
	}
	_, err := first.Commit(ctx, id, write())
	ok(t, err)
	w := write()
	w.Transaction = &manifest.Transaction{ID: r.NewFile(), Hold: time.Hour}
	if outcome, err := other.Commit(ctx, id, w); err != nil || len(outcome.Unchecked) != 1 {
		t.Fatalf("the transaction gives %+v and %v", outcome, err)
	}
	// As if commits that wait for the hold had taken all the room. The hold cannot free this by running out.
	for range cap(other.queues.commits) {
		ok(t, other.enter(ctx, other.queues.commits))
	}
	pin, err := other.PinRange(ctx, id, 0, 1)
	ok(t, err)
	pin.Release()
	w.Transaction.CheckedThrough = 1
	if outcome, err := other.Commit(ctx, id, w); err != nil || outcome.Commit.Number != 2 {
		t.Fatalf("the transaction gives %+v and %v", outcome, err)
	}
}
