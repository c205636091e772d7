package manifest_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/txnlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestALakeBecomesFormat2WithItsFirstFeatureWhichAnOlderTarnRefusesByName(t *testing.T) {
	dir, copied, ctx := t.TempDir(), t.TempDir(), t.Context()
	hasFormat := func(dir, want string) {
		t.Helper()
		if text := string(must(os.ReadFile(filepath.Join(dir, "timeline", "format")))); !strings.HasPrefix(text, "tarn lake, format "+want) {
			t.Fatalf("the format file says %q, want format %s", text, want)
		}
	}
	isRefused := func(err error) {
		t.Helper()
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), `table "t" uses the feature "teleport"`) {
			t.Fatalf("got the error %v", err)
		}
	}
	owner := must(txnlog.Open(dir, txnlog.Options{Create: true}))
	defer owner.Close()
	writer, reader := must(txnlog.Open(dir, txnlog.Options{})), must(txnlog.Open(dir, txnlog.Options{}))
	defer writer.Close()
	defer reader.Close()
	s := must(schema.Define(schema.Definition{Columns: must(schema.ParseColumns("n int64"))}))
	id := must(reader.Create(ctx, txnlog.Spec{Name: "t", Index: manifest.NoIndex, Schema: s})).ID
	w := manifest.Write{Changes: manifest.Changes{Rows: 1}}
	must(writer.Commit(ctx, id, w))

	w.Features = []manifest.Feature{"teleport"}
	_, err := writer.Commit(ctx, id, w)
	isRefused(err)
	hasFormat(dir, "1")

	older := *manifest.KnownFeatures
	defer func() { *manifest.KnownFeatures = older }()
	*manifest.KnownFeatures = append(slices.Clip(older), "teleport")
	must(writer.Commit(ctx, id, w))
	must(writer.Commit(ctx, id, w))
	if head := must(owner.Head(ctx, id)); head.Commit != 3 || !slices.Equal(head.Features, w.Features) {
		t.Fatalf("the table is at commit %d with the features %q", head.Commit, head.Features)
	}
	hasFormat(dir, "2")
	if err := owner.Backup(ctx, copied, nil); err != nil {
		t.Fatal(err)
	}
	hasFormat(copied, "2")

	*manifest.KnownFeatures = older
	_, err = reader.Head(ctx, id) // it is sent the edits
	isRefused(err)
	_, err = writer.Head(ctx, id) // it is sent the state
	isRefused(err)
	_, err = txnlog.Open(copied, txnlog.Options{})
	isRefused(err)
}
