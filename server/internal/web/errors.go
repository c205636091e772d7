package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/remote"
)

// statusError is a refusal that has no class in package table.
type statusError struct {
	error
	status int
}

func statusErrorf(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

func invalidf(format string, args ...any) error {
	return core.Errorf(table.ErrInvalid, format, args...)
}

// statusClientLeft is nginx's status for a request that no one waits for any more. Only the metrics show it.
const statusClientLeft = 499

// statuses are those of the classes, of which an error's first counts.
var statuses = []struct {
	class  error
	status int
}{
	{table.ErrUncertain, http.StatusInternalServerError},
	{table.ErrDenied, http.StatusForbidden},
	{table.ErrConflict, http.StatusConflict},
	{table.ErrFenced, http.StatusConflict},
	{table.ErrExists, http.StatusConflict},
	{table.ErrExpired, http.StatusGone},
	{table.ErrNotFound, http.StatusNotFound},
	{table.ErrInvalid, http.StatusBadRequest},
	{core.ErrStatementTime, http.StatusBadRequest}, // a client would repeat a 408 or a 503 by itself, to the same end
	{core.ErrRevoked, http.StatusUnauthorized},
	{core.ErrTooManyConnections, http.StatusServiceUnavailable},
	{remote.ErrUnavailable, http.StatusServiceUnavailable},
	{table.ErrClosed, http.StatusServiceUnavailable},
	{errStopping, http.StatusServiceUnavailable},
	{context.Canceled, statusClientLeft},
}

func statusOf(err error) int {
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	for _, s := range statuses {
		if errors.Is(err, s.class) {
			return s.status
		}
	}
	return http.StatusInternalServerError
}
