package server

import (
	"context"
	"net"

	"github.com/tarnlake/tarn/server/internal/web"
)

// HTTP serves HTTP on a listener until ctx ends, which is no failure. The requests in progress then have five seconds more,
// but for those that follow changes. It closes the listener.
func (s *Server) HTTP(ctx context.Context, l net.Listener) error { return s.serve(ctx, l, web.Serve) }
