package iceberg

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tarnlake/tarn/internal/fault"
)

// refusal is an error of the REST protocol. Clients raise the exception that its type names.
type refusal struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    int    `json:"code"`
}

func refusalf(code int, exception, format string, args ...any) *refusal {
	return &refusal{fmt.Sprintf(format, args...), exception, code}
}

func (r *refusal) Error() string              { return r.Message }
func (r *refusal) send(w http.ResponseWriter) { send(w, r.Code, object{"error": r}) }

func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	switch {
	case errors.Is(err, fault.ErrNotFound):
		return refusalf(http.StatusNotFound, "NoSuchTableException", "%v", err)
	case errors.Is(err, fault.ErrClosed):
		return refusalf(http.StatusServiceUnavailable, "ServiceUnavailableException", "%v", err)
	default:
		return refusalf(http.StatusInternalServerError, "ServiceFailureException", "%v", err)
	}
}

func noSuchNamespace(name string) *refusal {
	return refusalf(http.StatusNotFound, "NoSuchNamespaceException", "there is no namespace %q; every table is in %q", name, Namespace)
}

// refused are the protocol's endpoints that change namespaces and tables.
var refused = []string{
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

// refuseRest answers every request that no endpoint takes.
func refuseRest(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		refusalf(http.StatusNotFound, "NotFoundException", "this Iceberg REST catalog has no endpoint %s; clients start at /v1/config", r.URL.Path).send(w)
	case r.URL.Path == "/v1/oauth/tokens":
		send(w, http.StatusBadRequest, object{
			"error": "unsupported_grant_type", "error_description": "this catalog issues no tokens; give the client a token, not a credential",
		})
	default:
		refusalf(http.StatusForbidden, "ForbiddenException", "this catalog is read-only; change tables through tarn").send(w)
	}
}
