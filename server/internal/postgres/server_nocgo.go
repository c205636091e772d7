//go:build !cgo

package postgres

import (
	"context"
	"net"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/table"
)

// Serve refuses, as there is no SQL without cgo.
func Serve(context.Context, *core.Core, net.Listener) error {
	return core.Errorf(table.ErrInvalid, "the PostgreSQL protocol needs a build with CGO_ENABLED=1")
}
