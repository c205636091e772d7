package table_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
)

func ExampleTable_Erase() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "tarn")
	defer os.RemoveAll(dir)
	lake, err := table.Open(dir, table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	columns, _ := table.ParseSchema("email string")
	visits, err := lake.Create(ctx, "visits", table.Spec{Schema: columns})
	if err != nil {
		log.Fatal(err)
	}
	rows, _, _ := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader(`[{"email": "ada@example.org"}, {"email": "bob@example.org"}]`))
	defer rows.Release()
	if _, err := visits.Write(ctx, rows); err != nil {
		log.Fatal(err)
	}
	if _, err := visits.AddTag(ctx, "monday", table.At{}); err != nil {
		log.Fatal(err)
	}

	ada := table.EraseOptions{Where: "email = ?", Params: []any{"ada@example.org"}}
	erased, err := visits.Erase(ctx, ada)
	fmt.Println(erased.Rows, errors.Is(err, table.ErrConflict))

	// The row is deleted, but the tag holds it. Without that, the same call finishes the job.
	if err := visits.DropTag(ctx, "monday"); err != nil {
		log.Fatal(err)
	}
	_, err = visits.Erase(ctx, ada)
	fmt.Println(err)
	// Output:
	// 1 true
	// <nil>
}
