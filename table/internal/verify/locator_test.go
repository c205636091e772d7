package verify

import (
	"errors"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/mor"
)

func TestALocatorMustNameEachKeysFile(t *testing.T) {
	integer := schema.Of(schema.Int32)
	s := &schema.Schema{Columns: []schema.Column{{ID: 1, Name: "id", Type: integer}}, Key: []schema.ColumnID{1}}
	store, files := mor.NewStore(mor.Options{}), uint64(0)
	blockOf := func(keys, numbers []int64) manifest.Block {
		files++
		w, err := store.Create(mor.WriterOptions{ID: manifest.FileID{N: files}, Kind: manifest.Inline, Key: s.Key, Columns: []mor.Column{
			{ID: 1, Name: "id", Type: integer}, {ID: change.BlockColumn, Name: "_block", Type: integer},
		}})
		if err != nil {
			t.Fatal(err)
		}
		err1 := w.Append(len(keys), []change.Shape{{}}, func(dst *column.Vector, id schema.ColumnID) (*column.Vector, error) {
			for _, x := range map[schema.ColumnID][]int64{1: keys, change.BlockColumn: numbers}[id] {
				dst.AppendInt(x)
			}
			return dst, nil
		})
		ref, _, err2 := w.Finish()
		if err := errors.Join(err1, err2); err != nil {
			t.Fatal(err)
		}
		return manifest.Block{File: ref, Locates: 2}
	}
	base := []manifest.Block{blockOf([]int64{1, 3}, []int64{0, 0}), blockOf([]int64{2}, []int64{0})}
	for _, c := range []struct {
		keys, numbers []int64
		want          string
	}{
		{[]int64{1, 2, 3}, []int64{0, 1, 0}, ""},
		{[]int64{1, 2, 3}, []int64{0, 0, 1}, "other keys"},
		{[]int64{1, 2}, []int64{0, 1}, "other keys"},
		{[]int64{1, 2, 3}, []int64{0, 2, 0}, "base file 2 of 2"},
	} {
		err := checkLocator(t.Context(), store, &manifest.Table{Schemas: []*schema.Schema{s}}, blockOf(c.keys, c.numbers), base)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v for %v", err, c)
		}
	}
}
