package table_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// scanned returns the work of a scan.
func scanned(w *tabletest.Fixture, where string) (stats table.ScanStats) {
	w.T.Helper()
	w.OK(tabletest.LastError(w.Scan(w.T.Context(), table.Query{Where: where, Stats: &stats})))
	return stats
}

func TestAPeriodIsPrunedAndOverwrittenWhole(t *testing.T) {
	w := tabletest.New(t, "ts timestamptz, v string", table.Spec{PartitionBy: []string{"month(ts)"}})
	w.Put("ts,v 2024-02-29T23:59:59.999999Z,a 2024-03-01T01:00:00+02:00,b 2024-03-01T00:00:00Z,c 2024-03-31T12:00:00Z,d ,e infinity,f")
	var names []string
	for _, g := range w.Described().FileGroups {
		names = append(names, g.Partition)
	}
	w.Equal(names, "[month(ts)=NULL month(ts)=2024-02-01T00:00:00Z month(ts)=2024-03-01T00:00:00Z month(ts)=infinity]")
	for where, want := range map[string][2]int64{
		"ts > '2024-03-15' and ts < '2030-01-01'": {1, 1}, "ts < '2024-03-01'": {2, 1}, "ts <= '2024-03-01'": {3, 2},
		"ts is null or v = 'a'": {2, 4}, "ts in ('2024-01-31', '2024-04-01')": {0, 0},
	} {
		stats := scanned(w, where)
		w.Equal(fmt.Sprint(where, stats.Rows, stats.BucketsRead), fmt.Sprint(where, want[0], want[1]))
	}

	march := table.WriterOptions{Overwrite: true, Where: "ts >= '2024-03-01' and ts < '2024-04-01'"}
	w.Fails(w.Try(table.WriterOptions{Overwrite: true, Where: "ts >= '2024-03-02'"}), table.ErrInvalid, "part of a partition of month(ts)")
	w.Fails(w.Try(march, "ts,v 2024-04-01T00:00:00Z,x"), table.ErrInvalid, "outside the overwritten")
	overtaken, undisturbed := w.Start(march), w.Start(march, "ts,v 2024-03-09T00:00:00Z,g")
	w.Put("ts,v 2024-04-01T00:00:00Z,h")
	w.OK(w.Finish(undisturbed))
	w.Fails(w.Finish(overtaken), table.ErrConflict)
	w.Gives(w.Scan(t.Context(), table.Query{Columns: []string{"v"}}), "a b e f g h")
}

func TestATransformMustKeepFittingItsColumn(t *testing.T) {
	for _, key := range [][]string{nil, {"id"}} {
		w := tabletest.New(t, "id int64, ts timestamp", table.Spec{Key: key, PartitionBy: []string{"hour(ts)"}})
		w.Put("id,ts 1,2024-03-01T10:30:00")
		convert := func(to string) error {
			s, err := table.ParseSchema(to)
			w.OK(err)
			return tabletest.ErrorOf(w.Alter(t.Context(), table.ConvertColumn(s.Field(0))))
		}
		w.Fails(convert("ts string"), table.ErrInvalid, "hour takes a date or a timestamp")
		w.Fails(convert("ts date"), table.ErrInvalid, "has no hour")
		w.Fails(tabletest.ErrorOf(w.Alter(t.Context(), table.DropColumn("ts"))), table.ErrInvalid, "partitions the table")
		w.OK(convert("ts timestamptz"))
		w.OK(tabletest.ErrorOf(w.Alter(t.Context(), table.RenameColumn("ts", "at"))))
		spec, err := w.Spec(t.Context())
		w.OK(err)
		w.Equal(spec.PartitionBy, "[hour(at)]")
		w.Equal(scanned(w, "at > '2024-03-01T10:15:00Z'").Rows, 1)
	}
}

func TestADeleteOfPeriodsKeepsTombstones(t *testing.T) {
	w := tabletest.New(t, "day date, v int64", table.Spec{Key: []string{"day"}, OrderBy: "v", PartitionBy: []string{"year(day)"}})
	w.Put("_op,day,v -D,2024-03-01,5 +I,2024-03-02,5")
	w.OK(tabletest.ErrorOf(w.Delete(t.Context(), "day >= '2024-01-01'")))
	w.Put("day,v 2024-03-01,4")
	w.HasRows("")
}

func TestARowMovesBetweenPartitions(t *testing.T) {
	w := tabletest.New(t, "id int64, state string, n int64", table.Spec{Key: []string{"id"}, PartitionBy: []string{"state"}, Buckets: 2})
	w.Put(`id,state,n 1,open,5 2,open,6 3,"",7 4,,8 5,open,9`)
	w.OK(w.Compact(t.Context(), table.CompactOptions{Where: "state = 'open'"}))
	w.Equal(w.Described().Partitions, 3)
	w.Put("_op,id,state +U,1,paid -D,2,paid")
	w.Gives(w.Scan(t.Context(), table.Query{Where: "state = 'open'"}), "5,open,9")
	w.Gets(table.Key{1}, "1,paid,5")

	w.Fails(w.Try(table.WriterOptions{Overwrite: true, Where: "state = 'open'"}), table.ErrInvalid, "outside its key", "overwrite the whole table")
	deleted, err := w.Delete(t.Context(), "state = 'open'")
	w.OK(err)
	w.Equal(deleted.Rows, 1)
	w.HasRows(`1,paid,5 3,"",7 4,,8`)
	w.OK(w.Try(table.WriterOptions{Overwrite: true}, "id,state 9,new"))
	w.HasRows("9,new,")
}

// numbered returns rows with the ids below n, in so many partitions.
func numbered(n, partitions int) string {
	var rows strings.Builder
	rows.WriteString("id:int64,part:int64,text")
	for id := range n {
		fmt.Fprintf(&rows, " %d,%d,%x", id, id*7%partitions, uint64(id)*0x9e3779b97f4a7c15)
	}
	return rows.String()
}

func TestAFilterSkipsTheBaseFilesOfOtherPartitions(t *testing.T) {
	w := tabletest.New(t, "id int64, part int64, text string", table.Spec{Key: []string{"id"}, PartitionBy: []string{"part"}})
	w.Put(numbered(60_000, 30))
	w.OK(w.Compact(t.Context(), table.CompactOptions{}))
	all := scanned(w, "").BytesRead
	for _, moved := range []string{"", "id,part 0,1 1,0 2,0"} {
		if moved != "" {
			w.Put(moved)
			w.Equal(scanned(w, "part = 0").Rows, 2001) // this one resolves
		}
		if one := scanned(w, "part = 0").BytesRead; one == 0 || one > all/10 {
			t.Errorf("one partition of 30 takes %d bytes of %d", one, all)
		}
	}
	w.Equal(w.Described().BaseFiles, 30)
}

func TestVeryManyPartitionsShareFewFiles(t *testing.T) {
	const rows = 40_000
	w := tabletest.New(t, "id int64, part int64, text string", table.Spec{Key: []string{"id"}, PartitionBy: []string{"part"}})
	w.Put(numbered(rows, rows))
	w.OK(w.Grow(t.Context())) // two buckets have more files than one pass writes
	d := w.Described()
	if d.BaseFiles < 100 || d.BaseFiles > 2*65 || d.Partitions < rows*9/10 || d.Partitions > rows*11/10 {
		t.Errorf("%d partitions are in %d files", d.Partitions, d.BaseFiles)
	}
	w.OK(w.Grow(t.Context()))
	if one, all := scanned(w, "part = 7000"), scanned(w, ""); one.Rows != 1 || all.Rows != rows || one.BytesRead > all.BytesRead/20 {
		t.Errorf("one partition takes %+v, and all take %+v", one, all)
	}
	for id := 0; id < rows; id += 97 {
		w.Gets(table.Key{id}, fmt.Sprint(id*7%rows), "part")
	}
	w.OK(tabletest.ErrorOf(w.Lake.Verify(t.Context())))
}
