package table_test

import (
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func TestATimeNamesTheCommitThatWasNewestThen(t *testing.T) {
	w, ctx := &tabletest.Fixture{T: t}, t.Context()
	var hour atomic.Int64
	opened, err := handle.Open(t.TempDir(), engine.Options{NoMaintenance: true, Now: func() time.Time {
		return time.Date(2024, 3, 1, int(hour.Load()), 0, 0, 0, time.UTC)
	}})
	w.OK(err)
	lake := (*table.Lake)(opened)
	defer lake.Close()
	columns, err := table.ParseSchema("n int64")
	w.OK(err)
	w.Table, err = lake.Create(ctx, "t", table.Spec{Schema: columns})
	w.OK(err)
	for range 3 {
		hour.Add(1)
		w.Put("n 1")
	}

	for text, commit := range map[string]int64{
		"": 3, "2": 2, "2024-03-01": 0, "2024-03-01T01:59:59.999Z": 1, "2024-03-01 02:00": 2, "2024-03-01T04:30:00+02:00": 2, "2030-01-01": 3,
	} {
		at, err := table.ParseAt(text)
		w.OK(err)
		w.Equal([]any{text, w.Pinned(at).Commit()}, []any{text, commit})
	}
	for _, at := range []table.At{table.AtCommit(4), table.AtCommit(math.MaxInt64), table.AtTime(time.Time{}), table.AtTag("x")} {
		w.Fails(tabletest.ErrorOf(w.Snapshot(ctx, at)), table.ErrNotFound)
	}
	w.Fails(tabletest.ErrorOf(w.Snapshot(ctx, table.AtCommit(-1))), table.ErrInvalid)
	w.Fails(tabletest.ErrorOf(table.ParseAt("99999999999999999999")), table.ErrInvalid)

	var log []any
	for entry, err := range w.Log(ctx) {
		w.OK(err)
		log = append(log, entry.Commit, entry.Kind, entry.Time.Hour())
	}
	w.Equal(log, "[0 create 0 1 write 1 2 write 2 3 write 3]")
}

func TestATagKeepsOneCommitUntilItIsDropped(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, v string", tabletest.KeyedBy("id")), t.Context()
	w.Put("id,v 1,a")
	w.Put("id,v 1,b")
	w.Put("id,v 1,c")
	commit, err := w.AddTag(ctx, "good", table.AtCommit(1))
	w.OK(err)
	w.Equal(commit, 1)
	w.Fails(tabletest.ErrorOf(w.AddTag(ctx, "good", table.At{})), table.ErrExists)
	for _, name := range []string{"", "7", "2024-03-01"} {
		w.Fails(tabletest.ErrorOf(w.AddTag(ctx, name, table.At{})), table.ErrInvalid)
	}

	w.Equal(w.ForgetHistory().Holders, "[{tag good 1}]")
	w.Gives(w.Scan(ctx, table.Query{At: table.AtTag("good")}), "1,a")
	w.Fails(tabletest.ErrorOf(w.AddTag(ctx, "late", table.AtCommit(2))), table.ErrExpired)
	w.Fails(tabletest.ErrorOf(w.Snapshot(ctx, table.AtTag("god"))), table.ErrNotFound, `did you mean "good"`)
	tags, err := w.Tags(ctx)
	w.OK(err)
	w.Equal([]any{len(tags), tags[0].Name, tags[0].Commit}, "[1 good 1]")

	w.OK(w.DropTag(ctx, "good"))
	w.Fails(w.DropTag(ctx, "good"), table.ErrNotFound)
	w.ForgetHistory()
	w.Fails(tabletest.ErrorOf(w.Snapshot(ctx, table.AtCommit(1))), table.ErrExpired)
}
