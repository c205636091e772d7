package table_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/table"
)

func Example() {
	ctx := context.Background()
	dir := orExit(os.MkdirTemp("", "tarn"))
	defer os.RemoveAll(dir)
	lake := orExit(table.Open(dir, table.Options{}))
	defer lake.Close()

	schema := orExit(table.ParseSchema("id int64, title string, views int64"))
	videos := orExit(lake.Create(ctx, "videos", table.Spec{Schema: schema, Key: []string{"id"}}))
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"id": 42, "title": "Cats", "views": 10},
		{"id": 42, "title": "Cats", "views": 11}
	]`))
	if err != nil {
		log.Fatal(err)
	}
	defer batch.Release()
	orExit(videos.Write(ctx, batch))

	row := orExit(videos.Get(ctx, table.Key{42}))
	fmt.Println(row.Column(1).ValueStr(0), row.Column(2).ValueStr(0))
	// Output: Cats 11
}

// threeCounters makes a table whose commit 1 has the ids 1 to 3, each with ten times that in n.
func threeCounters() (t *table.Table, remove func()) {
	t, remove = countersTable(table.Spec{Key: []string{"id"}})
	orExit(t.Write(context.Background(), counters(`{"id": 1, "n": 10}`, `{"id": 2, "n": 20}`, `{"id": 3, "n": 30}`)))
	return t, remove
}

func ExampleTable_Scan() {
	t, remove := threeCounters()
	defer remove()

	var sum int64
	for batch, err := range t.Scan(context.Background(), table.Query{Columns: []string{"n"}, Where: "n >= ?", Params: []any{20}}) {
		if err != nil {
			log.Fatal(err)
		}
		for _, n := range batch.Column(0).(*array.Int64).Int64Values() {
			sum += n
		}
	}
	fmt.Println(sum)
	// Output: 50
}

func ExampleTable_Get() {
	ctx := context.Background()
	t, remove := threeCounters()
	defer remove()

	row := orExit(t.Get(ctx, table.Key{2}, "n"))
	fmt.Println(row.Column(0).(*array.Int64).Value(0))

	_, err := t.Get(ctx, table.Key{7})
	fmt.Println(errors.Is(err, table.ErrNotFound))
	// Output:
	// 20
	// true
}

func ExampleTable_Lookup() {
	t, remove := threeCounters()
	defer remove()

	keys := []table.Key{{3}, {7}, {1}}
	rows, found, err := t.Lookup(context.Background(), keys, "n")
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Release()
	for row, key := range found {
		fmt.Println(keys[key], rows.Column(0).ValueStr(row))
	}
	// Output:
	// [3] 30
	// [1] 10
}

func ExampleSnapshot() {
	ctx := context.Background()
	t, remove := threeCounters()
	defer remove()

	snapshot := orExit(t.Snapshot(ctx, table.At{}))
	defer snapshot.Close()
	orExit(t.Delete(ctx, "id > 1"))
	fmt.Println(orExit(snapshot.Count(ctx, table.Query{})), "rows at commit", snapshot.Commit())
	fmt.Println(orExit(t.Count(ctx, table.Query{})), "row now")
	// Output:
	// 3 rows at commit 1
	// 1 row now
}

func ExampleSnapshot_Splits() {
	t, remove := threeCounters()
	defer remove()
	workers, ctx := errgroup.WithContext(context.Background())
	workers.SetLimit(4)

	snapshot := orExit(t.Snapshot(ctx, table.At{}))
	defer snapshot.Close()
	var rows atomic.Int64
	for split, err := range snapshot.Splits(ctx, table.Query{Columns: []string{"n"}}) {
		if err != nil {
			log.Fatal(err)
		}
		workers.Go(func() error {
			batch, err := split.Read(ctx)
			if err != nil {
				return err
			}
			defer batch.Release()
			rows.Add(batch.NumRows())
			return nil
		})
	}
	fmt.Println(workers.Wait(), rows.Load())
	// Output: <nil> 3
}

func ExampleTable_Alter() {
	ctx := context.Background()
	t, remove := threeCounters()
	defer remove()

	orExit(t.Alter(ctx,
		table.RenameColumn("n", "views"),
		table.AddColumn(arrow.Field{Name: "title", Type: arrow.BinaryTypes.String}, ""),
		table.Set("retain", "7d"),
	))
	for _, f := range orExit(t.Schema(ctx)).Fields() {
		fmt.Println(f.Name, table.TypeName(f))
	}
	// Output:
	// id int64
	// views int64
	// title string
}

func ExampleTable_AddTag() {
	ctx := context.Background()
	t, remove := threeCounters()
	defer remove()

	orExit(t.AddTag(ctx, "before-purge", table.At{}))
	orExit(t.Delete(ctx, "n > 0"))
	fmt.Println(orExit(t.Count(ctx, table.Query{At: table.AtTag("before-purge")})), "rows at the tag")

	restored := orExit(t.Restore(ctx, table.AtTag("before-purge")))
	fmt.Println(orExit(t.Count(ctx, table.Query{})), "rows at commit", restored.Commit)
	// Output:
	// 3 rows at the tag
	// 3 rows at commit 3
}

func ExampleTable_Describe() {
	ctx := context.Background()
	t, remove := threeCounters()
	defer remove()

	if err := t.Compact(ctx, table.CompactOptions{}); err != nil {
		log.Fatal(err)
	}
	d := orExit(t.Describe(ctx))
	fmt.Printf("commit %d: %d base file, %d log blocks\n", d.Commit, d.BaseFiles, d.LogBlocks)
	// Output: commit 1: 1 base file, 0 log blocks
}
