package erase_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	. "github.com/tarnlake/tarn/table/internal/tabletest"
	"github.com/tarnlake/tarn/table/remote"
	"github.com/tarnlake/tarn/table/view"
)

const (
	columns = "id int64, email string, ts int64, note string, city string"
	header  = "id:int64,email,ts:int64,note,city "
	person  = "0," + email + ",1," + mark + "-note,oslo"
)

// others returns the rows of some people, whose values all sort before the person's.
func others(from, to int) string {
	var rows []string
	for id := from; id < to; id++ {
		rows = append(rows, fmt.Sprintf("%d,p%d@example.org,1,note-%[1]d,%[3]s", id, id%7, []string{"oslo", "rome"}[id%2]))
	}
	return strings.Join(rows, " ")
}

func erase(w *Fixture) (table.Erased, error) {
	return w.Erase(w.T.Context(), table.EraseOptions{Where: "email = ?", Params: []any{email}, Wait: -1})
}

func compact(w *Fixture) { w.OK(w.Compact(w.T.Context(), table.CompactOptions{})) }

func count(w *Fixture) int64 {
	rows, err := w.Count(w.T.Context(), table.Query{})
	w.OK(err)
	return rows
}

func TestAnEraseBesideARunningServiceLeavesNoTraceInAnyFile(t *testing.T) {
	for name, spec := range map[string]table.Spec{
		"by its key, which partitions": {Key: []string{"email", "id"}, PartitionBy: []string{"email"}, OrderBy: "ts"},
		"by a column outside the key":  {Key: []string{"id"}, PartitionBy: []string{"email"}, OrderBy: "ts"},
		"in several buckets":           {Key: []string{"id"}, Buckets: 4},
		"without a key":                {PartitionBy: []string{"city"}},
	} {
		t.Run(name, func(t *testing.T) {
			spec.Settings = map[string]string{"bloom": "email", "auto-publish": "true"}
			ctx, owner, remoteDir := t.Context(), New(t, columns, spec), filepath.Join(t.TempDir(), "remote")
			w := owner.Joined()
			store, err := remote.Folder("file://" + remoteDir)
			w.OK(err)
			byEmail := w.With(view.Create(ctx, w.Lake, "by_email", view.Spec{From: "t", GroupBy: []string{"email", "city"}, Select: "max(note) as note"}))
			byCity := w.With(view.Create(ctx, w.Lake, "by_city", view.Spec{From: "by_email", GroupBy: []string{"city"}, Select: "min(note) as least, max(note) as most"}))
			settle := func(tables ...*Fixture) {
				w.OK(w.Lake.Maintain(ctx))
				for _, t := range tables {
					compact(t)
					w.OK(ErrorOf(iceberg.Publish(ctx, t.Table)))
				}
				w.OK(ErrorOf(remote.Ship(ctx, w.Lake, store, remote.ShipOptions{})))
			}
			w.Put(header + others(1, 300) + " " + person)
			settle(w, byEmail, byCity)
			w.Put(header + "0," + email + ",2," + mark + "-later,rome " + others(300, 310))
			settle()
			w.Put(header + "0," + email + ",3," + mark + "-last,rome")
			w.Equal(tracesIn(w, w.Dir), ".avro .bloom .log .parquet timeline")
			if found := tracesIn(w, remoteDir); !strings.HasPrefix(found, ".avro") || !strings.HasSuffix(found, ".pack .parquet shipped records") {
				t.Fatalf("before the erase, the remote has the person only in %s", found)
			}

			stop, written := serve(owner, store)
			erased, err := w.Erase(ctx, table.EraseOptions{Where: "email = '" + email + "'", Wait: time.Minute})
			w.OK(err)
			w.Equal([][]string{erased.Views, erased.Published}, "[[by_email by_city] [t by_email by_city]]")
			w.OK(w.Lake.WaitShipped(ctx))
			w.OK(stop())
			w.Equal(tracesIn(w, w.Dir), "")
			w.Equal(tracesIn(w, remoteDir), "")

			w.Equal(count(w), 309+*written)
			w.OK(ErrorOf(w.Lake.Verify(ctx)))
			w.OK(ErrorOf(remote.Recover(ctx, store, filepath.Join(t.TempDir(), "recovered"), remote.RecoverOptions{})))
		})
	}
}

// serve opens a fixture's lake once more, and maintains it, ships it, follows its changes and writes to it until it is stopped.
func serve(w *Fixture, store remote.Store) (stop func() error, written *int64) {
	service, err := table.Open(w.Dir, table.Options{})
	w.OK(err)
	served := w.With(service.Table(w.T.Context(), w.Name()))
	ctx, cancel := context.WithCancel(w.T.Context())
	var work errgroup.Group
	work.Go(func() error {
		return remote.Replicate(ctx, service, store, remote.ShipOptions{Interval: 20 * time.Millisecond})
	})
	work.Go(func() error {
		if err := LastError(served.Changes(ctx, table.ChangeQuery{FromSnapshot: true, Follow: true})); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
	written = new(int64)
	work.Go(func() error {
		for id := 1000; ctx.Err() == nil; id++ {
			if _, err := served.Write(w.T.Context(), Rows(header+others(id, id+1))); err != nil {
				return err
			}
			*written++
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	})
	return func() error {
		cancel()
		return errors.Join(work.Wait(), service.Close())
	}, written
}

func TestARemoteIsPendingUntilItIsNextShippedTo(t *testing.T) {
	w, dir := New(t, columns, table.Spec{}), filepath.Join(t.TempDir(), "remote")
	store, err := remote.Folder("file://" + dir)
	w.OK(err)
	w.Put(header + person + " " + others(1, 3))
	w.OK(ErrorOf(remote.Ship(t.Context(), w.Lake, store, remote.ShipOptions{})))
	erased, err := erase(w)
	w.OK(err)
	w.Equal(erased.PendingRemotes, []string{store.URL()})
	w.Equal([]any{w.Described().Remotes[0].PurgePending, tracesIn(w, w.Dir), tracesIn(w, dir)}, []any{true, "", "shipped records"})
	w.OK(ErrorOf(remote.Ship(t.Context(), w.Lake, store, remote.ShipOptions{})))
	w.Equal([]any{w.Described().Remotes[0].PurgePending, tracesIn(w, dir)}, []any{false, ""})
}

func TestAnEraseNamesWhatHoldsTheRowsAndFinishesOnceThatHasGone(t *testing.T) {
	for holder, hold := range map[string]func(context.Context, *Fixture) (release func() error){
		`tag "old" of table "t"`: func(ctx context.Context, w *Fixture) func() error {
			w.OK(ErrorOf(w.AddTag(ctx, "old", table.At{})))
			return func() error { return w.DropTag(ctx, "old") }
		},
		`consumer "slow"`: func(ctx context.Context, w *Fixture) func() error {
			w.OK(w.Ack(ctx, "slow", 1))
			return func() error { return w.Ack(ctx, "slow", 2) }
		},
		"a reader": func(_ context.Context, w *Fixture) func() error { return w.Joined().Pinned(table.At{}).Close },
		`reader of table "t" (let its scan, snapshot, transaction`: func(_ context.Context, w *Fixture) func() error {
			return w.Begin(table.TxOptions{}).Close
		},
		`prepared epoch 1 of stream "s"`: func(ctx context.Context, w *Fixture) func() error {
			s, err := w.OpenStream(ctx, "s", table.StreamOptions{})
			w.OK(err)
			for epoch, rows := range []string{others(5, 6), person} {
				writer, err := s.NewWriter(ctx, table.WriterOptions{})
				w.OK(err)
				w.OK(writer.Write(ctx, Rows(header+rows)))
				w.OK(ErrorOf(writer.Prepare(ctx, table.Checkpoint{Epoch: new(int64(epoch))})))
			}
			return func() error { return w.AbortEpoch(ctx, "s", 1) }
		},
		`tag "old" of table "v"`: func(ctx context.Context, w *Fixture) func() error {
			v := w.With(view.Create(ctx, w.Lake, "v", view.Spec{From: "t", GroupBy: []string{"email"}, Select: "count(*) as n"}))
			w.OK(ErrorOf(v.AddTag(ctx, "old", table.At{})))
			return func() error { return v.DropTag(ctx, "old") }
		},
	} {
		for _, key := range [][]string{nil, {"id"}, {"email"}} {
			t.Run(fmt.Sprint(holder, key), func(t *testing.T) {
				w := New(t, columns, table.Spec{Key: key})
				w.Put(header + person + " " + others(1, 3))
				release := hold(t.Context(), w)
				for range 2 {
					w.Fails(ErrorOf(erase(w)), table.ErrConflict, holder)
					w.Equal(count(w), 2)
					w.Equal(len(tracesIn(w, w.Dir)) > 0, true)
				}
				w.OK(release())
				w.Put(header + others(3, 4))
				w.OK(ErrorOf(erase(w)))
				w.Equal(tracesIn(w, w.Dir), "")
				w.OK(ErrorOf(w.Lake.Verify(t.Context())))
			})
		}
	}
}

func TestATagFromBeforeThePersonCameMayStay(t *testing.T) {
	for _, spec := range []table.Spec{{}, {Key: []string{"email"}}, {Key: []string{"id"}}, {Key: []string{"ts", "id"}, PartitionBy: []string{"city"}}} {
		w := New(t, columns, spec).Joined()
		w.Put(header + others(1, 3))
		compact(w)
		w.OK(ErrorOf(w.AddTag(t.Context(), "before", table.At{})))
		for range 2 {
			w.Put(header + person)
			w.OK(ErrorOf(erase(w)))
			w.OK(ErrorOf(erase(w)))
			w.Equal(tracesIn(w, w.Dir), "")
		}
		w.OK(ErrorOf(w.Lake.Verify(t.Context())))
	}
}

func TestATagHoldsAnEarlierVersionThatDoesNotMatch(t *testing.T) {
	ctx, w := t.Context(), New(t, columns, table.Spec{Key: []string{"id"}})
	w.Put(header + others(1, 3) + " 0," + mark + "@earlier.org,0,,")
	compact(w)
	w.OK(ErrorOf(w.AddTag(ctx, "before", table.At{})))
	w.Put(header + person + " " + others(3, 4))
	w.Fails(ErrorOf(erase(w)), table.ErrConflict, `"before"`)
	w.OK(ErrorOf(w.Erase(ctx, table.EraseOptions{Where: "id = 3"}))) // that another finishes says nothing of this one
	w.Fails(ErrorOf(erase(w)), table.ErrConflict, `"before"`)
	w.OK(w.DropTag(ctx, "before"))
	w.OK(ErrorOf(erase(w)))
	w.Equal(tracesIn(w, w.Dir), "")
}

func TestATagHoldsADeletedRowThatNoSingleChangeMatches(t *testing.T) {
	for where, changes := range map[string][]string{
		"email = 'a' and city = 'oslo'": {"id:int64,email 0,a", "id:int64,city 0,oslo"},
		"ts = 3":                        {"id:int64,ts:int64 0,1", "id:int64,ts:int64 0,2"},
	} {
		ctx, w := t.Context(), New(t, columns, table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"ts": "sum"}})
		w.Put(changes[0])
		w.Put(changes[1])
		w.OK(ErrorOf(w.AddTag(ctx, "old", table.At{})))
		w.OK(ErrorOf(w.Delete(ctx, "id = 0")))
		w.Fails(ErrorOf(w.Erase(ctx, table.EraseOptions{Where: where})), table.ErrConflict, `"old"`)
	}
}

func TestNothingIsErasedWhileAPreparedEpochChangesARowWithoutMatching(t *testing.T) {
	for _, change := range []string{"id:int64,note 0," + mark + "-more", "_op,id:int64 -D,0"} {
		ctx, w := t.Context(), New(t, columns, table.Spec{Key: []string{"id"}})
		w.Put(header + person + " " + others(1, 3))
		s, err := w.OpenStream(ctx, "s", table.StreamOptions{})
		w.OK(err)
		writer, err := s.NewWriter(ctx, table.WriterOptions{})
		w.OK(err)
		w.OK(writer.Write(ctx, Rows(change)))
		w.OK(ErrorOf(writer.Prepare(ctx, table.Checkpoint{Epoch: new(int64(1))})))
		for range 2 {
			w.Fails(ErrorOf(erase(w)), table.ErrConflict, `prepared epoch 1 of stream "s"`)
		}
		w.OK(ErrorOf(w.CommitEpoch(ctx, "s", 1)))
		w.OK(ErrorOf(erase(w)))
		w.Equal([]any{count(w), tracesIn(w, w.Dir)}, []any{int64(2), ""})
	}
}

func TestAnEraseTakesOnlyTheTombstonesWhoseKeysMatch(t *testing.T) {
	w := New(t, "email string, ts int64, note string", table.Spec{Key: []string{"email"}, OrderBy: "ts"})
	w.Put("_op,email,ts:int64 -D," + email + ",5 -D,other,5")
	compact(w)
	erased, err := w.Erase(t.Context(), table.EraseOptions{Where: "email = '" + email + "' or note is null"})
	w.OK(err)
	w.Equal([]int64{erased.Commit, erased.Rows, erased.Tombstones}, []int64{2, 0, 1})
	w.Equal(tracesIn(w, w.Dir), "")
	w.Put("email,ts:int64 " + email + ",1 other,1")
	w.HasRows(email + ",1,")
}

func TestAnEraseReachesRowsThatWereDeletedBefore(t *testing.T) {
	for _, key := range [][]string{nil, {"email", "id"}} {
		w := New(t, columns, table.Spec{Key: key, PartitionBy: []string{"email"}}).Joined()
		w.Put(header + person + " " + others(1, 3))
		w.OK(ErrorOf(w.Delete(t.Context(), "email = ?", email))) // an overwrite, whose record has the filter
		w.ForgetHistory()
		w.Equal(len(tracesIn(w, w.Dir)) > 0, true)
		erased, err := erase(w)
		w.OK(err)
		w.Equal([]int64{erased.Commit, erased.Rows, count(w)}, []int64{2, 0, 2})
		w.Equal(tracesIn(w, w.Dir), "")
	}
}

func TestAnEraseIsRefusedWithoutAFilterOrWithinATransaction(t *testing.T) {
	w := New(t, columns, table.Spec{})
	w.Fails(ErrorOf(w.Erase(t.Context(), table.EraseOptions{})), table.ErrInvalid, "needs a filter")
	w.Fails(ErrorOf(w.Erase(t.Context(), table.EraseOptions{Where: "mail = 'a'"})), table.ErrInvalid, `"mail"`)
	w.Fails(ErrorOf(erase(w.In(w.Begin(table.TxOptions{}), "t"))), table.ErrInvalid, "cannot be part of a transaction")
}
