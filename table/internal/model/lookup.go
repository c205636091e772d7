package model

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/table"
)

func (d *Driver) lookup(ctx context.Context) error {
	from, commit := d.randomReader()
	v := d.model.versions[commit]
	if !v.layout.keyed() {
		return nil
	}
	columns, names := d.randomProjection(v.layout)
	keys := make([]table.Key, pick(&d.generator, 1, 1, 5, 40, min(d.keys, 2000)))
	var want []string
	var wantFound []int
	for i := range keys {
		key := d.randomKey(v.layout)
		for _, c := range v.layout.keyColumns() {
			keys[i] = append(keys[i], c.typ.goValue(key[c.id]))
		}
		if r := v.entries[v.layout.keyOf(key)].row; r != nil {
			want, wantFound = append(want, r.text(columns)), append(wantFound, i)
		}
	}
	d.logf("look up %v of %d keys at commit %d: %v", names, len(keys), commit, keys[:min(len(keys), 5)])

	var batch arrow.RecordBatch
	var found []int
	var absent outcome
	var err error
	if len(keys) == 1 {
		absent.fails(want == nil, table.ErrNotFound)
		batch, err = from.Get(ctx, keys[0], names...)
		found = []int{0}
	} else {
		batch, found, err = from.Lookup(ctx, keys, names...)
	}
	if errors.Is(err, table.ErrNotFound) && want != nil {
		return wrongf("got %v, want %s", err, want[0])
	}
	if ok, err := d.judge(absent, err); !ok {
		return err
	}
	got, err := textsOf(batch, columns)
	switch {
	case err != nil:
		return err
	case !slices.Equal(got, want):
		return difference(got, want)
	case !slices.Equal(found, wantFound):
		return wrongf("found the keys %v, want %v", found, wantFound)
	}
	return nil
}
