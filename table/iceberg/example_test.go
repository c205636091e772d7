package iceberg_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExamplePublish() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(dir)
	lake := must(table.Open(dir, table.Options{}))
	defer lake.Close()
	schema := must(table.ParseSchema("id int64, views int64"))
	videos := must(lake.Create(ctx, "videos", table.Spec{Schema: schema, Key: []string{"id"}}))

	for _, rows := range []string{`[{"id":1,"views":10}, {"id":2,"views":20}]`, `[{"id":2,"views":21}]`} {
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
		must(videos.Write(ctx, must(batch, err)))
		batch.Release()

		p := must(iceberg.Publish(ctx, videos))
		fmt.Println("commit", p.Commit, "has", p.Rows, "rows in", filepath.Base(p.Metadata))
	}
	// Output:
	// commit 1 has 2 rows in v1.metadata.json
	// commit 2 has 2 rows in v2.metadata.json
}

func ExampleNewCatalog() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(dir)
	lake := must(table.Open(dir, table.Options{}))
	defer lake.Close()
	videos := must(lake.Create(ctx, "videos", table.Spec{
		Schema:   must(table.ParseSchema("id int64, views int64")),
		Settings: map[string]string{"auto-publish": "true"}, // from now on the catalog follows every write
	}))
	must(iceberg.Publish(ctx, videos))

	server := httptest.NewServer(must(iceberg.NewCatalog(lake, iceberg.CatalogOptions{Token: "secret"})))
	defer server.Close()

	// This is what Trino asks for SHOW TABLES.
	request := must(http.NewRequest(http.MethodGet, server.URL+"/v1/namespaces/tarn/tables", nil))
	request.Header.Set("Authorization", "Bearer secret")
	response := must(server.Client().Do(request))
	defer response.Body.Close()
	fmt.Printf("%s", must(io.ReadAll(response.Body)))
	// Output:
	// {"identifiers":[{"name":"videos","namespace":["tarn"]}]}
}
