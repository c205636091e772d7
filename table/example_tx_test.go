package table_test

import (
	"context"
	"fmt"
	"os"

	"github.com/tarnlake/tarn/table"
)

// shopLake makes a temporary lake with the tables "orders" and "items", each of the columns id and n.
func shopLake() (lake *table.Lake, remove func()) {
	dir := orExit(os.MkdirTemp("", "tarn"))
	lake = orExit(table.Open(dir, table.Options{}))
	for _, name := range []string{"orders", "items"} {
		orExit(lake.Create(context.Background(), name, table.Spec{Schema: orExit(table.ParseSchema("id int64, n int64")), Key: []string{"id"}}))
	}
	return lake, func() {
		lake.Close()
		os.RemoveAll(dir)
	}
}

func ExampleLake_Transact() {
	ctx := context.Background()
	lake, remove := shopLake()
	defer remove()

	commits := orExit(lake.Transact(ctx, func(tx *table.Tx) error {
		orders, items := orExit(tx.Table(ctx, "orders")), orExit(tx.Table(ctx, "items"))
		orExit(items.Write(ctx, counters(`{"id": 1, "n": 2}`, `{"id": 2, "n": 5}`)))
		n := orExit(items.Count(ctx, table.Query{})) // sees the rows above
		_, err := orders.Write(ctx, counters(fmt.Sprintf(`{"id": 7, "n": %d}`, n)))
		return err
	}))
	fmt.Println(commits["orders"].Rows, "order and", commits["items"].Rows, "items")
	// Output: 1 order and 2 items
}

func ExampleLake_Snapshot() {
	ctx := context.Background()
	lake, remove := shopLake()
	defer remove()

	moment := orExit(lake.Snapshot(ctx, table.At{}))
	defer moment.Close()
	orExit(orExit(lake.Table(ctx, "orders")).Write(ctx, counters(`{"id": 7, "n": 1}`)))

	orders := orExit(moment.Table(ctx, "orders"))
	defer orders.Close()
	fmt.Println(orExit(orders.Count(ctx, table.Query{})), "orders at that moment")
	// Output: 0 orders at that moment
}

func ExampleTx_CommitWith() {
	ctx := context.Background()
	lake, remove := shopLake()
	defer remove()

	stream := orExit(orExit(lake.Table(ctx, "orders")).OpenStream(ctx, "source", table.StreamOptions{}))
	tx := orExit(lake.Begin(ctx, table.TxOptions{Plain: true, Stream: stream}))
	defer tx.Close() // rolls back unless committed
	orExit(orExit(tx.Table(ctx, "orders")).Write(ctx, counters(`{"id": 7, "n": 1}`)))
	orExit(orExit(tx.Table(ctx, "items")).Write(ctx, counters(`{"id": 1, "n": 2}`)))
	orExit(tx.CommitWith(ctx, table.Checkpoint{State: []byte("offset 4100")}))

	fmt.Printf("both tables have all before %s\n", orExit(stream.Status(ctx)).State)
	// Output: both tables have all before offset 4100
}
