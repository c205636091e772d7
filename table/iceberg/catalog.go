package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/internal/engine"
	"github.com/tarnlake/tarn/table/internal/handle"
	"github.com/tarnlake/tarn/table/internal/publish"
	"github.com/tarnlake/tarn/txnlog"
)

// Namespace is the one namespace of a catalog, which has every published table.
const Namespace = "tarn"

// CatalogOptions say who may read a catalog. The zero value admits only this machine.
type CatalogOptions struct {
	// Token is the bearer token that every request must carry. Without one, only requests that come from a
	// loopback address, and are addressed to one, are answered.
	Token string
	// Address, if given, is the host and port that the catalog will be served at. It is only checked: without a
	// token, any but a loopback address is [table.ErrInvalid].
	Address string
}

// NewCatalog returns a read-only Iceberg REST catalog of a lake's published tables. Serve it at the root of a
// server, whose URL is then the catalog's URI. It gives each request the newest snapshot.
func NewCatalog(lake *table.Lake, o CatalogOptions) (http.Handler, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	c, mux := catalog{(*handle.Lake)(lake).Engine()}, http.NewServeMux()
	var endpoints []string
	for _, e := range []struct {
		methods, path string
		answer        endpoint
	}{
		{"GET", "/namespaces", listNamespaces},
		{"GET HEAD", "/namespaces/{namespace}", loadNamespace},
		{"GET", "/namespaces/{namespace}/tables", c.listTables},
		{"GET HEAD", "/namespaces/{namespace}/tables/{table}", c.loadTable},
		{"POST", "/namespaces/{namespace}/tables/{table}/metrics", ignoreMetrics},
		{"GET", "/namespaces/{namespace}/views", listViews},
		{"GET HEAD", "/namespaces/{namespace}/views/{view}", loadView},
	} {
		for method := range strings.FieldsSeq(e.methods) {
			mux.Handle(method+" /v1"+e.path, c.handler(e.answer))
			endpoints = append(endpoints, method+" /v1/{prefix}"+e.path)
		}
	}
	// Clients fail with an error of their own at an endpoint that is not listed, so the refusals are listed too.
	endpoints = append(endpoints, writeEndpoints...)
	mux.Handle("GET /v1/config", c.handler(func(context.Context, *http.Request) (object, error) {
		return object{"defaults": object{}, "overrides": object{}, "endpoints": endpoints}, nil
	}))
	mux.HandleFunc("/", refuseUnknown)
	return o.guard(mux), nil
}

type catalog struct{ eng *engine.Engine }

// object is the body of a response.
type object map[string]any

// endpoint answers one kind of request. A nil body is 204 No Content.
type endpoint func(context.Context, *http.Request) (object, error)

func (c catalog) handler(answer endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := engine.Call(r.Context(), c.eng, func(ctx context.Context) (object, error) {
			if name := r.PathValue("namespace"); name != "" && name != Namespace {
				return nil, notInNamespace(r, name)
			}
			return answer(ctx, r)
		})
		switch {
		case err != nil:
			restErrorOf(err).send(w)
		case body == nil || r.Method == http.MethodHead:
			w.WriteHeader(http.StatusNoContent)
		default:
			send(w, http.StatusOK, body)
		}
	}
}

func send(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no answer
}

func listNamespaces(_ context.Context, r *http.Request) (object, error) {
	switch parent := r.URL.Query().Get("parent"); parent {
	case "":
		return object{"namespaces": [][]string{{Namespace}}}, nil
	case Namespace:
		return object{"namespaces": [][]string{}}, nil
	default:
		return nil, noSuchNamespace(parent)
	}
}

func loadNamespace(context.Context, *http.Request) (object, error) {
	return object{"namespace": []string{Namespace}, "properties": object{}}, nil
}

func ignoreMetrics(context.Context, *http.Request) (object, error) { return nil, nil }

// listViews is for Iceberg's views, which are SQL texts. A tarn view is published as a table.
func listViews(context.Context, *http.Request) (object, error) {
	return object{"identifiers": []object{}}, nil
}

func loadView(_ context.Context, r *http.Request) (object, error) {
	return nil, restErrorf(http.StatusNotFound, "NoSuchViewException", "there is no view %q", r.PathValue("view"))
}

func (c catalog) listTables(ctx context.Context, _ *http.Request) (object, error) {
	entries, err := c.eng.Log.Tables(ctx)
	if err != nil {
		return nil, err
	}
	identifiers := []object{}
	for _, e := range entries {
		t, err := c.eng.Log.Head(ctx, e.ID)
		if errors.Is(err, fault.ErrNotFound) {
			continue // dropped meanwhile
		} else if err != nil {
			return nil, err
		}
		if t.Publication != nil {
			identifiers = append(identifiers, object{"namespace": []string{Namespace}, "name": e.Name})
		}
	}
	return object{"identifiers": identifiers}, nil
}

func (c catalog) loadTable(ctx context.Context, r *http.Request) (object, error) {
	name := r.PathValue("table")
	t, err := c.eng.Log.Table(ctx, name)
	if errors.Is(err, fault.ErrNotFound) {
		entries, listErr := c.eng.Log.Tables(ctx)
		if listErr != nil {
			return nil, listErr
		}
		if entries = matchLoosely(entries, name); len(entries) == 1 {
			t, err = c.eng.Log.Head(ctx, entries[0].ID)
		}
	}
	if err != nil {
		return nil, err
	}
	m, err := publish.Load(ctx, c.eng, t.ID)
	return object{"metadata-location": m.Location, "metadata": json.RawMessage(m.JSON), "config": object{}}, err
}

// matchLoosely returns the tables that a client may mean by a name that none has. Trino sends names in lower case,
// and Iceberg's Java client sends a space as a plus.
func matchLoosely(entries []txnlog.Entry, name string) []txnlog.Entry {
	return slices.DeleteFunc(entries, func(e txnlog.Entry) bool {
		return !strings.EqualFold(strings.ReplaceAll(e.Name, " ", "+"), strings.ReplaceAll(name, " ", "+"))
	})
}
