package iceberg

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/store"
)

// restError is an error of the REST protocol. Clients raise the exception that its type names.
type restError struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    int    `json:"code"`
}

func restErrorf(code int, exception, format string, args ...any) *restError {
	return &restError{fmt.Sprintf(format, args...), exception, code}
}

func (r *restError) Error() string              { return r.Message }
func (r *restError) send(w http.ResponseWriter) { send(w, r.Code, object{"error": r}) }

func restErrorOf(err error) *restError {
	if r, ok := errors.AsType[*restError](err); ok {
		return r
	}
	switch {
	case errors.Is(err, fault.ErrNotFound):
		return restErrorf(http.StatusNotFound, "NoSuchTableException", "%v", err)
	case errors.Is(err, fault.ErrClosed), store.Passing(err):
		return restErrorf(http.StatusServiceUnavailable, "ServiceUnavailableException", "%v", err)
	default:
		return restErrorf(http.StatusInternalServerError, "ServiceFailureException", "%v", err)
	}
}

func noSuchNamespace(name string) *restError {
	return restErrorf(http.StatusNotFound, "NoSuchNamespaceException", "there is no namespace %q; every table is in %q", name, Namespace)
}

// notInNamespace answers a request within an unknown namespace. Iceberg's Java client asks for the metadata table
// tarn.t.files as the table "files" of the namespace "tarn.t", and goes on to load t only if it is told that there is
// no such table.
func notInNamespace(r *http.Request, name string) *restError {
	e := noSuchNamespace(name)
	if r.PathValue("table") != "" {
		e.Type = "NoSuchTableException"
	} else if r.PathValue("view") != "" {
		e.Type = "NoSuchViewException"
	}
	return e
}

// writeEndpoints are the protocol's endpoints that change namespaces and tables. All are refused.
var writeEndpoints = []string{
	"POST /v1/{prefix}/namespaces",
	"DELETE /v1/{prefix}/namespaces/{namespace}",
	"POST /v1/{prefix}/namespaces/{namespace}/properties",
	"POST /v1/{prefix}/namespaces/{namespace}/register",
	"POST /v1/{prefix}/namespaces/{namespace}/tables",
	"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}",
	"DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}",
	"POST /v1/{prefix}/tables/rename",
	"POST /v1/{prefix}/transactions/commit",
}

// refuseUnknown answers every request that no endpoint takes.
func refuseUnknown(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		restErrorf(http.StatusNotFound, "NotFoundException", "this Iceberg REST catalog has no endpoint %s; clients start at /v1/config", r.URL.Path).send(w)
	case r.URL.Path == "/v1/oauth/tokens":
		send(w, http.StatusBadRequest, object{
			"error": "unsupported_grant_type", "error_description": "this catalog issues no tokens; give the client a token, not a credential",
		})
	default:
		restErrorf(http.StatusForbidden, "ForbiddenException", "this catalog is read-only; change tables through tarn").send(w)
	}
}
