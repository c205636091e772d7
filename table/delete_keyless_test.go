package table_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	. "github.com/tarnlake/tarn/table/internal/tabletest"
)

// changesOf returns the changes of one commit, sorted and without its number.
func changesOf(w *Fixture, commit int64, mode table.ChangeMode) string {
	w.T.Helper()
	var rows []string
	for batch, err := range w.Changes(w.T.Context(), table.ChangeQuery{From: new(commit - 1), To: &commit, Mode: mode}) {
		w.OK(err)
		for _, row := range RowTexts(batch.Rows) {
			_, row, _ = strings.Cut(row, ",")
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

func deleteWhere(w *Fixture, where string) table.Commit {
	w.T.Helper()
	c, err := w.Delete(w.T.Context(), where)
	w.OK(err)
	return c
}

func compact(w *Fixture) {
	w.T.Helper()
	w.OK(w.Compact(w.T.Context(), table.CompactOptions{}))
}

func verified(w *Fixture) {
	w.T.Helper()
	w.OK(ErrorOf(w.Lake.Verify(w.T.Context())))
}

func TestADeleteWithoutAKeyShowsInChangesHistoryAndRestores(t *testing.T) {
	w := New(t, "who string, n int64", table.Spec{}).Joined()
	w.Put("who,n:int64 a,1 b,2 a,1")
	w.Put("who,n:int64 a,3")
	w.Put("who,n:int64 c,4 ,5")
	c := deleteWhere(w, "who = 'a'")
	w.Equal([]int64{c.Number, c.Rows}, []int64{4, 3})
	w.Equal(deleteWhere(w, "who = 'a'"), table.Commit{Number: 4, Skipped: true})
	w.Put("who,n:int64 a,6")
	for range 2 {
		w.HasRows("b,2 c,4 ,5 a,6")
		w.Equal(changesOf(w, 1, table.ModeRetract), "+I,a,1 +I,a,1 +I,b,2")
		w.Equal(changesOf(w, 4, table.ModeRetract), "-D,a,1 -D,a,1 -D,a,3")
		w.Equal(changesOf(w, 4, table.ModeAppend), "")
		w.Gives(w.Scan(t.Context(), table.Query{At: table.AtCommit(3)}), "a,1 b,2 a,1 a,3 c,4 ,5")
		w.Gives(w.Scan(t.Context(), table.Query{At: table.AtCommit(4)}), "b,2 c,4 ,5")
		verified(w)
		compact(w)
	}
	w.OK(ErrorOf(w.Restore(t.Context(), table.AtCommit(2))))
	w.HasRows("a,1 b,2 a,1 a,3")
	w.ForgetHistory()
	w.Equal(w.DataFiles("parquet")+w.DataFiles("log"), 1)
}

func TestADeleteWithoutAKeyIsPublishedWhereverItsBlockWas(t *testing.T) {
	w := New(t, "n int64", table.Spec{})
	for _, rows := range []string{"1", "2 2", "3 4"} {
		w.Put("n:int64 " + rows)
	}
	for _, c := range []struct {
		where string
		left  int64
	}{{"n = 0", 5}, {"n = 2", 3}, {"n = 4", 2}, {"n < 9", 0}} {
		deleteWhere(w, c.where)
		published, err := iceberg.Publish(t.Context(), w.Table)
		w.OK(err)
		w.Equal(published.Rows, c.left)
	}
}

func TestADeleteWithoutAKeyRewritesOnlyTheFilesThatHaveSomeOfItsRows(t *testing.T) {
	w := New(t, "n int64", table.Spec{Settings: map[string]string{"bucket-size": "1B"}})
	for file := range 10 {
		w.Put(fmt.Sprintf("n:int64 %d %d", 10*file, 10*file+1))
		compact(w)
	}
	w.ForgetHistory()
	w.Equal(w.DataFiles("parquet"), 10)
	w.Equal(deleteWhere(w, "n < 30").Rows, 6)
	w.Equal(w.DataFiles("parquet"), 10)
	w.Equal(deleteWhere(w, "n = 50").Rows, 1)
	w.Equal(w.DataFiles("parquet"), 12) // the row that stays, and the one that goes
	w.Equal(changesOf(w, 11, table.ModeUpsert), "-D,0 -D,1 -D,10 -D,11 -D,20 -D,21")
}

func TestATransactionDeletesTheRowsThatItReadWhateverHappensToTheirFiles(t *testing.T) {
	w := New(t, "who string, n int64", table.Spec{})
	w.Put("who,n:int64 a,1 a,1 b,2 c,3 d,4")
	tx := w.Begin(table.TxOptions{})
	in := w.In(tx, "t")
	in.Put("who,n:int64 a,9 e,5")
	w.Equal(deleteWhere(in, "who = 'a'").Rows, 3)
	w.Equal(deleteWhere(in, "who = 'b'").Rows, 1)
	in.Put("who,n:int64 b,6")
	in.HasRows("c,3 d,4 e,5 b,6")

	w.Put("who,n:int64 a,1 a,7")
	deleteWhere(w, "who = 'c'")
	compact(w)
	w.Equal(commit(w, tx)["t"].Number, 4)
	w.HasRows("d,4 e,5 b,6 a,1 a,7")
	w.Equal(changesOf(w, 4, table.ModeRetract), "+I,b,6 +I,e,5 -D,a,1 -D,a,1 -D,b,2")
	verified(w)
	w.ForgetHistory()
	w.Equal(w.DataFiles("parquet")+w.DataFiles("log"), 1)
}

func TestTwoDeletesOfTheSameRowConflict(t *testing.T) {
	w := New(t, "who string", table.Spec{})
	w.Put("who a b")
	tx := w.Begin(table.TxOptions{})
	deleteWhere(w.In(tx, "t"), "who = 'a'")
	deleteWhere(w, "who = 'a'")
	w.Put("who a")
	compact(w)
	w.Fails(ErrorOf(tx.Commit(t.Context())), table.ErrConflict, "commit 2 deleted rows")
	w.HasRows("a b")
}

func TestATransactionCannotBothDeleteWithoutAKeyAndConvert(t *testing.T) {
	w := New(t, "n int64", table.Spec{})
	w.Put("n:int64 1 2")
	toText, err := table.ParseSchema("n string")
	w.OK(err)
	in := w.In(w.Begin(table.TxOptions{}), "t")
	deleteWhere(in, "n = 1")
	w.Fails(ErrorOf(in.Alter(t.Context(), table.ConvertColumn(toText.Field(0)))), table.ErrInvalid, "commit in between")
	in = w.In(w.Begin(table.TxOptions{}), "t")
	w.OK(ErrorOf(in.Alter(t.Context(), table.ConvertColumn(toText.Field(0)))))
	w.Fails(ErrorOf(in.Delete(t.Context(), "n = '1'")), table.ErrInvalid, "commit in between")
}

func TestDeletesWithoutAKeyRunBesideInsertsAndCompaction(t *testing.T) {
	w := New(t, "kind string, n int64", table.Spec{})
	other := w.Joined()
	ctx, stop := context.WithCancel(t.Context())
	var workers errgroup.Group
	var written, deleted atomic.Int64
	workers.Go(func() error {
		for ctx.Err() == nil {
			n := written.Load()
			if _, err := w.Write(t.Context(), Rows(fmt.Sprintf("kind,n:int64 stays,%d goes,%[1]d", n))); err != nil {
				return err
			}
			written.Add(1)
		}
		return nil
	})
	workers.Go(func() (err error) {
		for ctx.Err() == nil && err == nil {
			err = other.Compact(t.Context(), table.CompactOptions{})
		}
		return err
	})
	var deleters errgroup.Group
	for _, in := range []*Fixture{w, other} {
		deleters.Go(func() error {
			for range 15 {
				c, err := in.Delete(t.Context(), "kind = 'goes'")
				if err != nil {
					return err
				}
				deleted.Add(c.Rows)
			}
			return nil
		})
	}
	err := deleters.Wait()
	stop()
	w.OK(workers.Wait())
	w.OK(err)
	w.Equal(deleted.Load()+deleteWhere(w, "kind = 'goes'").Rows, written.Load())
	left, err := w.Count(t.Context(), table.Query{})
	w.OK(err)
	w.Equal(left, written.Load())
	verified(w)
}
