package table_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
)

// countersTable makes a table of the columns id and n in a temporary lake.
func countersTable(spec table.Spec) (t *table.Table, remove func()) {
	dir := orExit(os.MkdirTemp("", "tarn"))
	lake := orExit(table.Open(dir, table.Options{}))
	spec.Schema = orExit(table.ParseSchema("id int64, n int64"))
	return orExit(lake.Create(context.Background(), "counters", spec)), func() {
		lake.Close()
		os.RemoveAll(dir)
	}
}

// counters makes a batch for that table from JSON objects.
func counters(objects ...string) arrow.RecordBatch {
	columns := orExit(table.ParseSchema("id int64, n int64"))
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader("["+strings.Join(objects, ",")+"]"))
	return orExit(batch, err)
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleTable_Write() {
	ctx := context.Background()
	t, remove := countersTable(table.Spec{Key: []string{"id"}})
	defer remove()

	commit := orExit(t.Write(ctx, counters(`{"id": 1, "n": 10}`, `{"id": 2, "n": 20}`)))
	fmt.Println("commit", commit.Number, "has", commit.Rows, "rows")

	_, err := t.Write(ctx, counters(`{"id": 3, "n": 30}`, `{"id": null, "n": 40}`))
	if bad, ok := errors.AsType[*table.RowError](err); ok {
		fmt.Println(bad)
	}
	// Output:
	// commit 1 has 2 rows
	// row 1, column "id": a key cannot be NULL or missing
}

func ExampleWriter() {
	ctx := context.Background()
	t, remove := countersTable(table.Spec{Key: []string{"id"}})
	defer remove()

	w := orExit(t.NewWriter(ctx, table.WriterOptions{}))
	defer w.Close() // aborts unless committed
	for id := range 3 {
		if err := w.Write(ctx, counters(fmt.Sprintf(`{"id": %d, "n": 1}`, id))); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("before:", orExit(t.Count(ctx, table.Query{})))
	orExit(w.Commit(ctx))
	fmt.Println("after:", orExit(t.Count(ctx, table.Query{})))
	// Output:
	// before: 0
	// after: 3
}

func ExampleTable_Transact() {
	ctx := context.Background()
	t, remove := countersTable(table.Spec{Key: []string{"id"}})
	defer remove()
	orExit(t.Write(ctx, counters(`{"id": 1, "n": 21}`)))

	orExit(t.Transact(ctx, func(s *table.Snapshot, w *table.Writer) error {
		row, err := s.Get(ctx, table.Key{1}, "n")
		if err != nil {
			return err
		}
		n := row.Column(0).(*array.Int64).Value(0)
		return w.Write(ctx, counters(fmt.Sprintf(`{"id": 1, "n": %d}`, 2*n)))
	}))
	fmt.Println(orExit(t.Get(ctx, table.Key{1}, "n")).Column(0))
	// Output: [42]
}

func ExampleTable_Delete() {
	ctx := context.Background()
	t, remove := countersTable(table.Spec{Key: []string{"id"}})
	defer remove()
	orExit(t.Write(ctx, counters(`{"id": 1, "n": 10}`, `{"id": 2, "n": 20}`, `{"id": 3, "n": 30}`)))

	fmt.Println(orExit(t.Delete(ctx, "n < ?", 25)).Rows, "rows deleted")
	// Output: 2 rows deleted
}

// A consumer stores its offset as the stream's state, so that after a crash it neither loses nor repeats a message.
func ExampleStream() {
	ctx := context.Background()
	t, remove := countersTable(table.Spec{Key: []string{"id"}, Aggregates: map[string]string{"n": "sum"}})
	defer remove()
	topic := []string{`{"id": 1, "n": 1}`, `{"id": 1, "n": 10}`, `{"id": 1, "n": 100}`}

	consume := func(crashAt int) {
		stream := orExit(t.OpenStream(ctx, "ingest", table.StreamOptions{}))
		offset := 0
		if state := orExit(stream.Status(ctx)).State; len(state) > 0 {
			offset = orExit(strconv.Atoi(string(state)))
		}
		fmt.Println("starting at offset", offset)
		for ; offset < len(topic) && offset != crashAt; offset++ {
			next := table.Checkpoint{State: []byte(strconv.Itoa(offset + 1))}
			orExit(stream.Write(ctx, counters(topic[offset]), next))
		}
	}
	consume(2)
	consume(-1)
	fmt.Println(orExit(t.Get(ctx, table.Key{1}, "n")).Column(0))
	// Output:
	// starting at offset 0
	// starting at offset 2
	// [111]
}

func ExampleEpochWriter_Prepare() {
	ctx := context.Background()
	t, remove := countersTable(table.Spec{})
	defer remove()

	stream := orExit(t.OpenStream(ctx, "job", table.StreamOptions{}))
	w := orExit(stream.NewWriter(ctx, table.WriterOptions{}))
	defer w.Close()
	if err := w.Write(ctx, counters(`{"id": 1, "n": 1}`)); err != nil {
		log.Fatal(err)
	}
	orExit(w.Prepare(ctx, table.Checkpoint{Epoch: new(int64(7))}))
	fmt.Println("prepared:", orExit(t.Count(ctx, table.Query{})))

	orExit(stream.Commit(ctx, 7))
	orExit(stream.Commit(ctx, 7)) // safe to repeat
	fmt.Println("committed:", orExit(t.Count(ctx, table.Query{})))
	// Output:
	// prepared: 0
	// committed: 1
}

func ExampleLoader() {
	ctx := context.Background()
	t, remove := countersTable(table.Spec{})
	defer remove()

	l := orExit(t.NewLoader(ctx, table.LoaderOptions{
		EveryRows: 2,
		OnCommit:  func(c table.Commit) { fmt.Println("commit", c.Number, "rows", c.Rows) },
	}))
	defer l.Close()
	if err := l.Write(ctx, counters(`{"id": 1}`, `{"id": 2}`, `{"id": 3}`)); err != nil {
		log.Fatal(err)
	}
	if err := l.Finish(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// commit 1 rows 2
	// commit 2 rows 1
}
