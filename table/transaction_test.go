package table_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/table"
)

func readAt(commit int64, groups ...string) table.WriterOptions {
	return table.WriterOptions{ReadAt: &commit, Groups: groups}
}

func TestATransactionConflictsOnlyOnTheSameColumnOfTheSameKey(t *testing.T) {
	w := newWritable(t, "id string, a int64, b int64", keyedBy("id"))
	w.put("id,a,b x,0,0 y,0,0 z,0,0")
	w.put("id,a x,1")
	w.ok(w.try(readAt(1), "id,b x,2"))
	w.ok(w.try(readAt(1), "id,a y,3"))
	w.ok(w.try(readAt(1), "id,a,b z,4,~ y,~,4"))
	w.fails(w.try(readAt(1), "id,a w,9 x,9"), table.ErrConflict, "commit 2", `"a"`, `id = "x"`)
	w.fails(w.try(readAt(3), "_op,id -D,y"), table.ErrConflict, "commit 4")
	w.ok(w.try(readAt(3), "_op,id -D,x"))
	w.fails(w.try(readAt(5), "id x"), table.ErrConflict, "commit 6", "deleted")
	w.holds("y,3,4 z,4,0")
}

func TestAStaleChangeStillConflictsAndAnotherGroupsDeleteDoesNot(t *testing.T) {
	w := stitched(t)
	w.put("id,title,meta_ts,views 1,cats,5,10")
	w.put("id,title,meta_ts 1,stale,1")
	w.fails(w.try(readAt(1), "id,title,meta_ts 1,dogs,6"), table.ErrConflict, "commit 2", "title")
	w.ok(w.try(readAt(1, "stats"), "_op,id -D,1"))
	w.ok(w.try(readAt(2), "id,title,meta_ts 1,dogs,6"))
	w.holds("1,dogs,6,,")
}

func TestATransactionSeesConflictsThroughMaintenanceAndIsNeverFailedByIt(t *testing.T) {
	for name, maintain := range map[string]func(*writable) error{
		"merging":    func(w *writable) error { return w.Maintain(t.Context()) },
		"compaction": func(w *writable) error { return w.Compact(t.Context(), table.CompactOptions{}) },
		"growth":     func(w *writable) error { return w.Grow(t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWritable(t, scrambledColumns, keyedBy("id"))
			_, err := w.Write(t.Context(), scrambledRows(1, 20_000, 0))
			w.ok(err)
			for commit := 2; commit <= 40; commit++ {
				w.put(fmt.Sprintf("id,n %d,1", commit))
			}
			w.ok(maintain(w))
			w.fails(w.try(readAt(20), "id,n 19,2 30,2"), table.ErrConflict, "commit 30 ", "id = 30")
			w.ok(w.try(readAt(20), "id,n 20,2 3,2 99,2"))
		})
	}
}

func TestATransactionBeyondMemoryFindsItsOneConflict(t *testing.T) {
	w := newWritableIn(t, tightBudget, scrambledColumns, table.Spec{Key: []string{"id"}, Buckets: 2})
	_, err := w.Write(t.Context(), scrambledRows(59_999, 90_000, 1))
	w.ok(err)
	for _, rows := range []int{60_000, 59_999} {
		writer := w.start(readAt(0))
		w.pour(writer, 0, rows, 2)
		if err := w.finish(writer); rows == 60_000 {
			w.fails(err, table.ErrConflict, "commit 1")
		} else {
			w.ok(err)
		}
	}
	w.holdsScrambled(90_000, 2*59_999+30_001)
}

func TestATransactionNeedsACommitThatCanBeRead(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	w.put("id 1")
	w.put("id 2")
	w.fails(w.try(readAt(3), "id 3"), table.ErrNotFound)
	w.fails(w.try(readAt(-1), "id 3"), table.ErrInvalid)
	_, err := w.Clean(t.Context(), table.CleanOptions{Retain: new(time.Duration(0))})
	w.ok(err)
	w.fails(w.try(readAt(1), "id 3"), table.ErrExpired)
}

func TestConcurrentIncrementsLoseNoUpdate(t *testing.T) {
	w := newWritable(t, "id int64, n int64", keyedBy("id"))
	w.put("id,n 1,0")
	increment := func(s *table.Snapshot, writer *table.Writer) error {
		row, err := s.Get(t.Context(), table.Key{1}, "n")
		if err != nil {
			return err
		}
		return writer.Write(t.Context(), textRows(fmt.Sprint("id,n 1,", row.Column(0).(*array.Int64).Value(0)+1)))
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
	w.holds("1,120")
}

func TestTransactDoesNotRetryAClaimOrTheCallersError(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	_, err := w.OpenStream(t.Context(), "owner", table.StreamOptions{Claim: true})
	w.ok(err)
	calls, refusal := 0, errors.New("no")
	for _, c := range []struct{ returned, want error }{{nil, table.ErrConflict}, {refusal, refusal}} {
		_, err = w.Transact(t.Context(), func(_ *table.Snapshot, writer *table.Writer) error {
			calls++
			return errors.Join(writer.Write(t.Context(), textRows("id 1")), c.returned)
		})
		w.fails(err, c.want)
	}
	w.equal(calls, 2)
	w.holds("")
}

func TestDeleteRemovesTheMatchingRowsAndLeavesNoTombstone(t *testing.T) {
	w := newWritable(t, "a int64, b string, ts int64", table.Spec{Key: []string{"b", "a"}, OrderBy: "ts"})
	w.put("a,b,ts 1,x,5 2,x,6 3,y,7")
	commit, err := w.Delete(t.Context(), "ts < ?", 7)
	w.ok(err)
	w.equal(commit, table.Commit{Number: 2, Rows: 2})
	commit, err = w.Delete(t.Context(), "ts < 7")
	w.ok(err)
	w.equal(commit, table.Commit{Number: 2, Skipped: true})
	w.put("a,b,ts 1,x,0")
	w.holds("1,x,0 3,y,7")
	for _, where := range []string{"", " ", "nope = 1", "a ="} {
		_, err = w.Delete(t.Context(), where)
		w.fails(err, table.ErrInvalid)
	}
}

func TestDeleteByPartitionWorksWithoutAKey(t *testing.T) {
	w := newWritable(t, "day int64, msg string", table.Spec{PartitionBy: []string{"day"}})
	w.put("day,msg 1,a 2,b 3,c ,d")
	_, err := w.Delete(t.Context(), "day < ?", 3)
	w.ok(err)
	_, err = w.Delete(t.Context(), "msg = 'c'")
	w.fails(err, table.ErrInvalid, "no key", "msg")
	w.holds("3,c ,d")
	_, err = w.Delete(t.Context(), "true")
	w.ok(err)
	w.holds("")
}

func overwriting(where string, params ...any) table.WriterOptions {
	return table.WriterOptions{Overwrite: true, Where: where, Params: params}
}

func partitioned(t *testing.T) *writable {
	w := newWritable(t, "p int64, id int64, ts int64", table.Spec{Key: []string{"p", "id"}, PartitionBy: []string{"p"}, OrderBy: "ts"})
	w.put("_op,p,id,ts +I,1,1,5 +I,2,1,5 -D,2,2,9")
	return w
}

func TestAnOverwriteClearsItsPartitionsTombstonesToo(t *testing.T) {
	w := partitioned(t)
	w.ok(w.try(overwriting("p = ?", 2), "p,id,ts 2,2,1"))
	w.holds("1,1,5 2,2,1")
	w.ok(w.try(overwriting(""), "p,id,ts 3,1,1"))
	w.holds("3,1,1")
	w.ok(w.try(overwriting("")))
	w.holds("")
}

func TestAnOverwriteIsRefusedUnlessItIsOfWholePartitions(t *testing.T) {
	w := partitioned(t)
	w.badRow(w.try(overwriting("p = 2"), "p,id,ts 2,1,1 1,1,1"), 1, "")
	w.fails(w.try(overwriting("id = 1")), table.ErrInvalid, `"id"`, "partition")
	w.fails(w.try(overwriting(" ")), table.ErrInvalid, "blank")
	w.fails(w.try(table.WriterOptions{Where: "p = 1"}), table.ErrInvalid, "overwrite")
	w.fails(w.try(table.WriterOptions{Overwrite: true, Groups: []string{"default"}}), table.ErrInvalid, "bound")
	w.holds("1,1,5 2,1,5")
}

func TestAnOverwriteNeverBuriesAWrite(t *testing.T) {
	w := partitioned(t)
	beside, over := w.start(overwriting("p = 1"), "p,id,ts 1,7,1"), w.start(overwriting("p >= 2"))
	w.put("p,id,ts 3,1,1")
	w.ok(w.finish(beside))
	w.fails(w.finish(over), table.ErrConflict, "commit 2")
	w.fails(w.try(table.WriterOptions{Overwrite: true, Where: "p = 3", ReadAt: new(int64(1))}), table.ErrConflict, "commit 2")
	w.holds("1,7,1 2,1,5 3,1,1")
}

func TestATransactionConflictsWithAnOverwriteOfItsPartition(t *testing.T) {
	w := partitioned(t)
	w.ok(w.try(overwriting("p >= 2")))
	w.fails(w.try(readAt(1), "p,id,ts 2,8,1"), table.ErrConflict, "commit 2")
	w.fails(w.try(readAt(1), "p,id,ts 5,8,1"), table.ErrConflict, "commit 2")
	w.ok(w.try(readAt(1), "p,id,ts 1,8,1"))
	w.holds("1,1,5 1,8,1")
}
