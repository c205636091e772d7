package compaction_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

func TestHistoryExpiresByItselfAfterRetain(t *testing.T) {
	r := newFixture(t, inBackground, keyed("retain=1h"))
	first, early := r.put(0, 2000), maps.Clone(r.rows)
	r.put(0, 2000)
	r.compact()
	r.pass(50 * time.Minute)
	r.maintain()
	r.gives(r.Scan(t.Context(), table.Query{At: table.AtCommit(first)}), early)

	r.pass(10*time.Minute - time.Second)
	r.reopen(inBackground) // no edit and no call follows
	r.await("only live files", r.onlyLive)
	if _, err := r.Snapshot(t.Context(), table.AtCommit(first)); !errors.Is(err, table.ErrExpired) || !strings.Contains(err.Error(), "2") {
		t.Fatalf("reading commit 1 gave %v", err)
	}
}

func TestCleanNamesWhatHoldsHistory(t *testing.T) {
	r := newFixture(t, onRequest, keyed())
	ctx := t.Context()
	tagged, early := r.put(0, 2000), maps.Clone(r.rows)
	_, err := r.AddTag(ctx, "safe", table.At{})
	r.ok(err)
	r.compact()
	r.put(0, 2000)
	r.compact()
	r.ok(r.Ack(ctx, "export", r.put(0, 2000)))
	r.put(0, 2000)
	snapshot, err := r.Snapshot(ctx, table.At{})
	r.ok(err)
	r.put(0, 2000)
	r.compact()
	if c := r.clean(); fmt.Sprint(c.Oldest, c.Holders) != "3 [{tag safe 1} {consumer export 3} {reader  4}]" || c.Files == 0 {
		t.Fatalf("got %+v", c)
	}
	r.ok(errors.Join(r.DropConsumer(ctx, "export"), snapshot.Close()))
	r.clean()
	r.expect("the tag's rows and no others", func(d table.Description) bool {
		_, bytes := r.files()
		return d.HistoryBytes == bytes-d.LiveBytes && d.HistoryBytes < 2*d.LiveBytes
	})
	r.gives(r.Scan(ctx, table.Query{At: table.AtCommit(tagged)}), early)
	r.ok(r.DropTag(ctx, "safe"))
	r.clean()
	r.expect("only live files", r.onlyLive)
}

func TestAScanOutlivesCompactionAndCleaning(t *testing.T) {
	for name, other := range map[string]bool{"in the same lake": false, "in one opened beside it": true} {
		t.Run(name, func(t *testing.T) {
			spec := keyed("retain=0s", "auto-compact=false")
			spec.Buckets = 16
			r := newFixture(t, inBackground, spec)
			r.put(0, 5000)
			r.compact()
			r.put(1000, 3000)
			r.put(0, 50)
			reader := r
			if other {
				reader = r.beside(onRequest)
			}
			var batches int
			r.gives(func(yield func(arrow.RecordBatch, error) bool) {
				for batch, err := range reader.Scan(t.Context(), table.Query{Threads: 1}) {
					batches++
					if batches == 1 {
						r.put(0, 6000)
						r.ok(r.service.Grow(t.Context(), r.id))
						r.clean()
					}
					if !yield(batch, err) {
						return
					}
				}
			}, maps.Clone(r.rows))
			if batches < 16 {
				t.Fatalf("the scan had only %d batches", batches)
			}
			r.await("the scan's files to go", r.onlyLive)
		})
	}
}

func ordered(spec table.Spec) table.Spec {
	spec.OrderBy = "version"
	return spec
}

func TestTombstonesLastForTheirTTL(t *testing.T) {
	r := newFixture(t, onRequest, ordered(keyed("tombstone-ttl=1h")))
	late := func(ids ...int64) { r.write(changes("+U", 0, ids)) }
	r.put(0, 100)
	r.remove(0, 10)
	r.pass(40 * time.Minute)
	r.remove(10, 20)
	r.compact()
	r.clean()
	late(0, 10)
	r.verify()

	r.pass(40 * time.Minute)
	r.maintain()
	late(1, 11)
	r.rows[1] = 0
	r.verify()

	r.pass(21 * time.Minute)
	r.clean()
	late(12)
	r.rows[12] = 0
	r.verify()
}

func TestTombstonesStayWithoutATTL(t *testing.T) {
	r := newFixture(t, onRequest, ordered(keyed()))
	r.remove(0, 100)
	r.pass(1000 * time.Hour)
	r.ok(r.service.Grow(t.Context(), r.id))
	r.maintain()
	r.clean()
	r.write(changes("+U", 0, span(0, 100)))
	r.verify()
}

func TestADroppedTablesFilesGo(t *testing.T) {
	r := newFixture(t, inBackground, keyed())
	r.put(0, 5000)
	r.ok(r.lake.Drop(t.Context(), "t"))
	if !eventually(func() bool { n, _ := r.files(); return n == 0 }) {
		t.Fatal("its files are still there")
	}
}

func TestRestoreBringsBackRowsAndTombstones(t *testing.T) {
	r := newFixture(t, onRequest, byDay(ordered(keyed())))
	ctx := t.Context()
	r.put(0, 2000)
	r.remove(0, 10)
	_, err := r.AddTag(ctx, "safe", table.At{})
	r.ok(err)
	good := maps.Clone(r.rows)
	stream, err := r.OpenStream(ctx, "job", table.StreamOptions{})
	r.ok(err)
	_, err = stream.Write(ctx, r.next(append(span(0, 500), dayRows)), table.Checkpoint{Epoch: new(int64(9))})
	r.ok(err)
	r.remove(1000, 1010)
	r.ok(r.service.Grow(ctx, r.id))
	r.alter(table.AddColumn(arrow.Field{Name: "note", Type: arrow.BinaryTypes.String}, ""))
	r.clean()
	bad, before := maps.Clone(r.rows), r.describe().Commit

	restored, err := r.Restore(ctx, table.AtTag("safe"))
	r.ok(err)
	if restored.Commit != before+1 || restored.From != 2 || !slices.Equal(restored.Streams, []string{"job"}) {
		t.Fatalf("got %+v", restored)
	}
	r.gives(r.Scan(ctx, table.Query{At: table.AtCommit(before)}), bad)
	r.rows = good
	r.write(changes("+U", 1, span(0, 1010))) // stopped by the old tombstones, and by none of the undone ones
	r.verify()
	r.ok(r.DropTag(ctx, "safe"))
	r.compact()
	r.clean()
	r.verify()
	if status, err := stream.Status(ctx); err != nil || *status.Epoch != 9 {
		t.Fatalf("the stream has %+v, %v", status, err)
	}
}

func TestRestoreToTheEmptyTable(t *testing.T) {
	r := newFixture(t, onRequest, keyed())
	r.put(0, 100)
	_, err := r.Restore(t.Context(), table.AtCommit(0))
	r.ok(err)
	clear(r.rows)
	r.verify()
}
