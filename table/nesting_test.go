package table_test

import (
	"errors"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
	"github.com/tarnlake/tarn/table/typed"
)

type link struct{ Next *link }

func chain(length int) (first *link) {
	for range length {
		first = &link{first}
	}
	return first
}

// The stack is made small, so that a recursion as deep as the input ends the test.
func TestWhatNestsTooDeepIsRefusedWithinASmallStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(64 << 20))
	const deep = 500_000
	ctx := t.Context()
	lake, err := table.Open(t.TempDir(), table.Options{NoMaintenance: true})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	type row struct {
		ID   int64 `tarn:"id,key"`
		Link *link
		Any  any
	}
	rows, err := typed.Open[row](ctx, lake, "t")
	if err == nil {
		_, err = rows.Put(ctx, row{1, chain(1000), nil})
	}
	if err != nil {
		t.Fatal(err)
	}
	tbl := rows.Untyped()
	refused := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, table.ErrInvalid) || len(err.Error()) > 400 {
			t.Errorf("%s gives %.500v", what, err)
		}
	}
	count := func(where string, params ...any) error {
		_, err := tbl.Count(ctx, table.Query{Where: where, Params: params})
		return err
	}

	var list, object, pointers, self any
	for range deep {
		list, object, pointers = []any{list}, map[string]any{"a": object}, new(pointers)
	}
	self = &self
	ring, loop := &link{}, map[string]any{}
	ring.Next, loop["a"], loop["b"] = ring, loop, loop
	for name, value := range map[string]any{
		"list": list, "object": object, "pointers": pointers, "chain": chain(deep), "self": self, "ring": ring, "loop": loop,
	} {
		refused("a filter with the "+name, count("id = ?", value))
		refused("a list with the "+name, count("any in (?)", []any{value}))
		_, err = rows.Get(ctx, value)
		refused("getting the "+name, err)
		_, err = rows.Delete(ctx, value)
		refused("deleting the "+name, err)
		_, err = rows.Put(ctx, row{Any: value})
		refused("putting the "+name, err)
	}
	for _, first := range []*link{chain(1001), chain(deep), ring} {
		_, err = rows.Put(ctx, row{Link: first})
		refused("putting a chain", err)
	}

	for _, text := range []string{"(", "not ", "- ", "id in (", "(id, ", "cast(", "date ", "/*"} {
		refused("a filter of many "+text, count(strings.Repeat(text, deep)+"id = "))
		refused("a value of many "+text, count("id = "+strings.Repeat(text, deep)))
	}
	for _, text := range []string{" and id = 1", " or id > 1"} {
		if err := count("id = 1" + strings.Repeat(text, deep/5)); err != nil {
			t.Errorf("a filter of many %q gives %.500v", text, err)
		}
	}

	for _, start := range []string{"[", `{"a":`} {
		in, err := format.Open([]string{"-"}, format.Options{Format: format.JSONL, Stdin: strings.NewReader(`{"id":1,"any":` + strings.Repeat(start, deep))})
		if err == nil {
			err = errors.Join(in.Load(ctx, tbl, table.LoaderOptions{}), in.Close())
		}
		refused("JSON of many "+start, err)
	}

	lists := array.NewData(arrow.Null, 1, []*memory.Buffer{nil}, nil, 1, 0)
	for range deep / 50 {
		lists = array.NewData(arrow.FixedSizeListOf(1, lists.DataType()), 1, []*memory.Buffer{nil}, []arrow.ArrayData{lists}, 0, 0)
	}
	batch, err := rows.Batch(row{ID: 2})
	if err != nil {
		t.Fatal(err)
	}
	fields := []arrow.Field{batch.Schema().Field(0), {Name: "any", Type: lists.DataType()}}
	w, err := tbl.NewWriter(ctx, table.WriterOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	refused("Arrow lists", w.Write(ctx, array.NewRecordBatch(arrow.NewSchema(fields, nil), []arrow.Array{batch.Column(0), array.MakeFromData(lists)}, 1)))

	dictionary := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8}
	dictionary.ValueType = dictionary
	_, err = lake.Create(ctx, "u", table.Spec{Schema: arrow.NewSchema([]arrow.Field{{Name: "d", Type: dictionary}}, nil)})
	refused("a dictionary of itself", err)
}
