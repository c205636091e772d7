package write_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func TestWriteNumbersEachCommitAndCountsItsRows(t *testing.T) {
	w := tabletest.New(t, "id int64, v string", tabletest.KeyedBy("id"))
	w.Equal(w.Put("id,v 1,a 2,b 1,c"), table.Commit{Number: 1, Rows: 3})
	w.Equal(w.Put("id,v"), table.Commit{Number: 1, Skipped: true})
	w.Equal(w.Put("_op,id,_commit -D,2,77"), table.Commit{Number: 2, Rows: 1})
	w.HasRows("1,c")
}

func TestAColumnThatIsNotCarriedStaysAndACarriedNullOverwrites(t *testing.T) {
	w := tabletest.New(t, "id int64, a string, b int64", tabletest.KeyedBy("id"))
	w.Put("id,a,b 1,x,5 2,y,6 3,z,7")
	w.Put("b,id 0,1 ,2")
	w.Put(`id,a,b 3,"",~ 1,,~ 4,~,~ 5,~,8`)
	w.HasRows(`1,,0 2,y, 3,"",7 4,, 5,,8`)
}

func TestBatchesOfOneCommitMayHaveDifferentColumns(t *testing.T) {
	w := tabletest.New(t, "id int64, a int64, b int64", tabletest.KeyedBy("id"))
	w.Put("id,a,b 1,0,0 2,0,0 3,0,0")
	w.OK(w.Try(table.WriterOptions{}, "id,a 1,1 2,1", "b,id 2,2 2,4", "_op,id -D,3", "id,a 3,3"))
	w.HasRows("1,1,0 2,1,2 3,3, 4,,2")
}

func TestAChangeThatMayBeLateIsNotCombinedWithTheNext(t *testing.T) {
	w := tabletest.New(t, "id int64, ts int64, a int64, b int64", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
	w.Put("id,ts,a,b 1,4,0,0")
	w.Put("id,ts,a,b 1,3,~,2 1,5,1,~")
	w.HasRows("1,5,1,0")
}

func TestADeleteRemembersOnlyTheOrderingValueItCarries(t *testing.T) {
	w := tabletest.New(t, "id int64, ts int64, v string", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
	w.Put("id,ts,v 1,10,a 2,10,b 4,10,d 5,10,e")
	w.Put("_op,id,ts -D,1,20 -D,2,5 -D,3,20 -D,4, -D,5,~")
	w.Put("id,ts,v 1,15,late 3,15,late 4,1,afresh 5,1,afresh")
	w.HasRows("2,10,b 4,1,afresh 5,1,afresh")
}

func TestARetractionIsDroppedOnlyDirectlyBeforeItsUpdate(t *testing.T) {
	w := tabletest.New(t, "id int64, a int64, b int64", tabletest.KeyedBy("id"))
	w.Put("id,a,b 1,1,1 2,2,2 3,3,3 5,5,5 6,6,6 7,7,7")
	commit := w.Put("_op,id,a -U,1,1 +U,1,9 -U,2,2 +U,4,2 -U,5,5 +I,5,0 -U,6,6 -U,6,6 +U,6,0 -U,3,3")
	w.Equal(commit.Rows, 10)
	w.HasRows("1,9,1 4,2, 5,0, 6,0, 7,7,7")
}

func TestARetractionPairMaySpanBatches(t *testing.T) {
	w := tabletest.New(t, "id int64, a int64, b int64", tabletest.KeyedBy("id"))
	w.Put("id,a,b 1,1,1 2,2,2 3,3,3")
	w.OK(w.Try(table.WriterOptions{}, "_op,id,a -U,1,1", "id", "a,id,_op 9,1,+U 2,2,-U", "id,a 2,8", "_op,id -U,3"))
	w.HasRows("1,9,1 2,8,")
}

func TestABadRowIsNamedAndNothingIsWritten(t *testing.T) {
	for _, c := range []struct {
		name, rows, column string
		row                int
	}{
		{"wrong type", "id,ts,qty 1,1,1 2,1,12x", "qty", 1},
		{"overflow", "id,ts,qty:int64 1,1,3000000000", "qty", 0},
		{"NULL key", "id,ts 1,1 2,1 ,1", "id", 2},
		{"key not carried", "id,ts 1,1 ~,1", "id", 1},
		{"NULL ordering value", "id,ts,qty 1,1,1 2,,1", "ts", 1},
		{"ordering value not carried", "id,ts,qty 1,1,1 2,~,1", "ts", 1},
		{"no ordering column", "id,qty 1,1", "ts", 0},
		{"only a key for an ordered default group", "id 1", "ts", 0},
		{"unknown op", "_op,id,ts +I,1,1 +X,2,1", "_op", 1},
		{"key too long", "id,ts a,1 " + strings.Repeat("k", 70_000) + ",1", "", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := tabletest.New(t, "id string, ts int64, qty int32", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
			_, err := w.Write(t.Context(), tabletest.Rows(c.rows))
			w.BadRow(err, c.row, c.column)
			w.Equal(w.Described().Commit, 0)
		})
	}
}

func TestABatchThatDoesNotFitTheTableIsRefused(t *testing.T) {
	w := tabletest.New(t, "id int64, qty int32", tabletest.KeyedBy("id"))
	for rows, phrase := range map[string]string{
		"id,qyt 1,1": `did you mean "qty"`, "id,qyt": "qyt", "qty 1": `key column "id"`, "id,qty,qty 1,1,1": "twice", "id,_op,_op 1,,": "twice",
	} {
		_, err := w.Write(t.Context(), tabletest.Rows(rows))
		w.Fails(err, table.ErrInvalid, phrase)
	}
	_, err := w.Write(t.Context(), nil)
	w.Fails(err, table.ErrInvalid, "nil")
	w.Fails(w.Start(table.WriterOptions{}).Write(t.Context(), nil), table.ErrInvalid, "nil")
}

func TestDigitsFinerThanAMicrosecondAreCutExceptInKeysAndOrderingColumns(t *testing.T) {
	w := tabletest.New(t, "at timestamp, ts timestamp, seen timestamp", table.Spec{Key: []string{"at"}, OrderBy: "ts"})
	const fine, coarse = "2024-03-01T10:00:00.0000001", "2024-03-01T10:00:00"
	w.BadRow(w.Try(table.WriterOptions{}, "at,ts "+fine+","+coarse), 0, "at")
	w.BadRow(w.Try(table.WriterOptions{}, "at,ts "+coarse+","+fine), 0, "ts")
	w.Put("at,ts,seen " + coarse + "," + coarse + "," + fine)
}

func TestATableWithoutAKeyKeepsDuplicatesAndTakesOnlyInserts(t *testing.T) {
	w := tabletest.New(t, "p string, n int64", table.Spec{PartitionBy: []string{"p"}})
	w.Put(`_op,p,n +I,a,1 ,a,1 ,"",2 ,,3 ,~,4 ,b,~`)
	w.Put("n 5")
	w.Put("_op +I")
	for _, op := range []string{"-D", "-U", "+U"} {
		w.BadRow(w.Try(table.WriterOptions{}, "_op,n +I,1 "+op+",1"), 1, "_op")
	}
	w.HasRows(`a,1 a,1 "",2 ,3 ,4 b, ,5 ,`)
	w.Equal(w.Described().Partitions, 4)
}

func TestAggregatesFoldEveryChangeAndRefuseRetractions(t *testing.T) {
	w := tabletest.New(t, "id int64, n int64", table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"n": "sum"}})
	w.Put("_op,id,n +I,1,1 +U,1,2 +I,2,5 -D,2, +I,2,7 +I,2,~")
	w.BadRow(w.Try(table.WriterOptions{}, "_op,id,n -U,1,2 +U,1,3"), 0, "_op")
	w.HasRows("1,3 2,7")
}

func stitched(t *testing.T) *tabletest.Fixture {
	return tabletest.New(t, "id int64, title string, meta_ts int64, views int64, note string", table.Spec{Key: []string{"id"}, Groups: []table.Group{
		{Name: "meta", Columns: []string{"title", "meta_ts"}, OrderBy: "meta_ts"}, {Name: "stats", Columns: []string{"views"}},
	}})
}

func boundTo(groups ...string) table.WriterOptions { return table.WriterOptions{Groups: groups} }

func TestAnOrderedGroupWhoseCarriedColumnsAreAllNullIsNotTouched(t *testing.T) {
	w := stitched(t)
	w.Put("id,title,meta_ts,views 1,cats,2,10")
	w.Put("id,title,meta_ts,views 1,,,11 2,,,5")
	w.Put("id,title 3,")
	w.HasRows("1,cats,2,11, 2,,,5, 3,,,,")
	w.OK(w.Try(boundTo("default"), "_op,id -D,2 -D,3"))
	w.HasRows("1,cats,2,11, 2,,,5,")
}

func TestABoundWriterCarriesAndDeletesOnlyItsGroups(t *testing.T) {
	w := stitched(t)
	w.Put("id,title,meta_ts,views 1,cats,2,10 2,dogs,2,20")
	w.BadRow(w.Try(boundTo("stats"), "id,views,title 1,1,~ 1,1,x"), 1, "title")
	w.BadRow(w.Try(boundTo("meta"), "id 9"), 0, "meta_ts")
	w.Fails(w.Try(boundTo("stat")), table.ErrInvalid, `"stat"`, "stats")
	w.OK(w.Try(boundTo("stats"), "_op,id -D,1 -D,2 +I,3"))
	w.OK(w.Try(boundTo("meta"), "_op,id -D,2"))
	w.HasRows("1,cats,2,, 3,,,,")
	w.OK(w.Try(boundTo("stats"), "_op,id -D,3"))
	w.HasRows("1,cats,2,,")
}

func TestAWriterThatFailedCommitsNothing(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	writer := w.Start(table.WriterOptions{}, "id 1")
	w.BadRow(writer.Write(t.Context(), tabletest.Rows("id 2 x")), 1, "id")
	w.Fails(w.Finish(writer), table.ErrInvalid)
	w.HasRows("")
}

func TestAWriterEndsWithItsCommitItsCloseOrItsLake(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	committed, closed, orphan := w.Start(table.WriterOptions{}, "id 1"), w.Start(table.WriterOptions{}, "id 2"), w.Start(table.WriterOptions{}, "id 3")
	w.OK(w.Finish(committed))
	w.OK(closed.Close())
	w.Fails(w.Finish(committed), table.ErrClosed)
	w.Fails(closed.Write(t.Context(), tabletest.Rows("id 4")), table.ErrClosed)
	w.HasRows("1")
	w.OK(w.Lake.Close())
	w.Fails(w.Finish(orphan), table.ErrClosed)
}

func TestACancelledWriteCommitsNothing(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	ctx, cancel := context.WithCancel(t.Context())
	writer := w.Start(table.WriterOptions{}, "id 1")
	cancel()
	_, err := writer.Commit(ctx)
	w.Fails(err, context.Canceled)
	_, err = w.Write(ctx, tabletest.Rows("id 2"))
	w.Fails(err, context.Canceled)
	w.HasRows("")
}

func TestAWriterThatBeganBeforeGrowthOrASchemaChangeStillCommits(t *testing.T) {
	w := tabletest.New(t, "id int32, a int32, b int64", tabletest.KeyedBy("id"))
	w.Put("id,a,b 1,0,0 2,0,0 3,0,0")
	writer := w.Start(table.WriterOptions{}, "id,a,b 1,1,1")
	w.OK(w.Grow(t.Context()))
	wide, err := table.ParseSchema("id int64")
	w.OK(err)
	_, err = w.Alter(t.Context(), table.DropColumn("b"), table.RenameColumn("a", "c"), table.WidenColumn(wide.Field(0)))
	w.OK(err)
	w.OK(writer.Write(t.Context(), tabletest.Rows("id,a,b 2,2,2 4,4,4")))
	w.OK(w.Finish(writer))
	w.HasRows("1,1 2,2 3,0 4,4")
}
