package table_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func TestParametersStayValues(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, s string, day date", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,s,day 1,it's,2024-03-01 2,?,2024-03-02 3,,")
	ids := func(want, where string, params ...any) {
		t.Helper()
		w.Gives(w.Scan(ctx, table.Query{Columns: []string{"id"}, Where: where, Params: params}), want)
	}
	ids("1", "s = ?", "it's")
	ids("", "s = ?", "x' or s <> 'x")
	ids("2", "s = '?' and id > ?", uint8(1))
	ids("2 3", "id > ?", 1.5)
	ids("1 3", "id in (?, ?)", 1, int32(3))
	ids("2", "day > ?", time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC))
	ids("", "s = ?", nil)
}

func TestABadQueryIsInvalid(t *testing.T) {
	w := tabletest.New(t, "id int64, name string", tabletest.KeyedBy("id"))
	for reason, q := range map[string]table.Query{
		`did you mean "name"`: {Columns: []string{"nme"}},
		`"idd"`:               {Where: "idd = 1"},
		"parameter":           {Where: "id = ? or id = ?", Params: []any{1}},
		"negative":            {Limit: -1},
	} {
		w.Fails(tabletest.LastError(w.Scan(t.Context(), q)), table.ErrInvalid, reason)
		w.Fails(tabletest.ErrorOf(w.Count(t.Context(), q)), table.ErrInvalid, reason)
	}
}

// newLarge returns a table of 60,000 rows, of which a third have n = 2 in a log and the rest n = 1 in base files.
func newLarge(t *testing.T) *tabletest.Fixture {
	w := tabletest.New(t, tabletest.ScrambledColumns, table.Spec{Key: []string{"id"}, Buckets: 4})
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, 60_000, 1))))
	w.OK(w.Compact(t.Context(), table.CompactOptions{}))
	w.OK(tabletest.ErrorOf(w.Write(t.Context(), tabletest.ScrambledRows(0, 20_000, 2))))
	return w
}

func TestLimitsThreadsAndStats(t *testing.T) {
	w := newLarge(t)
	read := func(q table.Query) (stats table.ScanStats) {
		var rows int64
		q.Stats = &stats
		for batch, err := range w.Scan(t.Context(), q) {
			w.OK(err)
			rows += batch.NumRows()
		}
		q.Stats = nil
		counted, err := w.Count(t.Context(), q)
		w.OK(err)
		w.Equal([]int64{stats.Rows, counted}, []int64{rows, rows})
		return stats
	}
	all, narrow := read(table.Query{Threads: 1}), read(table.Query{Columns: []string{"n"}, Threads: 3})
	w.Equal([]int64{all.Rows, narrow.Rows, all.BucketsRead}, "[60000 60000 4]")
	w.Equal(narrow.BytesRead < all.BytesRead/5, true)
	w.Equal(read(table.Query{Where: "n = 1", Limit: 30_001}).Rows, 30_001)
	w.Equal(read(table.Query{Where: "id = ?", Params: []any{0}}).BucketsRead, 1)
}

func TestARetainedBatchOutlivesItsScan(t *testing.T) {
	w := newLarge(t)
	var kept arrow.RecordBatch
	var rows []string
	for batch, err := range w.Scan(t.Context(), table.Query{}) {
		w.OK(err)
		batch.Retain()
		kept, rows = batch, tabletest.RowTexts(batch)
		break
	}
	defer kept.Release()
	w.HasScrambled(60_000, 80_000)
	w.Equal(w.ForgetHistory().Holders, "[]") // breaking out let go of the commit
	w.Equal(tabletest.RowTexts(kept), rows)
}

func TestSplitsHoldEachRowOnce(t *testing.T) {
	w, ctx := newLarge(t), t.Context()
	snapshot := w.Pinned(table.At{})
	var splits []*table.Split
	for split, err := range snapshot.Splits(ctx, table.Query{Columns: []string{"id"}, Where: "n = ?", Params: []any{1}}) {
		w.OK(err)
		splits = append(splits, split)
	}
	w.OK(tabletest.ErrorOf(w.Delete(ctx, "n = 1")))
	w.ForgetHistory()

	var rows atomic.Int64
	var readers errgroup.Group
	for _, split := range splits {
		readers.Go(func() error {
			batch, err := split.Read(ctx)
			if err == nil {
				rows.Add(batch.NumRows())
				batch.Release()
			}
			return err
		})
	}
	w.OK(readers.Wait())
	w.Equal([]any{rows.Load(), len(splits) >= 4}, "[40000 true]")

	w.Fails(tabletest.LastError(snapshot.Splits(ctx, table.Query{Limit: 1})), table.ErrInvalid, "Limit")
	w.OK(snapshot.Close())
	w.Fails(tabletest.ErrorOf(splits[0].Read(ctx)), table.ErrClosed)
}

func TestASnapshotKeepsItsCommitUntilItIsClosed(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, n int64", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,n 1,1 2,2")
	snapshot := w.Pinned(table.At{})
	w.Put("_op,id,n +U,1,9 -D,2,")
	w.OK(tabletest.ErrorOf(w.Alter(ctx, table.DropColumn("n"))))
	w.Equal(w.ForgetHistory().Holders[0].Kind, "reader")

	w.Equal(snapshot.Commit(), 1)
	w.Gives(snapshot.Scan(ctx, table.Query{}), "1,1 2,2")
	row, err := snapshot.Get(ctx, table.Key{2}, "n")
	w.OK(err)
	w.Equal(tabletest.RowTexts(row), "[2]")
	columns, err := snapshot.Schema("n")
	w.OK(err)
	w.Equal(columns.Equal(row.Schema()), true)
	w.Fails(tabletest.LastError(snapshot.Scan(ctx, table.Query{At: table.AtCommit(0)})), table.ErrInvalid)

	for _, err := range snapshot.Scan(ctx, table.Query{}) {
		w.OK(err)
		w.OK(snapshot.Close()) // a read that has begun can finish
	}
	w.OK(snapshot.Close())
	w.Fails(tabletest.ErrorOf(snapshot.Get(ctx, table.Key{2})), table.ErrClosed)
	w.ForgetHistory()
	w.Fails(tabletest.ErrorOf(w.Snapshot(ctx, table.AtCommit(1))), table.ErrExpired, "3")
}

func TestANullHoldsNoBytesOfAnotherRow(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, pay int64", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,pay 1,77 2, 3,99")
	check := func(batch arrow.RecordBatch, err error) {
		t.Helper()
		w.OK(err)
		pay := batch.Column(1).Data().Buffers()
		w.Equal(pay[0].Bytes(), make([]byte, 8))
		w.Equal(pay[1].Bytes(), make([]byte, 8))
	}
	for range 2 {
		for batch, err := range w.Scan(ctx, table.Query{Where: "pay is null"}) {
			check(batch, err)
		}
		_, err := w.Get(ctx, table.Key{1})
		w.OK(err)
		check(w.Get(ctx, table.Key{2}))
		w.OK(w.Compact(ctx, table.CompactOptions{}))
	}
}
