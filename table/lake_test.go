package table_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

func TestAMissingLakeIsMadeOnlyIfThatIsAllowed(t *testing.T) {
	w := &tabletest.Fixture{T: t}
	dir := filepath.Join(t.TempDir(), "a", "lake")
	w.Fails(tabletest.ErrorOf(table.Open(dir, table.Options{MustExist: true})), table.ErrNotFound, dir)
	w.Fails(tabletest.ErrorOf(table.Open(dir, table.Options{ReadOnly: true})), table.ErrNotFound, dir)
	w.Fails(tabletest.ErrorOf(table.Open(dir, table.Options{Memory: 10})), table.ErrInvalid, "memory")
	w.Fails(tabletest.ErrorOf(table.Open("", table.Options{})), table.ErrInvalid)
	w.Fails(tabletest.ErrorOf(os.Stat(dir)), os.ErrNotExist)
	lake, err := table.Open(dir, table.Options{})
	w.OK(err)
	w.OK(lake.Close())
	w.OK(lake.Close())
}

func TestAReadOnlyLakeSeesCommitsAndRefusesEveryChange(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64, n int64", tabletest.KeyedBy("id")), t.Context()
	lake, err := table.Open(w.Dir, table.Options{ReadOnly: true})
	w.OK(err)
	defer lake.Close()
	r, err := lake.Table(ctx, "t")
	w.OK(err)
	w.Put("id,n 1,1")
	w.Gives(r.Scan(ctx, table.Query{}), "1,1")

	spec, err := r.Spec(ctx)
	w.OK(err)
	for _, err := range []error{
		tabletest.ErrorOf(lake.Create(ctx, "u", spec)), lake.Drop(ctx, "t"), lake.Maintain(ctx),
		tabletest.ErrorOf(r.Write(ctx, tabletest.Rows("id 2"))), tabletest.ErrorOf(r.NewWriter(ctx, table.WriterOptions{})), tabletest.ErrorOf(r.Delete(ctx, "id = 1")),
		tabletest.ErrorOf(r.OpenStream(ctx, "s", table.StreamOptions{})), tabletest.ErrorOf(r.Alter(ctx, table.DropColumn("n"))),
		tabletest.ErrorOf(r.AddTag(ctx, "x", table.At{})), tabletest.ErrorOf(r.Restore(ctx, table.AtCommit(0))), r.Ack(ctx, "c", 1),
		r.Compact(ctx, table.CompactOptions{}), r.Grow(ctx), tabletest.ErrorOf(r.Clean(ctx, table.CleanOptions{})),
		tabletest.LastError(r.Changes(ctx, table.ChangeQuery{Consumer: "c"})),
	} {
		w.Fails(err, table.ErrInvalid, "read-only")
	}
	w.HasRows("1,1")
}

func TestAHandleDoesNotFollowItsNameToANewTable(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64", tabletest.KeyedBy("id")), t.Context()
	w.Put("id 1")
	spec, err := w.Spec(ctx)
	w.OK(err)
	w.Fails(tabletest.ErrorOf(w.Lake.Create(ctx, "t", spec)), table.ErrExists, `"t"`)
	begun := w.Pinned(table.At{})

	w.OK(w.Lake.Drop(ctx, "t"))
	successor, err := w.Lake.Create(ctx, "t", spec)
	w.OK(err)
	w.Gives(successor.Scan(ctx, table.Query{}), "")
	w.Gives(begun.Scan(ctx, table.Query{}), "1")
	w.Fails(tabletest.ErrorOf(w.Get(ctx, table.Key{1})), table.ErrNotFound)
	w.Fails(tabletest.ErrorOf(w.Write(ctx, tabletest.Rows("id 2"))), table.ErrNotFound)
	w.Fails(tabletest.LastError(w.Scan(ctx, table.Query{})), table.ErrNotFound)
}

func TestASpecReadBackMakesTheSameTable(t *testing.T) {
	w, ctx := tabletest.New(t, "day date, id int64, ts int64, a string, at int64, n int64", table.Spec{
		Key: []string{"day", "id"}, PartitionBy: []string{"day"}, OrderBy: "ts", Index: table.IndexBucket, Buckets: 3,
		Groups:     []table.Group{{Name: "g", Columns: []string{"a"}, OrderBy: "at"}, {Name: "h", Columns: []string{"n"}}},
		Aggregates: map[string]string{"n": "sum"}, Settings: map[string]string{"retain": "36h", "bloom": "a"},
	}), t.Context()
	spec, err := w.Spec(ctx)
	w.OK(err)
	w.Equal(spec.Groups, "[{g [a at] at} {h [n] }]")
	twin, err := w.Lake.Create(ctx, "a twin", spec)
	w.OK(err)
	again, err := twin.Spec(ctx)
	w.OK(err)
	w.Equal(again, spec)
	names, err := w.Lake.Tables(ctx)
	w.OK(err)
	w.Equal(names, []string{"a twin", "t"})
}

func TestASpecThatCannotBeIsRefusedWithTheReason(t *testing.T) {
	w := tabletest.New(t, "id int64, x float64", table.Spec{})
	columns, err := w.Schema(t.Context())
	w.OK(err)
	w.Fails(table.Spec{}.Validate(), table.ErrInvalid, "schema")
	for reason, spec := range map[string]table.Spec{
		"float":         tabletest.KeyedBy("x"),
		`"nope"`:        tabletest.KeyedBy("nope"),
		"needs a key":   {Index: table.IndexBucket},
		"without a key": {Key: []string{"id"}, Index: table.IndexNone},
		"unknown index": {Index: "btree"},
		"out of range":  {Key: []string{"id"}, Buckets: -1},
		"has none":      {Buckets: 4},
		`"retain"`:      {Settings: map[string]string{"retian": "1h"}},
	} {
		spec.Schema = columns
		w.Fails(spec.Validate(), table.ErrInvalid, reason)
		w.Fails(tabletest.ErrorOf(w.Lake.Create(t.Context(), "u", spec)), table.ErrInvalid, reason)
	}
	w.Fails(tabletest.ErrorOf(w.Lake.Create(t.Context(), " ", table.Spec{Schema: columns})), table.ErrInvalid, "name")
}

func TestCloseEndsWhatIsInProgress(t *testing.T) {
	w, ctx := tabletest.New(t, "id int64", tabletest.KeyedBy("id")), t.Context()
	w.Put("id 1")
	snapshot := w.Pinned(table.At{})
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
		w.OK(w.Lake.Close()) // from within the loop
	}
	for _, err := range []error{
		last, <-ended, tabletest.ErrorOf(w.Get(ctx, table.Key{1})), tabletest.ErrorOf(snapshot.Count(ctx, table.Query{})),
		tabletest.ErrorOf(w.Write(ctx, tabletest.Rows("id 2"))), tabletest.ErrorOf(w.Lake.Tables(ctx)), tabletest.ErrorOf(w.Tags(ctx)),
	} {
		w.Fails(err, table.ErrClosed)
	}
}

func TestACancelledContextStopsEveryRead(t *testing.T) {
	w := tabletest.New(t, "id int64", tabletest.KeyedBy("id"))
	w.Put("id 1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, lookup := w.Lookup(ctx, []table.Key{{1}})
	for _, err := range []error{
		lookup, tabletest.LastError(w.Scan(ctx, table.Query{})), tabletest.ErrorOf(w.Get(ctx, table.Key{1})), tabletest.ErrorOf(w.Count(ctx, table.Query{})),
		tabletest.ErrorOf(w.Snapshot(ctx, table.At{})), tabletest.LastError(w.Log(ctx)),
	} {
		w.Fails(err, context.Canceled)
	}
	w.Equal(w.ForgetHistory().Holders, "[]")
}
