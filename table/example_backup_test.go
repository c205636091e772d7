package table_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tarnlake/tarn/table"
)

func ExampleLake_Backup() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "tarn")
	defer os.RemoveAll(dir)
	lake, err := table.Open(filepath.Join(dir, "lake"), table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	columns, _ := table.ParseSchema("id int64")
	if _, err := lake.Create(ctx, "videos", table.Spec{Schema: columns}); err != nil {
		log.Fatal(err)
	}

	if err := lake.Backup(ctx, filepath.Join(dir, "monday")); err != nil {
		log.Fatal(err)
	}

	// A backup is a lake.
	backup, err := table.Open(filepath.Join(dir, "monday"), table.Options{ReadOnly: true})
	if err != nil {
		log.Fatal(err)
	}
	defer backup.Close()
	v, err := backup.Verify(ctx)
	fmt.Println(v.Tables, v.Damage, err)
	// Output: 1 [] <nil>
}
