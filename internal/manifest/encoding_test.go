package manifest

import (
	"reflect"
	"testing"

	"github.com/tarnlake/tarn/internal/schema"
)

// history returns a new table, and edits that write to it, merge, grow it and prepare an epoch.
func history(t testing.TB) (*Table, []*Edit) {
	columns, err := schema.ParseColumns("id int64, v string")
	if err != nil {
		t.Fatal(err)
	}
	s, err := schema.Define(schema.Definition{Columns: columns, Key: []string{"id"}})
	if err != nil {
		t.Fatal(err)
	}
	block := func(n uint64, bucket Bucket) Block {
		return Block{File: File{ID: FileID{1, n}, Kind: Log, Size: 10}, Rows: 3, Bytes: 10, Bucket: bucket}
	}
	write := func(n int64) *Edit {
		return &Edit{Version: n + 1, Commit: &Commit{Number: n}, Parts: []Part{{Partition: "\xff", Blocks: []Block{block(uint64(n), Whole)}}}}
	}
	halves := Whole.Children()
	return &Table{Name: "t", Version: 1, Index: ExtensibleIndex, Buckets: 1, Schemas: []*schema.Schema{s}}, []*Edit{
		write(1), write(2), write(3),
		{Version: 5, Rewrites: []Rewrite{{
			Kind: Merge, Partition: "\xff", Bucket: Whole, Inputs: []BlockID{{File: FileID{1, 1}}, {File: FileID{1, 2}}}, Outputs: []Block{block(4, Whole)},
		}}},
		{Version: 6, Rewrites: []Rewrite{{
			Kind: Fold, Partition: "\xff", Bucket: Whole, Commit: 2, Into: halves[:],
			Inputs: []BlockID{{File: FileID{1, 4}}}, Outputs: []Block{block(5, halves[0]), block(6, halves[1])},
		}}},
		{Version: 7, Stream: &StreamEdit{Name: "s", Open: true, Prepare: &Prepared{Progress: Progress{Epoch: new(int64(0))}}}},
	}
}

// eachStep calls visit with every state of the history, and the edit that follows it.
func eachStep(t testing.TB, visit func(state, edit []byte, next *Table)) {
	table, edits := history(t)
	for _, e := range edits {
		state, err := Encode(table)
		if err != nil {
			t.Fatal(err)
		}
		edit, err := Encode(e)
		if err != nil {
			t.Fatal(err)
		}
		if table, _, err = Apply(table, e); err != nil {
			t.Fatal(err)
		}
		visit(state, edit, table)
	}
}

func replay(state, edit []byte) (*Table, error) {
	table, err := Decode[Table](state)
	if err != nil {
		return nil, err
	}
	e, err := Decode[Edit](edit)
	if err != nil {
		return nil, err
	}
	table, _, err = Apply(table, e)
	return table, err
}

func TestAStoredStateAndEditLeadToTheSameState(t *testing.T) {
	eachStep(t, func(state, edit []byte, want *Table) {
		got, err := replay(state, edit)
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got.Groups("\xff"), want.Groups("\xff")) || !reflect.DeepEqual(got.Streams, want.Streams) ||
			!reflect.DeepEqual(got.Schemas, want.Schemas) || got.HistoryBytes != want.HistoryBytes {
			t.Fatalf("version %d: got %+v, want %+v", want.Version, got, want)
		}
	})
}

func FuzzRecords(f *testing.F) {
	eachStep(f, func(state, edit []byte, _ *Table) { f.Add(state, edit) })
	f.Fuzz(func(t *testing.T, state, edit []byte) {
		if table, err := replay(state, edit); err == nil {
			if _, err := Encode(table); err != nil {
				t.Fatalf("a state that was reached cannot be stored: %v", err)
			}
		}
	})
}
