package format_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/format"
)

// This makes a table like a file that a spreadsheet saved, loads the file, and writes the table as JSON Lines.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "lake")
	defer os.RemoveAll(dir)
	lake, err := table.Open(dir, table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()

	saved := strings.NewReader("Price list\n\nzip;price;day\n00501;1.234,5;31.01.2024\n")
	in, err := format.Open([]string{"-"}, format.Options{Stdin: saved})
	if err != nil {
		log.Fatal(err)
	}
	defer in.Close()
	schema, err := in.Schema(ctx)
	if err != nil {
		log.Fatal(err)
	}
	prices, err := lake.Create(ctx, "prices", table.Spec{Schema: schema, Key: []string{"zip"}})
	if err != nil {
		log.Fatal(err)
	}
	if err := in.Load(ctx, prices, table.LoaderOptions{}); err != nil {
		log.Fatal(err)
	}

	w, err := format.NewWriter(os.Stdout, schema, format.WriterOptions{Format: format.JSONL})
	if err != nil {
		log.Fatal(err)
	}
	for batch, err := range prices.Scan(ctx, table.Query{}) {
		if err == nil {
			err = w.Write(batch)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: {"zip":"00501","price":1234.5,"day":"2024-01-31"}
}

func ExampleInput_Batches() {
	schema, _ := table.ParseSchema("id int64, qty int32")
	in, err := format.Open([]string{"-"}, format.Options{Stdin: strings.NewReader("ID,Qty\n1,5\n2,7\n3,12x\n")})
	if err != nil {
		log.Fatal(err)
	}
	defer in.Close()
	for batch, err := range in.Batches(context.Background(), table.Spec{Schema: schema}) {
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(batch.ColumnName(1), batch.Column(1))
	}
	// Output:
	// qty [5 7]
	// stdin line 4, column "qty": "12x" is not an int32
}

func ExampleWriter() {
	schema, _ := table.ParseSchema("id int64, name string")
	in, _ := format.Open([]string{"-"}, format.Options{Stdin: strings.NewReader(`{"id":7,"name":"ant"} {"id":12,"name":null}`)})
	defer in.Close()

	w, err := format.NewWriter(os.Stdout, schema, format.WriterOptions{Format: format.Table})
	if err != nil {
		log.Fatal(err)
	}
	for batch, err := range in.Batches(context.Background(), table.Spec{Schema: schema}) {
		if err == nil {
			err = w.Write(batch)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// id  name
	// --  ----
	//  7  ant
	// 12  NULL
}

func ExampleDecoder() {
	schema, _ := table.ParseSchema("id int64, price decimal(9,2)")
	d, err := format.NewDecoder(table.Spec{Schema: schema, Key: []string{"id"}}, format.Options{Format: format.Debezium})
	if err != nil {
		log.Fatal(err)
	}
	for _, message := range [][]byte{
		[]byte(`{"op":"c","after":{"id":1,"price":"B88="}}`),
		[]byte(`{"op":"d","before":{"id":2}}`),
		nil, // a Kafka tombstone
	} {
		if err := d.Add(message); err != nil {
			log.Fatal(err)
		}
	}
	if batch, ok := d.Batch(); ok {
		defer batch.Release()
		// A consumer writes it with: _, err := t.Write(ctx, batch); err = batch.Locate(err)
		for i := range 3 {
			fmt.Println(batch.ColumnName(i), batch.Column(i))
		}
	}
	// Output:
	// id [1 2]
	// price [19.99 (null)]
	// _op ["+I" "-D"]
}
