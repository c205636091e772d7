package table_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
)

func TestWriteNumbersEachCommitAndCountsItsRows(t *testing.T) {
	w := newWritable(t, "id int64, v string", keyedBy("id"))
	w.equal(w.put("id,v 1,a 2,b 1,c"), table.Commit{Number: 1, Rows: 3})
	w.equal(w.put("id,v"), table.Commit{Number: 1, Skipped: true})
	w.equal(w.put("_op,id,_commit -D,2,77"), table.Commit{Number: 2, Rows: 1})
	w.holds("1,c")
}

func TestAColumnThatIsNotCarriedStaysAndACarriedNullOverwrites(t *testing.T) {
	w := newWritable(t, "id int64, a string, b int64", keyedBy("id"))
	w.put("id,a,b 1,x,5 2,y,6 3,z,7")
	w.put("b,id 0,1 ,2")
	w.put(`id,a,b 3,"",~ 1,,~ 4,~,~ 5,~,8`)
	w.holds(`1,,0 2,y, 3,"",7 4,, 5,,8`)
}

func TestBatchesOfOneCommitMayHaveDifferentColumns(t *testing.T) {
	w := newWritable(t, "id int64, a int64, b int64", keyedBy("id"))
	w.put("id,a,b 1,0,0 2,0,0 3,0,0")
	w.ok(w.try(table.WriterOptions{}, "id,a 1,1 2,1", "b,id 2,2 2,4", "_op,id -D,3", "id,a 3,3"))
	w.holds("1,1,0 2,1,2 3,3, 4,,2")
}

func TestChangesToOneKeyAreNotCombinedAheadOfTime(t *testing.T) {
	w := newWritable(t, "id int64, ts int64, a int64, b int64", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
	w.put("id,ts,a,b 1,4,0,0")
	w.put("id,ts,a,b 1,3,~,2 1,5,1,~")
	w.holds("1,5,1,0")
}

func TestADeleteRemembersOnlyTheOrderingValueItCarries(t *testing.T) {
	w := newWritable(t, "id int64, ts int64, v string", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
	w.put("id,ts,v 1,10,a 2,10,b 4,10,d 5,10,e")
	w.put("_op,id,ts -D,1,20 -D,2,5 -D,3,20 -D,4, -D,5,~")
	w.put("id,ts,v 1,15,late 3,15,late 4,1,afresh 5,1,afresh")
	w.holds("2,10,b 4,1,afresh 5,1,afresh")
}

func TestARetractionIsDroppedOnlyDirectlyBeforeItsUpdate(t *testing.T) {
	w := newWritable(t, "id int64, a int64, b int64", keyedBy("id"))
	w.put("id,a,b 1,1,1 2,2,2 3,3,3 5,5,5 6,6,6 7,7,7")
	commit := w.put("_op,id,a -U,1,1 +U,1,9 -U,2,2 +U,4,2 -U,5,5 +I,5,0 -U,6,6 -U,6,6 +U,6,0 -U,3,3")
	w.equal(commit.Rows, 10)
	w.holds("1,9,1 4,2, 5,0, 6,0, 7,7,7")
}

func TestARetractionPairMaySpanBatches(t *testing.T) {
	w := newWritable(t, "id int64, a int64, b int64", keyedBy("id"))
	w.put("id,a,b 1,1,1 2,2,2 3,3,3")
	w.ok(w.try(table.WriterOptions{}, "_op,id,a -U,1,1", "id", "a,id,_op 9,1,+U 2,2,-U", "id,a 2,8", "_op,id -U,3"))
	w.holds("1,9,1 2,8,")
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
			w := newWritable(t, "id string, ts int64, qty int32", table.Spec{Key: []string{"id"}, OrderBy: "ts"})
			_, err := w.Write(t.Context(), textRows(c.rows))
			w.badRow(err, c.row, c.column)
			w.equal(w.described().Commit, 0)
		})
	}
}

func TestABatchThatDoesNotFitTheTableIsRefused(t *testing.T) {
	w := newWritable(t, "id int64, qty int32", keyedBy("id"))
	for rows, phrase := range map[string]string{
		"id,qyt 1,1": `did you mean "qty"`, "id,qyt": "qyt", "qty 1": `key column "id"`, "id,qty,qty 1,1,1": "twice", "id,_op,_op 1,,": "twice",
	} {
		_, err := w.Write(t.Context(), textRows(rows))
		w.fails(err, table.ErrInvalid, phrase)
	}
	_, err := w.Write(t.Context(), nil)
	w.fails(err, table.ErrInvalid, "nil")
	w.fails(w.start(table.WriterOptions{}).Write(t.Context(), nil), table.ErrInvalid, "nil")
}

func TestDigitsFinerThanAMicrosecondAreCutExceptInKeysAndOrderingColumns(t *testing.T) {
	w := newWritable(t, "at timestamp, ts timestamp, seen timestamp", table.Spec{Key: []string{"at"}, OrderBy: "ts"})
	const fine, coarse = "2024-03-01T10:00:00.0000001", "2024-03-01T10:00:00"
	w.badRow(w.try(table.WriterOptions{}, "at,ts "+fine+","+coarse), 0, "at")
	w.badRow(w.try(table.WriterOptions{}, "at,ts "+coarse+","+fine), 0, "ts")
	w.put("at,ts,seen " + coarse + "," + coarse + "," + fine)
}

func TestATableWithoutAKeyKeepsDuplicatesAndTakesOnlyInserts(t *testing.T) {
	w := newWritable(t, "p string, n int64", table.Spec{PartitionBy: []string{"p"}})
	w.put(`_op,p,n +I,a,1 ,a,1 ,"",2 ,,3 ,~,4 ,b,~`)
	w.put("n 5")
	w.put("_op +I")
	for _, op := range []string{"-D", "-U", "+U"} {
		w.badRow(w.try(table.WriterOptions{}, "_op,n +I,1 "+op+",1"), 1, "_op")
	}
	w.holds(`a,1 a,1 "",2 ,3 ,4 b, ,5 ,`)
	w.equal(w.described().Partitions, 4)
}

func TestAggregatesFoldEveryChangeAndRefuseRetractions(t *testing.T) {
	w := newWritable(t, "id int64, n int64", table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"n": "sum"}})
	w.put("_op,id,n +I,1,1 +U,1,2 +I,2,5 -D,2, +I,2,7 +I,2,~")
	w.badRow(w.try(table.WriterOptions{}, "_op,id,n -U,1,2 +U,1,3"), 0, "_op")
	w.holds("1,3 2,7")
}

func stitched(t *testing.T) *writable {
	return newWritable(t, "id int64, title string, meta_ts int64, views int64, note string", table.Spec{Key: []string{"id"}, Groups: []table.Group{
		{Name: "meta", Columns: []string{"title", "meta_ts"}, OrderBy: "meta_ts"}, {Name: "stats", Columns: []string{"views"}},
	}})
}

func boundTo(groups ...string) table.WriterOptions { return table.WriterOptions{Groups: groups} }

func TestAnOrderedGroupWhoseCarriedColumnsAreAllNullIsNotTouched(t *testing.T) {
	w := stitched(t)
	w.put("id,title,meta_ts,views 1,cats,2,10")
	w.put("id,title,meta_ts,views 1,,,11 2,,,5")
	w.put("id,title 3,")
	w.holds("1,cats,2,11, 2,,,5, 3,,,,")
	w.ok(w.try(boundTo("default"), "_op,id -D,2 -D,3"))
	w.holds("1,cats,2,11, 2,,,5,")
}

func TestABoundWriterCarriesAndDeletesOnlyItsGroups(t *testing.T) {
	w := stitched(t)
	w.put("id,title,meta_ts,views 1,cats,2,10 2,dogs,2,20")
	w.badRow(w.try(boundTo("stats"), "id,views,title 1,1,~ 1,1,x"), 1, "title")
	w.badRow(w.try(boundTo("meta"), "id 9"), 0, "meta_ts")
	w.fails(w.try(boundTo("stat")), table.ErrInvalid, `"stat"`, "stats")
	w.ok(w.try(boundTo("stats"), "_op,id -D,1 -D,2 +I,3"))
	w.ok(w.try(boundTo("meta"), "_op,id -D,2"))
	w.holds("1,cats,2,, 3,,,,")
	w.ok(w.try(boundTo("stats"), "_op,id -D,3"))
	w.holds("1,cats,2,,")
}

func TestAWriterThatFailedCommitsNothing(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	writer := w.start(table.WriterOptions{}, "id 1")
	w.badRow(writer.Write(t.Context(), textRows("id 2 x")), 1, "id")
	w.fails(w.finish(writer), table.ErrInvalid)
	w.holds("")
}

func TestAWriterEndsWithItsCommitItsCloseOrItsLake(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	committed, closed, orphan := w.start(table.WriterOptions{}, "id 1"), w.start(table.WriterOptions{}, "id 2"), w.start(table.WriterOptions{}, "id 3")
	w.ok(w.finish(committed))
	w.ok(closed.Close())
	w.fails(w.finish(committed), table.ErrClosed)
	w.fails(closed.Write(t.Context(), textRows("id 4")), table.ErrClosed)
	w.holds("1")
	w.ok(w.lake.Close())
	w.fails(w.finish(orphan), table.ErrClosed)
}

func TestACancelledWriteCommitsNothing(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	ctx, cancel := context.WithCancel(t.Context())
	writer := w.start(table.WriterOptions{}, "id 1")
	cancel()
	_, err := writer.Commit(ctx)
	w.fails(err, context.Canceled)
	_, err = w.Write(ctx, textRows("id 2"))
	w.fails(err, context.Canceled)
	w.holds("")
}

func TestAWriterThatBeganBeforeGrowthOrASchemaChangeStillCommits(t *testing.T) {
	w := newWritable(t, "id int32, a int32, b int64", keyedBy("id"))
	w.put("id,a,b 1,0,0 2,0,0 3,0,0")
	writer := w.start(table.WriterOptions{}, "id,a,b 1,1,1")
	w.ok(w.Grow(t.Context()))
	wide, err := table.ParseSchema("id int64")
	w.ok(err)
	_, err = w.Alter(t.Context(), table.DropColumn("b"), table.RenameColumn("a", "c"), table.WidenColumn(wide.Field(0)))
	w.ok(err)
	w.ok(writer.Write(t.Context(), textRows("id,a,b 2,2,2 4,4,4")))
	w.ok(w.finish(writer))
	w.holds("1,1 2,2 3,0 4,4")
}
