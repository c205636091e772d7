package write_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func readAt(commit int64, groups ...string) table.WriterOptions {
	return table.WriterOptions{ReadAt: &commit, Groups: groups}
}

func TestATransactionConflictsOnlyOnTheSameColumnOfTheSameKey(t *testing.T) {
	w := tabletest.New(t, "id string, a int64, b int64", tabletest.KeyedBy("id"))
	w.Put("id,a,b x,0,0 y,0,0 z,0,0")
	w.Put("id,a x,1")
	w.OK(w.Try(readAt(1), "id,b x,2"))
	w.OK(w.Try(readAt(1), "id,a y,3"))
	w.OK(w.Try(readAt(1), "id,a,b z,4,~ y,~,4"))
	w.Fails(w.Try(readAt(1), "id,a w,9 x,9"), table.ErrConflict, "commit 2", `"a"`, `id = "x"`)
	w.Fails(w.Try(readAt(3), "_op,id -D,y"), table.ErrConflict, "commit 4")
	w.OK(w.Try(readAt(3), "_op,id -D,x"))
	w.Fails(w.Try(readAt(5), "id x"), table.ErrConflict, "commit 6", "deleted")
	w.HasRows("y,3,4 z,4,0")
}

func TestAStaleChangeStillConflictsAndAnotherGroupsDeleteDoesNot(t *testing.T) {
	w := stitched(t)
	w.Put("id,title,meta_ts,views 1,cats,5,10")
	w.Put("id,title,meta_ts 1,stale,1")
	w.Fails(w.Try(readAt(1), "id,title,meta_ts 1,dogs,6"), table.ErrConflict, "commit 2", "title")
	w.OK(w.Try(readAt(1, "stats"), "_op,id -D,1"))
	w.OK(w.Try(readAt(2), "id,title,meta_ts 1,dogs,6"))
	w.HasRows("1,dogs,6,,")
}

func TestATransactionSeesConflictsThroughMaintenanceAndIsNeverFailedByIt(t *testing.T) {
	for name, maintain := range map[string]func(*tabletest.Fixture) error{
		"merging":    func(w *tabletest.Fixture) error { return w.Maintain(t.Context()) },
		"compaction": func(w *tabletest.Fixture) error { return w.Compact(t.Context(), table.CompactOptions{}) },
		"growth":     func(w *tabletest.Fixture) error { return w.Grow(t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := tabletest.New(t, tabletest.ScrambledColumns, tabletest.KeyedBy("id"))
			_, err := w.Write(t.Context(), tabletest.ScrambledRows(1, 20_000, 0))
			w.OK(err)
			for commit := 2; commit <= 40; commit++ {
				w.Put(fmt.Sprintf("id,n %d,1", commit))
			}
			w.OK(maintain(w))
			w.Fails(w.Try(readAt(20), "id,n 19,2 30,2"), table.ErrConflict, "commit 30 ", "id = 30")
			w.OK(w.Try(readAt(20), "id,n 20,2 3,2 99,2"))
		})
	}
}

func TestATransactionBeyondMemoryFindsItsOneConflict(t *testing.T) {
	w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, table.Spec{Key: []string{"id"}, Buckets: 2})
	_, err := w.Write(t.Context(), tabletest.ScrambledRows(59_999, 90_000, 1))
	w.OK(err)
	for _, rows := range []int{60_000, 59_999} {
		writer := w.Start(readAt(0))
		w.WriteScrambled(writer, 0, rows, 2)
		if err := w.Finish(writer); rows == 60_000 {
			w.Fails(err, table.ErrConflict, "commit 1")
		} else {
			w.OK(err)
		}
	}
	w.HasScrambled(90_000, 2*59_999+30_001)
}

func TestATransactionNeedsACommitThatCanBeRead(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	w.Put("id 1")
	w.Put("id 2")
	w.Fails(w.Try(readAt(3), "id 3"), table.ErrNotFound)
	w.Fails(w.Try(readAt(-1), "id 3"), table.ErrInvalid)
	_, err := w.Clean(t.Context(), table.CleanOptions{Retain: new(time.Duration(0))})
	w.OK(err)
	w.Fails(w.Try(readAt(1), "id 3"), table.ErrExpired)
}

func TestConcurrentIncrementsLoseNoUpdate(t *testing.T) {
	w := tabletest.New(t, "id int64, n int64", tabletest.KeyedBy("id"))
	w.Put("id,n 1,0")
	increment := func(s *table.Snapshot, writer *table.Writer) error {
		row, err := s.Get(t.Context(), table.Key{1}, "n")
		if err != nil {
			return err
		}
		return writer.Write(t.Context(), tabletest.Rows(fmt.Sprint("id,n 1,", row.Column(0).(*array.Int64).Value(0)+1)))
	}
	var rivals sync.WaitGroup
	for range 6 {
		rivals.Go(func() {
			for range 20 {
				if _, err := w.Transact(t.Context(), increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	rivals.Wait()
	w.HasRows("1,120")
}

func TestTransactDoesNotRetryAClaimOrTheCallersError(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	_, err := w.OpenStream(t.Context(), "owner", table.StreamOptions{Claim: true})
	w.OK(err)
	calls, refusal := 0, errors.New("no")
	for _, c := range []struct{ returned, want error }{{nil, table.ErrConflict}, {refusal, refusal}} {
		_, err = w.Transact(t.Context(), func(_ *table.Snapshot, writer *table.Writer) error {
			calls++
			return errors.Join(writer.Write(t.Context(), tabletest.Rows("id 1")), c.returned)
		})
		w.Fails(err, c.want)
	}
	w.Equal(calls, 2)
	w.HasRows("")
}

func TestDeleteRemovesTheMatchingRowsAndLeavesNoTombstone(t *testing.T) {
	w := tabletest.New(t, "a int64, b string, ts int64", table.Spec{Key: []string{"b", "a"}, OrderBy: "ts"})
	w.Put("a,b,ts 1,x,5 2,x,6 3,y,7")
	commit, err := w.Delete(t.Context(), "ts < ?", 7)
	w.OK(err)
	w.Equal(commit, table.Commit{Number: 2, Rows: 2})
	commit, err = w.Delete(t.Context(), "ts < 7")
	w.OK(err)
	w.Equal(commit, table.Commit{Number: 2, Skipped: true})
	w.Put("a,b,ts 1,x,0")
	w.HasRows("1,x,0 3,y,7")
	for _, where := range []string{"", " ", "nope = 1", "a ="} {
		_, err = w.Delete(t.Context(), where)
		w.Fails(err, table.ErrInvalid)
	}
}

func TestDeleteByPartitionWorksWithoutAKey(t *testing.T) {
	w := tabletest.New(t, "day int64, msg string", table.Spec{PartitionBy: []string{"day"}})
	w.Put("day,msg 1,a 2,b 3,c ,d")
	_, err := w.Delete(t.Context(), "day < ?", 3)
	w.OK(err)
	w.HasRows("3,c ,d")
	_, err = w.Delete(t.Context(), "true")
	w.OK(err)
	w.HasRows("")
}

func overwriting(where string, params ...any) table.WriterOptions {
	return table.WriterOptions{Overwrite: true, Where: where, Params: params}
}

func partitioned(t *testing.T) *tabletest.Fixture {
	w := tabletest.New(t, "p int64, id int64, ts int64", table.Spec{Key: []string{"p", "id"}, PartitionBy: []string{"p"}, OrderBy: "ts"})
	w.Put("_op,p,id,ts +I,1,1,5 +I,2,1,5 -D,2,2,9")
	return w
}

func TestAnOverwriteClearsItsPartitionsTombstonesToo(t *testing.T) {
	w := partitioned(t)
	w.OK(w.Try(overwriting("p = ?", 2), "p,id,ts 2,2,1"))
	w.HasRows("1,1,5 2,2,1")
	w.OK(w.Try(overwriting(""), "p,id,ts 3,1,1"))
	w.HasRows("3,1,1")
	w.OK(w.Try(overwriting("")))
	w.HasRows("")
}

func TestAnOverwriteIsRefusedUnlessItIsOfWholePartitions(t *testing.T) {
	w := partitioned(t)
	w.BadRow(w.Try(overwriting("p = 2"), "p,id,ts 2,1,1 1,1,1"), 1, "")
	w.Fails(w.Try(overwriting("id = 1")), table.ErrInvalid, `"id"`, "partition")
	w.Fails(w.Try(overwriting(" ")), table.ErrInvalid, "blank")
	w.Fails(w.Try(table.WriterOptions{Where: "p = 1"}), table.ErrInvalid, "overwrite")
	w.Fails(w.Try(table.WriterOptions{Overwrite: true, Groups: []string{"default"}}), table.ErrInvalid, "bound")
	w.HasRows("1,1,5 2,1,5")
}

func TestAnOverwriteNeverBuriesAWrite(t *testing.T) {
	w := partitioned(t)
	beside, over := w.Start(overwriting("p = 1"), "p,id,ts 1,7,1"), w.Start(overwriting("p >= 2"))
	w.Put("p,id,ts 3,1,1")
	w.OK(w.Finish(beside))
	w.Fails(w.Finish(over), table.ErrConflict, "commit 2")
	w.Fails(w.Try(table.WriterOptions{Overwrite: true, Where: "p = 3", ReadAt: new(int64(1))}), table.ErrConflict, "commit 2")
	w.HasRows("1,7,1 2,1,5 3,1,1")
}

func TestATransactionConflictsWithAnOverwriteOfItsPartition(t *testing.T) {
	w := partitioned(t)
	w.OK(w.Try(overwriting("p >= 2")))
	w.Fails(w.Try(readAt(1), "p,id,ts 2,8,1"), table.ErrConflict, "commit 2")
	w.Fails(w.Try(readAt(1), "p,id,ts 5,8,1"), table.ErrConflict, "commit 2")
	w.OK(w.Try(readAt(1), "p,id,ts 1,8,1"))
	w.HasRows("1,1,5 1,8,1")
}
