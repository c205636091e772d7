package write_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// tightBudget makes a writer spill every twenty thousand or so of tabletest.ScrambledRows.
const tightBudget = 16 << 20

func TestALoadBeyondMemoryLeavesOneBaseFileInEachOfTheBucketsItNeeds(t *testing.T) {
	for _, hint := range []int64{0, 100_000, 30_000, 5_000_000} {
		t.Run(fmt.Sprint("hint ", hint), func(t *testing.T) {
			w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, table.Spec{Key: []string{"id"}, Settings: map[string]string{"bucket-size": "1200KiB"}})
			writer := w.Start(table.WriterOptions{SizeHint: hint})
			w.WriteScrambled(writer, 0, 100_000, 1)
			w.WriteScrambled(writer, 0, 10_000, 2)
			w.OK(w.Finish(writer))
			w.HasScrambled(100_000, 110_000)
			d := w.Described()
			w.Equal([]int{d.Buckets, d.BaseFiles, d.LogBlocks, w.DataFiles(".parquet"), w.DataFiles(".log")}, []int{4, 4, 0, 4, 0})
		})
	}
}

// A small partition stays in its logs, which it shares with large ones that are folded.
func TestALoadBeyondMemoryKeepsTheLogsThatAnyPartitionNeeds(t *testing.T) {
	spec := table.Spec{Key: []string{"n", "id"}, PartitionBy: []string{"n"}, Settings: map[string]string{"bucket-size": "600KiB"}}
	w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, spec)
	writer := w.Start(table.WriterOptions{})
	for from := 0; from < 60_000; from += 5000 {
		w.WriteScrambled(writer, from, from+5000, 1)
		w.WriteScrambled(writer, from, from+7, 2)
		w.WriteScrambled(writer, from, from+5000, 3)
	}
	w.OK(w.Finish(writer))
	w.HasScrambled(2*60_000+12*7, (1+3)*60_000+2*12*7)
	if d := w.Described(); d.BaseFiles < 4 || d.LogBlocks == 0 {
		t.Errorf("the load left %d base files and %d log blocks", d.BaseFiles, d.LogBlocks)
	}
}

func TestALongRunKeepsEachRowsOpAndColumns(t *testing.T) {
	w := tabletest.New(t, tabletest.ScrambledColumns, table.Spec{Key: []string{"id"}, Buckets: 3})
	writer := w.Start(table.WriterOptions{})
	w.WriteScrambled(writer, 0, 70_000, 1)
	w.OK(writer.Write(t.Context(), tabletest.Rows("_op,id -D,0 -D,2654435761"))) // the first two rows
	w.WriteScrambled(writer, 0, 1, 2)
	w.OK(writer.Write(t.Context(), tabletest.Rows("id,n 1013904226,100"))) // the third
	w.OK(w.Finish(writer))
	w.HasScrambled(69_999, 69_999+1+99)
}

func TestManyChangesToOneKeyGetNoMoreBuckets(t *testing.T) {
	w := tabletest.New(t, "id int64, n int64", table.Spec{Key: []string{"id"}, Settings: map[string]string{"bucket-size": "16KiB"}})
	w.Put("id,n" + strings.Repeat(" 1,1", 20_000) + " 1,2")
	w.Equal(w.Described().Buckets, 1)
	w.HasRows("1,2")
}

func TestSpilledRunsApplyInTheOrderTheyWereWritten(t *testing.T) {
	for name, spec := range map[string]table.Spec{
		"extensible": tabletest.KeyedBy("id"), "fixed": {Key: []string{"id"}, Index: table.IndexBucket, Buckets: 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, spec)
			for _, base := range []int64{0, 10} { // into an empty table, and then over it
				writer := w.Start(table.WriterOptions{})
				w.WriteScrambled(writer, 0, 50_000, base+1)
				w.OK(writer.Write(t.Context(), tabletest.Rows("_op,id -D,0")))
				w.WriteScrambled(writer, 1, 30_001, base+2)
				w.OK(w.Finish(writer))
				w.HasScrambled(49_999, 49_999*(base+1)+30_000)
			}
		})
	}
}

func TestALoadStillAppliesOverRowsThatCameMeanwhile(t *testing.T) {
	w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, table.Spec{Key: []string{"id"}, Settings: map[string]string{"bucket-size": "1MiB"}})
	writer := w.Start(table.WriterOptions{})
	w.WriteScrambled(writer, 0, 60_000, 1)
	_, err := w.Write(t.Context(), tabletest.ScrambledRows(59_990, 60_010, 5))
	w.OK(err)
	w.OK(w.Finish(writer))
	w.HasScrambled(60_010, 60_000+10*5)
}

func TestSumsCountEveryRowOfALargeLoad(t *testing.T) {
	w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"n": "sum"}})
	writer := w.Start(table.WriterOptions{})
	w.WriteScrambled(writer, 0, 30_000, 1)
	w.WriteScrambled(writer, 0, 30_000, 2)
	w.OK(w.Finish(writer))
	w.HasScrambled(30_000, 90_000)
}

func TestALargeAppendFillsFilesOfTheTablesSize(t *testing.T) {
	w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, table.Spec{Settings: map[string]string{"bucket-size": "1MiB"}})
	writer := w.Start(table.WriterOptions{})
	w.WriteScrambled(writer, 0, 80_000, 1)
	w.OK(w.Finish(writer))
	w.HasScrambled(80_000, 80_000)
	w.Equal([]int{w.DataFiles(".parquet"), w.DataFiles(".log")}, []int{2, 0})
}

func TestOneBatchMayBeLargerThanMemory(t *testing.T) {
	for name, spec := range map[string]table.Spec{"keyed": tabletest.KeyedBy("id"), "keyless": {}} {
		t.Run(name, func(t *testing.T) {
			w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, spec)
			_, err := w.Write(t.Context(), tabletest.ScrambledRows(0, 100_000, 1))
			w.OK(err)
			w.HasScrambled(100_000, 100_000)
			_, err = w.Write(t.Context(), tabletest.Rows("id"+strings.Repeat(" 1", 70_001)+" x 2"))
			w.BadRow(err, 70_001, "id")
		})
	}
}

func TestASmallCommitMakesNoFileAndAnAbortLeavesNone(t *testing.T) {
	w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, tabletest.KeyedBy("id"))
	w.Put("id,n 1,1")
	writer := w.Start(table.WriterOptions{})
	w.WriteScrambled(writer, 0, 80_000, 1)
	if w.DataFiles(".parquet")+w.DataFiles(".log") == 0 {
		t.Fatal("nothing was spilled")
	}
	w.OK(writer.Close())
	w.Equal(w.DataFiles(".parquet")+w.DataFiles(".log"), 0)
	w.HasRows("1,1,")
}

func TestWritersThatShareTooLittleMemoryAllFinish(t *testing.T) {
	w := tabletest.NewWithMemory(t, tightBudget, tabletest.ScrambledColumns, tabletest.KeyedBy("id"))
	idle := w.Start(table.WriterOptions{})
	w.WriteScrambled(idle, 0, 15_000, 1)
	var writers sync.WaitGroup
	for i := 1; i <= 6; i++ {
		writer := w.Start(table.WriterOptions{})
		writers.Go(func() {
			for at := i * 15_000; at < (i+1)*15_000; at += 1000 {
				if err := writer.Write(t.Context(), tabletest.ScrambledRows(at, at+1000, 1)); err != nil {
					t.Error(err)
				}
			}
			if err := w.Finish(writer); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	w.OK(w.Finish(idle))
	w.HasScrambled(105_000, 105_000)
}

func TestACommitOfManyPartitionsIsOneFileUpToTheLimit(t *testing.T) {
	w := tabletest.New(t, "p int64, id int64", table.Spec{Key: []string{"p", "id"}, PartitionBy: []string{"p"}})
	rows := func(n, partitions int) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, " %d,%d", i%partitions, i)
		}
		return "p,id" + text.String()
	}
	w.Put(rows(10_000, 1000))
	n, err := w.Count(t.Context(), table.Query{Where: "p = 7"})
	w.OK(err)
	w.Equal([]int{int(n), w.Described().Partitions, w.DataFiles(".log")}, []int{10, 1000, 1})
	w.BadRow(w.Try(table.WriterOptions{}, rows(100_001, 100_001)), 100_000, "")
}
