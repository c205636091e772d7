package iceberg_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/iceberg"
	"github.com/tarnlake/tarn/table/internal/tabletest"
)

// call hands a catalog one request from loopback, given as "METHOD PATH", and returns the status and the body.
func call(catalog http.Handler, line string, edit func(*http.Request)) string {
	method, path, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, "http://localhost:8181"+path, nil), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:40000"
	if edit != nil {
		edit(r)
	}
	catalog.ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", w.Body)
}

func wants(t *testing.T, what, got string, status int, text string) {
	t.Helper()
	if !strings.HasPrefix(got, fmt.Sprint(status)) || !strings.Contains(got, text) {
		t.Errorf("%s gave %s, and should give %d with %s", what, got, status, text)
	}
}

func TestCatalogServesPublishedTablesAndRefusesWrites(t *testing.T) {
	t.Parallel()
	w, ctx := tabletest.New(t, "id int64", tabletest.KeyedBy("id")), t.Context()
	spec := table.Spec{Schema: must(table.ParseSchema("id int64")), Key: []string{"id"}}
	orders := must(w.Lake.Create(ctx, "My Orders/1", spec))
	must(w.Lake.Create(ctx, "private", spec))
	catalog := must(iceberg.NewCatalog(w.Lake, iceberg.CatalogOptions{}))
	must(iceberg.Publish(ctx, orders))
	must(orders.Write(ctx, tabletest.Rows("id 1")))
	newest := fmt.Sprint(`"current-snapshot-id":`, must(iceberg.Publish(ctx, orders)).Snapshot)
	const tables = "/v1/namespaces/tarn/tables"
	for _, c := range []struct {
		line   string
		status int
		text   string
	}{
		{"GET /v1/config?warehouse=any", 200, `"overrides":{}`},
		{"GET /v1/namespaces", 200, `[["tarn"]]`},
		{"GET /v1/namespaces?parent=tarn", 200, `"namespaces":[]`},
		{"GET /v1/namespaces/tarn", 200, `"namespace":["tarn"]`},
		{"HEAD /v1/namespaces/tarn", 204, ""},
		{"GET /v1/namespaces/other/tables", 404, "NoSuchNamespaceException"},
		{"GET /v1/namespaces/tarn%1Fprivate/tables/snapshots", 404, "NoSuchTableException"},
		{"HEAD /v1/namespaces/other/tables/private", 404, "NoSuchTableException"},
		{"GET /v1/namespaces/other/views/private", 404, "NoSuchViewException"},
		{"GET " + tables, 200, `[{"name":"My Orders/1","namespace":["tarn"]}]`},
		{"GET " + tables + "/My%20Orders%2F1", 200, newest},
		{"GET " + tables + "/my+orders%2F1", 200, newest},
		{"HEAD " + tables + "/My%20Orders%2F1", 204, ""},
		{"GET " + tables + "/private", 404, "is not published"},
		{"GET " + tables + "/missing", 404, "NoSuchTableException"},
		{"POST " + tables + "/private/metrics", 204, ""},
		{"GET /v1/namespaces/tarn/views/private", 404, "NoSuchViewException"},
		{"GET /elsewhere", 404, "NotFoundException"},
		{"POST " + tables, 403, "ForbiddenException"},
		{"POST " + tables + "/private", 403, "read-only"},
		{"DELETE " + tables + "/private", 403, "read-only"},
		{"POST /v1/tables/rename", 403, "read-only"},
		{"POST /v1/oauth/tokens", 400, "unsupported_grant_type"},
	} {
		wants(t, c.line, call(catalog, c.line, nil), c.status, c.text)
	}
	w.OK(w.Lake.Close())
	wants(t, "a closed lake", call(catalog, "GET "+tables, nil), 503, "ServiceUnavailableException")
}

func TestCatalogAdmitsTheTokenOrElseOnlyLoopback(t *testing.T) {
	t.Parallel()
	w := tabletest.New(t, "id int64", table.Spec{})
	lake := w.Lake
	guarded, err := iceberg.NewCatalog(lake, iceberg.CatalogOptions{Token: "secret", Address: ":8181"})
	w.OK(err)
	for header, status := range map[string]int{"Bearer secret": 200, "bearer secret": 200, "": 401, "Bearer secre": 401, "Basic secret": 401, "secret": 401} {
		got := call(guarded, "GET /v1/config", func(r *http.Request) { r.Header.Set("Authorization", header) })
		wants(t, header, got, status, map[int]string{200: "defaults", 401: "NotAuthorizedException"}[status])
	}

	open, err := iceberg.NewCatalog(lake, iceberg.CatalogOptions{})
	w.OK(err)
	wants(t, "another machine", call(open, "GET /v1/config", func(r *http.Request) { r.RemoteAddr = "192.0.2.1:40000" }), 403, "token")
	wants(t, "another name", call(open, "GET /v1/config", func(r *http.Request) { r.Host = "example.com:8181" }), 403, "token")

	for address, local := range map[string]bool{
		"127.0.0.1:1": true, "127.1.2.3:1": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "localhost.example.com:1": false,
	} {
		if _, err := iceberg.NewCatalog(lake, iceberg.CatalogOptions{Address: address}); errors.Is(err, table.ErrInvalid) == local {
			t.Errorf("%s with no token gave %v", address, err)
		}
	}
	if _, err := iceberg.NewCatalog(lake, iceberg.CatalogOptions{Token: "two\nlines"}); !errors.Is(err, table.ErrInvalid) {
		t.Errorf("a token that no header can carry gave %v", err)
	}
}
