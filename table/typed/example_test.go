package typed_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/typed"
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

	type Video struct {
		ID    int64 `tarn:"id,key"`
		Title string
		Views int64
	}
	lake, err := table.Open(dir, table.Options{})
	check(err)
	defer lake.Close()
	videos, err := typed.Open[Video](ctx, lake, "videos") // created if it is new
	check(err)

	_, err = videos.Put(ctx, Video{1, "Tarns", 10}, Video{2, "Fells", 3})
	check(err)
	_, err = videos.Update(ctx, []string{"views"}, Video{ID: 2, Views: 70})
	check(err)

	fmt.Println(videos.Get(ctx, 1))
	for video, err := range videos.Where(ctx, "views > ?", 50) {
		fmt.Println(video, err)
	}
	// Output:
	// {1 Tarns 10} <nil>
	// {2 Fells 70} <nil>
}

func ExampleTable_At() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lake")
	check(err)
	defer os.RemoveAll(dir)
	lake, err := table.Open(dir, table.Options{})
	check(err)
	defer lake.Close()

	type Account struct {
		Name    string `tarn:",key"`
		Balance int64
	}
	accounts, err := typed.Open[Account](ctx, lake, "accounts")
	check(err)
	_, err = accounts.Put(ctx, Account{"ada", 100})
	check(err)

	// A read-modify-write, which is retried if another commit changes the balance meanwhile.
	_, err = accounts.Untyped().Transact(ctx, func(s *table.Snapshot, w *table.Writer) error {
		ada, err := accounts.At(s).Get(ctx, "ada")
		if err != nil {
			return err
		}
		ada.Balance -= 30
		batch, err := accounts.Batch(ada)
		if err != nil {
			return err
		}
		return w.Write(ctx, batch)
	})
	check(err)
	fmt.Println(accounts.Get(ctx, "ada"))
	// Output: {ada 70} <nil>
}

func ExampleOpenIn() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lake")
	check(err)
	defer os.RemoveAll(dir)
	lake, err := table.Open(dir, table.Options{})
	check(err)
	defer lake.Close()

	type Order struct {
		ID int64 `tarn:"id,key"`
	}
	type Item struct {
		Order int64
		Name  string
	}
	// Both tables are created, and get their rows, in one step.
	commits, err := lake.Transact(ctx, func(tx *table.Tx) error {
		orders, err := typed.OpenIn[Order](ctx, tx, "orders", typed.Options{})
		if err != nil {
			return err
		}
		items, err := typed.OpenIn[Item](ctx, tx, "items", typed.Options{})
		if err != nil {
			return err
		}
		if _, err := orders.Put(ctx, Order{7}); err != nil {
			return err
		}
		_, err = items.Put(ctx, Item{7, "map"}, Item{7, "compass"})
		return err
	})
	check(err)
	fmt.Println(commits["orders"].Rows, commits["items"].Rows)
	// Output: 1 2
}
