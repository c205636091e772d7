package server

import (
	"context"
	"net"

	"github.com/tarnlake/tarn/server/internal/postgres"
)

// Postgres serves the PostgreSQL protocol on a listener until ctx ends, which is no failure. It closes the listener. It needs cgo.
func (s *Server) Postgres(ctx context.Context, l net.Listener) error {
	return s.serve(ctx, l, postgres.Serve)
}
