package txnlog

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog/internal/owner"
	"github.com/tarnlake/tarn/txnlog/internal/session"
	"github.com/tarnlake/tarn/txnlog/internal/store"
	"github.com/tarnlake/tarn/txnlog/internal/wire"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Log {
	t.Helper()
	return openWith(t, dir, Options{})
}

func create(t *testing.T, l *Log) manifest.TableID { return createNamed(t, l, "t") }

func createNamed(t *testing.T, l *Log, name string) manifest.TableID {
	t.Helper()
	columns, err := schema.ParseColumns("n int64")
	ok(t, err)
	s, err := schema.Define(schema.Definition{Columns: columns})
	ok(t, err)
	table, err := l.Create(t.Context(), Spec{Name: name, Index: manifest.NoIndex, Schema: s, Settings: schema.DefaultSettings()})
	ok(t, err)
	return table.ID
}

// newFile makes a file, and returns its path and the write that adds it.
func newFile(t *testing.T, l *Log, r Reservation, id manifest.TableID) (string, manifest.Write) {
	t.Helper()
	f := manifest.File{ID: r.NewFile(), Kind: manifest.Log, Size: 1}
	path := filepath.Join(id.Dir(l.dir), f.Name())
	ok(t, os.WriteFile(path, []byte{0}, 0o666))
	return path, manifest.Write{Changes: manifest.Changes{
		Rows: 1, Parts: []manifest.Part{{Blocks: []manifest.Block{{File: f, Rows: 1, Bytes: 1, Bucket: manifest.Whole}}}},
	}}
}

func exists(t *testing.T, path string, want bool) {
	t.Helper()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) == want {
		t.Fatalf("%s exists: %v, want %v", path, !want, want)
	}
}

func TestARequestThatIsRepeatedToTheNextOwnerAppliesOnce(t *testing.T) {
	dir := t.TempDir()
	first, second := open(t, dir), open(t, dir)
	id := create(t, first)
	_, w := newFile(t, second, second.Reserve(), id)
	h := wire.Header{Op: owner.Write.Number(), ID: second.slots.take(second.session.ID), Table: id}
	request, err := wire.Encode(h, owner.WriteRequest{Write: &w})
	ok(t, err)
	for range 2 {
		answer, err := second.send(t.Context(), h, request)
		ok(t, err)
		r, err := wire.Decode[owner.Written](answer)
		ok(t, err)
		if r.Outcome.Commit.Number != 1 {
			t.Fatalf("the write made commit %d", r.Outcome.Commit.Number)
		}
		ok(t, first.Close())
	}
	if head, err := second.Head(t.Context(), id); err != nil || head.Commit != 1 || !second.Owns() {
		t.Fatalf("the head is %+v, with the error %v", head, err)
	}
}

func TestAProcessOfFormat1IsRefusedOnceTheLakeHasFormat2(t *testing.T) {
	dir := t.TempDir()
	first, second := open(t, dir), open(t, dir)
	h := wire.Header{Op: owner.List.Number()}
	request, err := wire.Encode(h, owner.None{})
	ok(t, err)
	_, err = second.send(t.Context(), h, request)
	ok(t, err)
	ok(t, first.owner.Load().Store.Declare(store.NewestFormat))
	if _, err := second.send(t.Context(), h, request); !errors.Is(err, fault.ErrInvalid) {
		t.Fatalf("got the error %v", err)
	}
	_, err = second.Tables(t.Context())
	ok(t, err)
}

// firstRelease answers as an owner of the first release does what names no table.
type firstRelease struct{ *owner.Owner }

func (o firstRelease) Serve(ctx context.Context, h wire.Header, request []byte) ([]byte, error) {
	if h.Table == 0 && (h.Op > 13 && h.Op < 64 || h.Op > 82) {
		return nil, fault.NotFoundf("the table was dropped")
	}
	return o.Owner.Serve(ctx, h, request)
}

func TestAnOwnerOfTheFirstReleaseIsNamedAsTheCauseOfARefusal(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	first, second := open(t, dir), open(t, dir)
	if err := second.DropUser(ctx, "ann"); !errors.Is(err, fault.ErrNotFound) {
		t.Fatalf("dropping a user who is not there gives %v", err)
	}
	first.server.Close()
	var err error
	first.server, err = wire.Serve(session.Dir(dir), dir, 8, firstRelease{first.owner.Load()})
	ok(t, err)

	_, remotes := second.Remotes(ctx)
	_, moment := second.PinMoment(ctx, nil)
	for _, err := range []error{remotes, moment, second.DropUser(ctx, "ann")} {
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "older tarn") {
			t.Errorf("the refusal is %v", err)
		}
	}
	if _, err := second.Table(ctx, "t"); !errors.Is(err, fault.ErrNotFound) {
		t.Errorf("a table that is not there gives %v", err)
	}
	if users, err := second.Users(ctx); err != nil || len(users) > 0 {
		t.Errorf("the users are %v, with the error %v", users, err)
	}
}

func TestASweepSparesReservedFilesAndALateCommitOfOthersIsRefused(t *testing.T) {
	dir := t.TempDir()
	owner, other := open(t, dir), open(t, dir)
	id, r := create(t, owner), other.Reserve()
	path, w := newFile(t, other, r, id)
	for _, reserved := range []bool{true, false} {
		_, _, err := owner.Sweep(t.Context(), 0)
		ok(t, err)
		exists(t, path, reserved)
		r.Release()
	}
	if _, err := other.Commit(t.Context(), id, w); err == nil {
		t.Fatal("a file that was swept was committed")
	}
}

func TestAPinOfAnotherProcessKeepsFilesThroughATakeoverAndADrop(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	first, reader := open(t, dir), open(t, dir)
	id := create(t, first)
	path, w := newFile(t, first, first.Reserve(), id)
	_, err := first.Commit(ctx, id, w)
	ok(t, err)
	pin, err := reader.Pin(ctx, id)
	ok(t, err)
	ok(t, first.Close())

	second := open(t, dir)
	_, err = second.Commit(ctx, id, manifest.Write{Overwrite: &manifest.Overwrite{Began: 1}})
	ok(t, err)
	if cleaned, err := second.Clean(ctx, id, new(time.Duration(0))); err != nil || cleaned.Oldest != 1 || len(cleaned.Holders) != 1 {
		t.Fatalf("cleaning gives %+v and %v", cleaned, err)
	}
	ok(t, second.Drop(ctx, id))
	exists(t, path, true)
	pin.Release()
	_, _, err = second.Sweep(ctx, 0)
	ok(t, err)
	exists(t, id.Dir(dir), false)
}

func TestManyCommitsReachAnotherProcessAReopeningAndExpiry(t *testing.T) {
	const commits = 1200 // more than the owner remembers, and than lie between two stored states
	dir, ctx := t.TempDir(), t.Context()
	owner, other := open(t, dir), open(t, dir)
	id := create(t, other)
	for n := range int64(commits) {
		_, err := owner.Commit(ctx, id, manifest.Write{Changes: manifest.Changes{Rows: 1}})
		ok(t, err)
		if n < 3 || n == commits-1 {
			if head, err := other.Head(ctx, id); err != nil || head.Commit != n+1 {
				t.Fatalf("after commit %d another process sees %+v and %v", n+1, head, err)
			}
		}
	}
	ok(t, errors.Join(other.AddTag(ctx, id, "early", 5), other.Ack(ctx, id, "c", 700), other.Close(), owner.Close()))
	l := open(t, dir)
	if cleaned, err := l.Clean(ctx, id, new(time.Duration(0))); err != nil || cleaned.Oldest != 700 {
		t.Fatalf("cleaning gives %+v and %v", cleaned, err)
	}
	for commit, want := range map[int64]error{5: nil, 6: fault.ErrExpired, 700: nil, commits: nil, commits + 1: fault.ErrNotFound} {
		if _, err := l.PinAt(ctx, id, commit); !errors.Is(err, want) {
			t.Errorf("pinning commit %d gives %v, want %v", commit, err, want)
		}
	}
	ok(t, l.Verify(ctx))
}

func TestReadingALakeThatWasClosedLeavesItsTimelineAsItIs(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	id := create(t, l)
	ok(t, l.Close())
	l = open(t, dir)
	_, err := l.Clean(t.Context(), id, nil)
	ok(t, errors.Join(err, l.Verify(t.Context())))
	exists(t, filepath.Join(dir, "timeline", "seal"), true)
	ok(t, l.AddTag(t.Context(), id, "x", 0))
	exists(t, filepath.Join(dir, "timeline", "seal"), false)
}

func TestATimelineThatGoesQuietIsSealedAndTakesMore(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	id := create(t, l)
	ok(t, l.Publish(t.Context(), id, manifest.Publication{State: make([]byte, 2<<20)}))
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(dir, "timeline", "seal")); err == nil {
			break
		}
	}
	exists(t, filepath.Join(dir, "timeline", "seal"), true)
	ok(t, errors.Join(l.AddTag(t.Context(), id, "x", 0), l.Verify(t.Context())))
}

func TestDataWithoutATimelineIsNotTakenForANewLake(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	create(t, l)
	ok(t, errors.Join(l.Close(), os.RemoveAll(filepath.Join(dir, "timeline"))))
	if _, err := Open(dir, Options{Create: true}); !errors.Is(err, fault.ErrCorrupt) {
		t.Fatalf("opening gives the error %v", err)
	}
}

func TestAnOverwriteInCommitOrderNeverConflictsHoweverOftenItIsSent(t *testing.T) {
	l := open(t, t.TempDir())
	id := create(t, l)
	overwrite := manifest.Write{Overwrite: &manifest.Overwrite{Began: manifest.InCommitOrder}}
	_, rows := newFile(t, l, l.Reserve(), id)
	for _, w := range []manifest.Write{overwrite, rows, overwrite} {
		_, err := l.Submit(t.Context(), manifest.LakeWrite{Writes: []manifest.TableWrite{{Subject: manifest.Subject{ID: id}, Write: w}}})
		ok(t, err)
	}
}
