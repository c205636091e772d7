package view_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
	"github.com/tarnlake/tarn/table/view"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lake")
	check(err)
	defer os.RemoveAll(dir)
	lake, err := table.Open(dir, table.Options{})
	check(err)
	defer lake.Close()

	type Sale struct {
		ID     int64 `tarn:",key"`
		Shop   string
		Amount int64
	}
	sales, err := typed.Open[Sale](ctx, lake, "sales")
	check(err)
	_, err = sales.Put(ctx, Sale{1, "north", 10}, Sale{2, "north", 30}, Sale{3, "north", 5})
	check(err)

	totals, err := view.Create(ctx, lake, "totals", view.Spec{
		From: "sales", GroupBy: []string{"shop"}, Select: "count(*) as n, sum(amount) as total, max(amount) as top",
	})
	check(err)
	_, err = sales.Delete(ctx, 2)
	check(err)
	_, err = view.Refresh(ctx, totals) // or wait a moment for background maintenance
	check(err)

	type Total struct {
		Shop          string
		N, Total, Top int64
	}
	byShop, err := typed.For[Total](ctx, totals)
	check(err)
	fmt.Println(byShop.Get(ctx, "north"))
	// Output: {north 2 15 10} <nil>
}
