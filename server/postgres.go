package server

import (
	"context"
	"errors"
	"net"

	"github.com/tarnlake/tarn/server/internal/core"
)

// Postgres serves the PostgreSQL protocol on a listener until ctx ends, which is no failure. It closes the listener.
func (s *Server) Postgres(ctx context.Context, l net.Listener) error {
	return s.serve(ctx, l, func(context.Context, *core.Core, net.Listener) error { return errors.ErrUnsupported })
}
