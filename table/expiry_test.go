package table_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	. "github.com/tarnlake/tarn/table/internal/tabletest"
)

// withClock returns a table whose rows expire after a day, in a lake that asks now for the time.
func withClock(t *testing.T, now func() time.Time, columns string, spec table.Spec) *Fixture {
	w := &Fixture{T: t, Dir: t.TempDir()}
	lake, err := handle.Open(w.Dir, engine.Options{NoMaintenance: true, Now: now})
	w.OK(err)
	w.Lake = (*table.Lake)(lake)
	t.Cleanup(func() { w.OK(w.Lake.Close()) })
	spec.Schema, err = table.ParseSchema(columns)
	w.OK(err)
	spec.Settings = map[string]string{"expire-by": "ts", "expire-after": "1d"}
	return w.With(w.Lake.Create(t.Context(), "t", spec))
}

var noon = time.Date(2024, 3, 10, 12, 0, 0, 0, time.UTC)

func expired(w *Fixture) int64 {
	w.T.Helper()
	rows, err := w.CountExpired(w.T.Context(), table.At{})
	w.OK(err)
	return rows
}

func TestRowsExpireByTheirTimeOrWithTheirPartition(t *testing.T) {
	for _, c := range []struct {
		name, typ  string
		key, parts []string
		left       string
	}{
		{"no key", "timestamptz", nil, nil, "4 5"},
		{"key", "timestamp", []string{"id"}, nil, "4 5"},
		{"no key, by day", "timestamptz", nil, []string{"day(ts)"}, "2 3 4 5"},
		{"no key, by year", "timestamptz", nil, []string{"year(ts)"}, "1 2 3 4 5"},
		{"by a day in the key", "timestamptz", []string{"id", "ts"}, []string{"day(ts)"}, "2 3 4"},
		{"by an hour outside the key", "timestamptz", []string{"id"}, []string{"hour(ts)"}, "3 4 5"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := withClock(t, func() time.Time { return noon }, "id int64, ts "+c.typ, table.Spec{Key: c.key, PartitionBy: c.parts})
			rows := "id:int64,ts 1,2024-03-08T23:59:59 2,2024-03-09T00:00:00 3,2024-03-09T12:00:00 4,2024-03-09T12:00:00.000001"
			if len(c.key) < 2 {
				rows += " 5,"
			}
			written := w.Put(rows).Rows
			due := written - int64(len(strings.Fields(c.left)))
			w.Equal(expired(w), due)
			w.OK(w.Maintain(t.Context()))
			w.OK(w.Maintain(t.Context()))
			w.Gives(w.Scan(t.Context(), table.Query{Columns: []string{"id"}}), c.left)
			d := w.Described()
			w.Equal([]int64{d.Commit, d.RowsWritten, d.RowsExpired, expired(w)}, []int64{1 + min(due, 1), written, due, 0})
			w.Equal(strings.Count(changesOf(w, d.Commit, table.ModeRetract), "-D"), due)
			verified(w)
		})
	}
}

func TestExpiryDropsWholePartitionsWithoutWritingAFile(t *testing.T) {
	for _, key := range [][]string{nil, {"id", "ts"}} {
		w := withClock(t, func() time.Time { return noon }, "id int64, ts date", table.Spec{Key: key, PartitionBy: []string{"ts"}})
		w.Put("id:int64,ts 1,2024-03-08 2,2024-03-09 3,2024-03-10")
		w.OK(ErrorOf(w.Alter(t.Context(), table.Set("auto-compact", "false"))))
		w.OK(w.Maintain(t.Context()))
		w.HasRows("3,2024-03-10")
		w.Equal([]int{w.Described().Partitions, w.DataFiles("parquet"), w.DataFiles("log")}, []int{1, 0, 0})
	}
}

func TestARowThatIsUpdatedWhileItExpiresStays(t *testing.T) {
	var meanwhile atomic.Pointer[func()]
	w := withClock(t, func() time.Time {
		if f := meanwhile.Swap(nil); f != nil {
			(*f)()
		}
		return noon
	}, "id int64, ts date", KeyedBy("id"))
	w.OK(ErrorOf(w.Alter(t.Context(), table.Set("auto-compact", "false"))))
	w.Put("id:int64,ts 1,2020-01-01 2,2020-01-01")
	// Expiry is the first to ask for the time, which it does once it has chosen the commit to read.
	meanwhile.Store(new(func() { w.Put("id:int64,ts 1,2024-03-10") }))
	w.OK(w.Maintain(t.Context()))
	w.HasRows("1,2024-03-10")
	w.Equal(changesOf(w, 2, table.ModeUpsert), "+U,1,2024-03-10")
}

func TestRowsExpireInTheBackgroundWithNoFurtherWrite(t *testing.T) {
	w := New(t, "ts timestamptz", table.Spec{Settings: map[string]string{"expire-by": "ts", "expire-after": "1h"}})
	w.Put("ts " + time.Now().Add(200*time.Millisecond-time.Hour).UTC().Format(time.RFC3339Nano))
	service, err := table.Open(w.Dir, table.Options{})
	w.OK(err)
	defer service.Close()
	w.OK(ErrorOf(w.Alter(t.Context(), table.Set("expire-after", "100ms"))))
	w.Put("ts " + time.Now().Add(200*time.Millisecond).UTC().Format(time.RFC3339Nano))
	for deadline := time.Now().Add(time.Minute); w.Described().RowsExpired < 2; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the rows did not expire")
		}
	}
	var metrics strings.Builder
	w.OK(service.WriteMetrics(t.Context(), &metrics))
	for _, name := range []string{"written", "expired"} {
		if line := fmt.Sprintf(`tarn_rows_%s_total{table="t"} 2`, name); !strings.Contains(metrics.String(), line) {
			t.Errorf("the metrics lack %s:\n%s", line, &metrics)
		}
	}
}

func TestSettingsByWhichRowsCouldNotExpireAreRefused(t *testing.T) {
	w := New(t, "ts timestamp, n int64, clock time", table.Spec{})
	alter := func(alterations ...table.Alteration) error { return ErrorOf(w.Alter(t.Context(), alterations...)) }
	w.Fails(alter(table.Set("expire-after", "30d")), table.ErrInvalid, "needs expire-by")
	w.Fails(alter(table.Set("expire-by", "n")), table.ErrInvalid, `"n"`, "no point in time")
	w.Fails(alter(table.Set("expire-by", "clock")), table.ErrInvalid, "no point in time")
	w.Fails(alter(table.Set("expire-by", "ts,n")), table.ErrInvalid, "one column")
	w.Fails(alter(table.Set("expire-by", "tz")), table.ErrInvalid, `"tz"`)
	w.Fails(alter(table.Set("expire-by", "ts"), table.Set("expire-after", "0s")), table.ErrInvalid, "never")
	w.Fails(alter(table.Set("expire-by", "ts"), table.Set("expire-after", "soon")), table.ErrInvalid, "not a duration")
	w.OK(alter(table.Set("expire-after", "30d"), table.Set("expire-by", "ts"), table.RenameColumn("ts", "at")))
	toText, err := table.ParseSchema("at string")
	w.OK(err)
	w.Fails(alter(table.ConvertColumn(toText.Field(0))), table.ErrInvalid, "no point in time")
	w.Fails(alter(table.DropColumn("at")), table.ErrInvalid, "expire-by")
	w.Fails(alter(table.Set("expire-by", "")), table.ErrInvalid, "needs expire-by")
	spec, err := w.Spec(t.Context())
	w.OK(err)
	w.Equal(spec.Settings["expire-by"]+" "+spec.Settings["expire-after"], "at 30d")
	w.OK(alter(table.Set("expire-by", ""), table.Set("expire-after", "never"), table.DropColumn("at")))
}

func TestRejectedRowsAreCountedOnceTheyAreCommitted(t *testing.T) {
	owner := New(t, "n int64", table.Spec{})
	w := owner.Joined()
	load := func(into *Fixture) {
		loader, err := into.NewLoader(t.Context(), table.LoaderOptions{Rejects: "bad"})
		w.OK(err)
		defer loader.Close()
		w.OK(loader.Write(t.Context(), Rows("n:int64 1 2")))
		w.OK(loader.Reject(t.Context(), table.Reject{Err: errors.New("no number"), Record: []byte("x")}))
		w.OK(loader.Finish(t.Context()))
	}
	counts := func() []int64 { return []int64{owner.Described().RowsWritten, owner.Described().RowsRejected} }
	load(w)
	tx := w.Begin(table.TxOptions{})
	load(w.In(tx, "t"))
	w.Equal(counts(), []int64{2, 1})
	commit(w, tx)
	w.Equal(counts(), []int64{4, 2})
}
