package table_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/tarnlake/tarn/table"
)

func TestAMissingLakeIsMadeOnlyIfThatIsAllowed(t *testing.T) {
	w := &writable{t: t}
	dir := filepath.Join(t.TempDir(), "a", "lake")
	w.fails(errorOf(table.Open(dir, table.Options{MustExist: true})), table.ErrNotFound, dir)
	w.fails(errorOf(table.Open(dir, table.Options{ReadOnly: true})), table.ErrNotFound, dir)
	w.fails(errorOf(table.Open(dir, table.Options{Memory: 10})), table.ErrInvalid, "memory")
	w.fails(errorOf(table.Open("", table.Options{})), table.ErrInvalid)
	w.fails(errorOf(os.Stat(dir)), os.ErrNotExist)
	lake, err := table.Open(dir, table.Options{})
	w.ok(err)
	w.ok(lake.Close())
	w.ok(lake.Close())
}

func TestAReadOnlyLakeSeesCommitsAndRefusesEveryChange(t *testing.T) {
	w, ctx := newWritable(t, "id int64, n int64", keyedBy("id")), t.Context()
	lake, err := table.Open(w.dir, table.Options{ReadOnly: true})
	w.ok(err)
	defer lake.Close()
	r, err := lake.Table(ctx, "t")
	w.ok(err)
	w.put("id,n 1,1")
	w.gives(r.Scan(ctx, table.Query{}), "1,1")

	spec, err := r.Spec(ctx)
	w.ok(err)
	for _, err := range []error{
		errorOf(lake.Create(ctx, "u", spec)), lake.Drop(ctx, "t"), lake.Maintain(ctx),
		errorOf(r.Write(ctx, textRows("id 2"))), errorOf(r.NewWriter(ctx, table.WriterOptions{})), errorOf(r.Delete(ctx, "id = 1")),
		errorOf(r.OpenStream(ctx, "s", table.StreamOptions{})), errorOf(r.Alter(ctx, table.DropColumn("n"))),
		errorOf(r.AddTag(ctx, "x", table.At{})), errorOf(r.Restore(ctx, table.AtCommit(0))), r.Ack(ctx, "c", 1),
		r.Compact(ctx, table.CompactOptions{}), r.Grow(ctx), errorOf(r.Clean(ctx, table.CleanOptions{})),
		lastError(r.Changes(ctx, table.ChangeQuery{Consumer: "c"})),
	} {
		w.fails(err, table.ErrInvalid, "read-only")
	}
	w.holds("1,1")
}

func TestAHandleDoesNotFollowItsNameToANewTable(t *testing.T) {
	w, ctx := newWritable(t, "id int64", keyedBy("id")), t.Context()
	w.put("id 1")
	spec, err := w.Spec(ctx)
	w.ok(err)
	w.fails(errorOf(w.lake.Create(ctx, "t", spec)), table.ErrExists, `"t"`)
	begun := w.pinned(table.At{})

	w.ok(w.lake.Drop(ctx, "t"))
	successor, err := w.lake.Create(ctx, "t", spec)
	w.ok(err)
	w.gives(successor.Scan(ctx, table.Query{}), "")
	w.gives(begun.Scan(ctx, table.Query{}), "1")
	w.fails(errorOf(w.Get(ctx, table.Key{1})), table.ErrNotFound)
	w.fails(errorOf(w.Write(ctx, textRows("id 2"))), table.ErrNotFound)
	w.fails(lastError(w.Scan(ctx, table.Query{})), table.ErrNotFound)
}

func TestASpecReadBackMakesTheSameTable(t *testing.T) {
	w, ctx := newWritable(t, "day date, id int64, ts int64, a string, at int64, n int64", table.Spec{
		Key: []string{"day", "id"}, PartitionBy: []string{"day"}, OrderBy: "ts", Index: table.IndexBucket, Buckets: 3,
		Groups:     []table.Group{{Name: "g", Columns: []string{"a"}, OrderBy: "at"}, {Name: "h", Columns: []string{"n"}}},
		Aggregates: map[string]string{"n": "sum"}, Settings: map[string]string{"retain": "36h", "bloom": "a"},
	}), t.Context()
	spec, err := w.Spec(ctx)
	w.ok(err)
	w.equal(spec.Groups, "[{g [a at] at} {h [n] }]")
	twin, err := w.lake.Create(ctx, "a twin", spec)
	w.ok(err)
	again, err := twin.Spec(ctx)
	w.ok(err)
	w.equal(again, spec)
	names, err := w.lake.Tables(ctx)
	w.ok(err)
	w.equal(names, []string{"a twin", "t"})
}

func TestASpecThatCannotBeIsRefusedWithTheReason(t *testing.T) {
	w := newWritable(t, "id int64, x float64", table.Spec{})
	columns, err := w.Schema(t.Context())
	w.ok(err)
	w.fails(table.Spec{}.Validate(), table.ErrInvalid, "schema")
	for reason, spec := range map[string]table.Spec{
		"float":         keyedBy("x"),
		`"nope"`:        keyedBy("nope"),
		"needs a key":   {Index: table.IndexBucket},
		"without a key": {Key: []string{"id"}, Index: table.IndexNone},
		"unknown index": {Index: "btree"},
		"out of range":  {Key: []string{"id"}, Buckets: -1},
		"has none":      {Buckets: 4},
		`"retain"`:      {Settings: map[string]string{"retian": "1h"}},
	} {
		spec.Schema = columns
		w.fails(spec.Validate(), table.ErrInvalid, reason)
		w.fails(errorOf(w.lake.Create(t.Context(), "u", spec)), table.ErrInvalid, reason)
	}
	w.fails(errorOf(w.lake.Create(t.Context(), " ", table.Spec{Schema: columns})), table.ErrInvalid, "name")
}

func TestCloseEndsWhatIsInProgress(t *testing.T) {
	w, ctx := newWritable(t, "id int64", keyedBy("id")), t.Context()
	w.put("id 1")
	snapshot := w.pinned(table.At{})
	following, ended := make(chan struct{}), make(chan error)
	go func() {
		var last error
		for _, last = range w.Changes(ctx, table.ChangeQuery{Follow: true}) {
			if last == nil {
				close(following)
			}
		}
		ended <- last
	}()
	<-following
	var last error
	for _, last = range w.Scan(ctx, table.Query{}) {
		w.ok(w.lake.Close()) // from within the loop
	}
	for _, err := range []error{
		last, <-ended, errorOf(w.Get(ctx, table.Key{1})), errorOf(snapshot.Count(ctx, table.Query{})),
		errorOf(w.Write(ctx, textRows("id 2"))), errorOf(w.lake.Tables(ctx)), errorOf(w.Tags(ctx)),
	} {
		w.fails(err, table.ErrClosed)
	}
}

func TestACancelledContextStopsEveryRead(t *testing.T) {
	w := newWritable(t, "id int64", keyedBy("id"))
	w.put("id 1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, lookup := w.Lookup(ctx, []table.Key{{1}})
	for _, err := range []error{
		lookup, lastError(w.Scan(ctx, table.Query{})), errorOf(w.Get(ctx, table.Key{1})), errorOf(w.Count(ctx, table.Query{})),
		errorOf(w.Snapshot(ctx, table.At{})), lastError(w.Log(ctx)),
	} {
		w.fails(err, context.Canceled)
	}
	w.equal(w.forgetHistory().Holders, "[]")
}
