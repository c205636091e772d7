package table_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	. "github.com/tarnlake/tarn/table/internal/tabletest"
)

func pinLake(w *Fixture, at table.At) *table.LakeSnapshot {
	w.T.Helper()
	s, err := w.Lake.Snapshot(w.T.Context(), at)
	w.OK(err)
	w.T.Cleanup(func() { s.Close() })
	return s
}

// shows checks a snapshot's tables, and the rows of each.
func shows(w *Fixture, s *table.LakeSnapshot, rowsByName map[string]string) {
	w.T.Helper()
	names, err := s.Tables(w.T.Context())
	w.OK(err)
	if len(names) != len(rowsByName) {
		w.T.Fatalf("got the tables %v, want those of %v", names, rowsByName)
	}
	for name, rows := range rowsByName {
		t, err := s.Table(w.T.Context(), name)
		w.OK(err)
		w.Gives(t.Scan(w.T.Context(), table.Query{}), rows)
		w.OK(t.Close())
	}
}

func TestALakeSnapshotSurvivesCleaningRenamesAndDrops(t *testing.T) {
	inEitherRole(t, func(t *testing.T, a, b *Fixture) {
		ctx := t.Context()
		a.Put("id,n 1,1")
		b.Put("id,n 2,2")
		b.ForgetHistory()
		s := pinLake(a, table.At{})
		for _, w := range []*Fixture{a, b} {
			w.OK(w.Try(table.WriterOptions{Overwrite: true}, "id,n 3,3"))
			w.ForgetHistory()
		}
		a.OK(errors.Join(a.Lake.Drop(ctx, "u"), a.Lake.Rename(ctx, "t", "u")))
		a.Sibling("t").Sibling("later").ForgetHistory()
		shows(a, s, map[string]string{"t": "1,1", "u": "2,2"})
		a.Fails(ErrorOf(s.Table(ctx, "later")), table.ErrNotFound)
		shows(a, pinLake(a, table.At{}), map[string]string{"t": "", "u": "3,3", "later": ""})

		dropped, err := s.Table(ctx, "u")
		a.OK(errors.Join(err, s.Close()))
		a.Fails(ErrorOf(s.Table(ctx, "t")), table.ErrClosed)
		a.Equal(a.ForgetHistory().Oldest, 2)
		a.Gives(dropped.Scan(ctx, table.Query{}), "2,2")
		a.OK(dropped.Close())
		a.OK((*handle.Lake)(a.Lake).Engine().Log.SweepDue(ctx))
		a.Equal(folders(a), 3)
	})
}

func TestASnapshotAtATimeIsOneMomentWhateverTheClockDoes(t *testing.T) {
	ctx, start := t.Context(), time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	w := New(t, "id int64, n int64", KeyedBy("id"))
	spec, _ := w.Spec(ctx)
	dir := t.TempDir()
	open := func(dir string, now time.Time) {
		w.OK(w.Lake.Close())
		lake, err := handle.Open(dir, engine.Options{NoMaintenance: true, Now: func() time.Time { return now }})
		w.OK(err)
		w.Lake = (*table.Lake)(lake)
	}
	put := func(name, rows string) { w.With(w.Lake.Table(ctx, name)).Put(rows) }
	open(dir, start)
	w.OK(errors.Join(ErrorOf(w.Lake.Create(ctx, "a", spec)), ErrorOf(w.Lake.Create(ctx, "b", spec))))
	put("a", "id,n 1,1")
	open(dir, start.Add(-time.Hour))
	put("b", "id,n 1,2")
	w.OK(ErrorOf(w.Lake.Transact(ctx, func(tx *table.Tx) error {
		w.In(tx, "a").Put("id,n 1,3")
		w.In(tx, "b").Put("id,n 1,4")
		return nil
	})))
	w.OK(ErrorOf(w.Lake.Transact(ctx, func(tx *table.Tx) error {
		return errors.Join(tx.Rename(ctx, "a", "c"), tx.Rename(ctx, "b", "a"))
	})))
	copied := filepath.Join(t.TempDir(), "copy")
	w.OK(w.Lake.Backup(ctx, copied))

	for _, dir := range []string{dir, copied} {
		open(dir, start.Add(-time.Hour))
		for micros, want := range []map[string]string{
			{}, {"a": ""}, {"a": "", "b": ""}, {"a": "1,1", "b": ""}, {"a": "1,1", "b": "1,2"}, {"a": "1,3", "b": "1,4"},
			{"c": "1,3", "a": "1,4"}, {"c": "1,3", "a": "1,4"},
		} {
			s := pinLake(w, table.AtTime(start.Add(time.Duration(micros-1)*time.Microsecond)))
			shows(w, s, want)
			w.OK(s.Close())
		}
	}
	w.With(w.Lake.Table(ctx, "a")).ForgetHistory()
	w.Fails(ErrorOf(pinLake(w, table.AtTime(start.Add(3*time.Microsecond))).Table(ctx, "b")), table.ErrExpired)
	future := pinLake(w, table.AtTime(start.Add(time.Hour)))
	put("a", "id,n 1,5")
	shows(w, future, map[string]string{"c": "1,3", "a": "1,4"})
	w.Fails(ErrorOf(w.Lake.Snapshot(ctx, table.AtCommit(1))), table.ErrInvalid, "one table")
	w.Equal(fmt.Sprint(pinLake(w, table.AtTime(time.Time{})).Tables(ctx)), "[] <nil>")
}
