package table_test

import (
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
)

func TestATimeNamesTheCommitThatWasNewestThen(t *testing.T) {
	w, ctx := &writable{t: t}, t.Context()
	var hour atomic.Int64
	opened, err := handle.Open(t.TempDir(), engine.Options{NoMaintenance: true, Now: func() time.Time {
		return time.Date(2024, 3, 1, int(hour.Load()), 0, 0, 0, time.UTC)
	}})
	w.ok(err)
	lake := (*table.Lake)(opened)
	defer lake.Close()
	columns, err := table.ParseSchema("n int64")
	w.ok(err)
	w.Table, err = lake.Create(ctx, "t", table.Spec{Schema: columns})
	w.ok(err)
	for range 3 {
		hour.Add(1)
		w.put("n 1")
	}

	for text, commit := range map[string]int64{
		"": 3, "2": 2, "2024-03-01": 0, "2024-03-01T01:59:59.999Z": 1, "2024-03-01 02:00": 2, "2024-03-01T04:30:00+02:00": 2, "2030-01-01": 3,
	} {
		at, err := table.ParseAt(text)
		w.ok(err)
		w.equal([]any{text, w.pinned(at).Commit()}, []any{text, commit})
	}
	for _, at := range []table.At{table.AtCommit(4), table.AtCommit(math.MaxInt64), table.AtTime(time.Time{}), table.AtTag("x")} {
		w.fails(errorOf(w.Snapshot(ctx, at)), table.ErrNotFound)
	}
	w.fails(errorOf(w.Snapshot(ctx, table.AtCommit(-1))), table.ErrInvalid)
	w.fails(errorOf(table.ParseAt("99999999999999999999")), table.ErrInvalid)

	var log []any
	for entry, err := range w.Log(ctx) {
		w.ok(err)
		log = append(log, entry.Commit, entry.Kind, entry.Time.Hour())
	}
	w.equal(log, "[0 create 0 1 write 1 2 write 2 3 write 3]")
}

func TestATagKeepsOneCommitUntilItIsDropped(t *testing.T) {
	w, ctx := newWritable(t, "id int64, v string", keyedBy("id")), t.Context()
	w.put("id,v 1,a")
	w.put("id,v 1,b")
	w.put("id,v 1,c")
	commit, err := w.AddTag(ctx, "good", table.AtCommit(1))
	w.ok(err)
	w.equal(commit, 1)
	w.fails(errorOf(w.AddTag(ctx, "good", table.At{})), table.ErrExists)
	for _, name := range []string{"", "7", "2024-03-01"} {
		w.fails(errorOf(w.AddTag(ctx, name, table.At{})), table.ErrInvalid)
	}

	w.equal(w.forgetHistory().Holders, "[{tag good 1}]")
	w.gives(w.Scan(ctx, table.Query{At: table.AtTag("good")}), "1,a")
	w.fails(errorOf(w.AddTag(ctx, "late", table.AtCommit(2))), table.ErrExpired)
	w.fails(errorOf(w.Snapshot(ctx, table.AtTag("god"))), table.ErrNotFound, `did you mean "good"`)
	tags, err := w.Tags(ctx)
	w.ok(err)
	w.equal([]any{len(tags), tags[0].Name, tags[0].Commit}, "[1 good 1]")

	w.ok(w.DropTag(ctx, "good"))
	w.fails(w.DropTag(ctx, "good"), table.ErrNotFound)
	w.forgetHistory()
	w.fails(errorOf(w.Snapshot(ctx, table.AtCommit(1))), table.ErrExpired)
}
