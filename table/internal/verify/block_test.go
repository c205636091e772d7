package verify

import (
	"errors"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

// fileOf returns a file of upserts to the given keys.
func fileOf(t *testing.T, s *schema.Schema, keys *column.Vector) *mor.File {
	store := mor.NewStore(mor.Options{})
	w, err := store.Create(mor.WriterOptions{Kind: manifest.Inline, Key: s.Key, Columns: []mor.Column{{ID: 1, Name: "id", Type: keys.Type}}})
	if err != nil {
		t.Fatal(err)
	}
	err1 := w.Append(keys.Len, []change.Shape{{}}, func(*column.Vector, schema.ColumnID) (*column.Vector, error) { return keys, nil })
	ref, _, err2 := w.Finish()
	f, err3 := store.Open(0, ref)
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestWhatABlockClaimsIsChecked(t *testing.T) {
	keys := column.New(schema.Of(schema.Int64))
	for _, key := range []int64{1, 1, 2, 3, 4, 5, 6, 7, 8, 0} {
		keys.AppendInt(key)
	}
	s := &schema.Schema{Columns: []schema.Column{{ID: 1, Name: "id", Type: keys.Type}}, Key: []schema.ColumnID{1}}
	f, partitioned := fileOf(t, s, keys), *s
	partitioned.Partition = s.Key
	for want, b := range map[string]manifest.Block{
		"":                          {Rows: 9, Bucket: manifest.Whole},
		"the file has 10 rows":      {Start: 9, Rows: 2, Bucket: manifest.Whole},
		"row 9 is out of key order": {Rows: 10, Bucket: manifest.Whole},
		"row 1 repeats a key":       {Rows: 9, Bucket: manifest.Whole, Unique: true},
		"belongs in another bucket": {Rows: 9, Bucket: manifest.Bucket{Mod: 64}},
		"0 of them are deletes":     {Rows: 9, Bucket: manifest.Whole, Deletes: 1},
		"is not of commits 1 to 2":  {Rows: 9, Bucket: manifest.Whole, First: 1, Last: 2},
	} {
		if err := checkBlock(t.Context(), f, s, manifest.Retired{Block: b}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r := manifest.Retired{Partition: string(index.AppendPartition(nil, []*column.Vector{keys}, 0)), Block: manifest.Block{Rows: 3, Bucket: manifest.Whole}}
	if err := checkBlock(t.Context(), f, &partitioned, r); !errors.Is(err, falseClaim("row 2 belongs in another partition")) {
		t.Errorf("got %v", err)
	}
}

func TestAViewNeedsItsSourcesChanges(t *testing.T) {
	view := &manifest.Table{Name: "v", View: &manifest.View{Source: 1, Position: 5}}
	fedFrom := func(position int64) []*manifest.Table {
		return []*manifest.Table{{ID: 1, Commit: 9, Consumers: map[string]manifest.Consumer{manifest.ViewConsumer("v"): {Position: position}}}}
	}
	if err := checkView(view, fedFrom(5)); err != nil {
		t.Error(err)
	}
	for i, tables := range [][]*manifest.Table{nil, {{ID: 1, Commit: 9}}, fedFrom(6)} {
		if checkView(view, tables) == nil {
			t.Errorf("case %d passes", i)
		}
	}
}
