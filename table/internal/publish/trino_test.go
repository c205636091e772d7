package publish_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/remote"
)

// trinoPage is one response of Trino's client protocol.
type trinoPage struct {
	NextURI string
	Columns []struct{ Name, Type string }
	Data    [][]json.RawMessage
	Error   *struct{ Message string }
}

func fetchPage(ctx context.Context, method, url string, body io.Reader) (page trinoPage, err error) {
	q, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return page, err
	}
	q.Header.Set("X-Trino-User", "test")
	q.Header.Set("X-Trino-Time-Zone", "UTC")
	q.Header.Set("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME") // or times are cut to milliseconds
	r, err := http.DefaultClient.Do(q)
	if err != nil {
		return page, err
	}
	defer r.Body.Close()
	if r.StatusCode != http.StatusOK {
		return page, fmt.Errorf("%s: %s", url, r.Status)
	}
	if err = json.NewDecoder(r.Body).Decode(&page); err == nil && page.Error != nil {
		err = errors.New(page.Error.Message)
	}
	return page, err
}

// askTrino returns the rows of a statement, as appendRows gives them.
func askTrino(ctx context.Context, url, statement string) (rows []string, err error) {
	page, err := fetchPage(ctx, http.MethodPost, url+"/v1/statement", strings.NewReader(statement))
	for ; err == nil; page, err = fetchPage(ctx, http.MethodGet, page.NextURI, nil) {
		for _, values := range page.Data {
			var row string
			for i, c := range page.Columns {
				row += cell(c.Name, trinoText(c.Type, values[i]))
			}
			rows = append(rows, row)
		}
		if page.NextURI == "" {
			break
		}
	}
	return rows, err
}

func trinoText(kind string, value json.RawMessage) (text *string) {
	var elements []json.RawMessage // of an array or a row
	var entries map[string]json.RawMessage
	var parts []*string
	switch {
	case value[0] == '[' && json.Unmarshal(value, &elements) == nil:
		for _, element := range elements {
			parts = append(parts, trinoText("", element))
		}
		return joined(parts, false)
	case value[0] == '{' && json.Unmarshal(value, &entries) == nil:
		for key, entry := range entries {
			parts = append(parts, joined([]*string{&key, trinoText("", entry)}, false))
		}
		return joined(parts, true)
	case json.Unmarshal(value, &text) != nil:
		text = new(string(value)) // a number or a boolean
		if kind == "" && strings.Contains(*text, ".") {
			kind = "double"
		}
	}
	if text == nil || kind != "real" && kind != "double" {
		return text
	}
	switch x, err := strconv.ParseFloat(*text, 64); {
	case err != nil:
		return text
	case kind == "real":
		return new(fmt.Sprint(float32(x)))
	default:
		return new(fmt.Sprint(x))
	}
}

// trino is the address of the one that .ci/trino has started.
type trino string

func findTrino(t *testing.T) trino {
	address := os.Getenv("TARN_TRINO")
	if address == "" {
		t.Skip("no Trino is running; .ci/trino starts one and runs this test")
	}
	return trino(address)
}

// through serves a lake's catalog where Trino looks for one, and returns Trino as its reader.
func (tr trino) through(t *testing.T, lake *table.Lake) reader {
	serve(t, lake, os.Getenv("TARN_TRINO_CATALOG"), os.Getenv("TARN_TRINO_TOKEN"))
	return func(name, where string) ([]string, error) {
		if where != "" {
			where = " WHERE " + where
		}
		return askTrino(t.Context(), string(tr), `SELECT * FROM lake.`+iceberg.Namespace+`."`+name+`"`+where)
	}
}

func TestTrinoReadsTheBucket(t *testing.T) {
	tr := findTrino(t)
	// Trino was given the store's address before there was one.
	minio, err := url.Parse(startMinIO(t).MinIOURL())
	ok(t, err)
	listen(t, os.Getenv("TARN_TRINO_STORE"), httputil.NewSingleHostReverseProxy(minio))

	t.Run("without the lake", func(t *testing.T) {
		compareWithoutTheLake(t, func(replica *table.Lake) []reader { return []reader{tr.through(t, replica)} })
	})
	t.Run("after each change", func(t *testing.T) {
		compareAll(t, false, func(lake *table.Lake) reader {
			const bucket = "s3://lakes/changing"
			replica := openReplica(t, shipTo(t, lake, bucket))
			read := tr.through(t, replica)
			return func(name, where string) ([]string, error) {
				shipTo(t, lake, bucket)
				if err := remote.CatchUp(t.Context(), replica); err != nil {
					return nil, err
				}
				return read(name, where)
			}
		})
	})
}

func TestTrinoReturnsTarnsRows(t *testing.T) {
	tr := findTrino(t)
	ask := func(statement string) ([]string, error) { return askTrino(t.Context(), string(tr), statement) }
	compareAll(t, false, func(lake *table.Lake) reader {
		create(t, lake, "listed", "id int64", byID).publish()
		return tr.through(t, lake)
	})

	for statement, want := range map[string]string{
		"SHOW TABLES FROM lake.tarn LIKE 'list%'":                              cell("table", new("listed")),
		"SELECT count(*) AS n FROM system.runtime.nodes WHERE NOT coordinator": cell("n", new("1")),
		`SELECT operation FROM lake.tarn."listed$snapshots"`:                   cell("operation", new("append")),
	} {
		got, err := ask(statement)
		ok(t, err)
		same(t, statement, got, []string{want})
	}
	for _, statement := range []string{"DROP TABLE lake.tarn.listed", "ALTER TABLE lake.tarn.listed ADD COLUMN n bigint", "INSERT INTO lake.tarn.listed VALUES 1"} {
		_, err := ask(statement)
		t.Logf("%s: %v", statement, err)
		if err == nil {
			t.Errorf("%s was not refused", statement)
		}
	}
	got, err := ask("SELECT * FROM lake.tarn.listed")
	ok(t, err)
	same(t, "after the refused writes", got, nil)
}
