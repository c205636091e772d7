//go:build cgo

package sql_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
	"github.com/tarnlake/tarn/table/sql"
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
	db, err := sql.Open(lake, sql.Options{})
	check(err)
	defer db.Close()

	_, err = db.Exec(ctx, `
		CREATE TABLE videos (id BIGINT PRIMARY KEY, title VARCHAR, views BIGINT);
		INSERT INTO videos VALUES (1, 'cats', 10), (2, 'dogs', 20)`)
	check(err)
	commit, err := db.Exec(ctx, "UPDATE videos SET views = views + ? WHERE title = ?", 5, "cats")
	check(err)
	fmt.Println("commit", commit.Number)

	for batch, err := range db.Query(ctx, "SELECT title, views FROM videos WHERE id IN ? ORDER BY id", []int{1, 2}) {
		check(err)
		fmt.Println(batch.Column(0), batch.Column(1))
	}
	// Output:
	// commit 2
	// ["cats" "dogs"] [15 20]
}

func ExampleDB_Run() {
	dir, err := os.MkdirTemp("", "lake")
	check(err)
	defer os.RemoveAll(dir)
	lake, err := table.Open(dir, table.Options{})
	check(err)
	defer lake.Close()
	db, err := sql.Open(lake, sql.Options{})
	check(err)
	defer db.Close()

	const script = `
		CREATE TABLE stock PRIMARY KEY (item) AS SELECT 'nails' AS item, 100 AS count;
		UPDATE stock SET count = 60;
		SELECT * FROM table_changes('stock')`
	for result, err := range db.Run(context.Background(), script) {
		check(err)
		if result.Schema == nil {
			fmt.Println(result.Statement, result.Table, "made commit", result.Commit.Number)
			continue
		}
		w, err := format.NewWriter(os.Stdout, result.Schema, format.WriterOptions{Format: format.CSV})
		check(err)
		for batch, err := range result.Rows() {
			check(err)
			check(w.Write(batch))
		}
		check(w.Close())
	}
	// Output:
	// CREATE TABLE stock made commit 1
	// UPDATE stock made commit 2
	// _commit,_op,item,count
	// 1,+I,nails,100
	// 2,-U,nails,100
	// 2,+U,nails,60
}

func ExampleComplete() {
	fmt.Println(sql.Complete("SELECT ';"), sql.Complete("SELECT ';'; -- done"))
	// Output: false true
}

func ExampleOneLine() {
	fmt.Println(sql.OneLine("SELECT 1 -- one\n  + 2;"))
	// Output: SELECT 1 + 2;
}

func ExampleWrites() {
	fmt.Println(sql.Writes("SELECT 1; DELETE FROM t"))
	fmt.Println(sql.Writes("SET threads = 1"))
	// Output:
	// true <nil>
	// false line 1, column 1: SET is not supported: there are no session settings; a table's own are changed with ALTER TABLE ... SET
}
