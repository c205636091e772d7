package wire

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Handler answers a request. With nil it hangs up, and the caller asks the next owner.
type Handler func(context.Context, *Request) *Response

// Server is the owner's end of the socket.
type Server struct {
	dir      string
	listener net.Listener
	handle   Handler
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Serve answers requests on the socket in dir, which only those who may write the lake's folder can reach.
func Serve(dir, lake string, handle Handler) (*Server, error) {
	listener, err := listen(dir, lake)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, listener: listener, handle: handle}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.workers.Go(s.accept)
	return s, nil
}

// Close hangs up on everyone, and returns when no request is being handled.
func (s *Server) Close() {
	s.stop()
	_ = os.Remove(filepath.Join(s.dir, socketName)) // the next owner does so too
	_ = s.listener.Close()
	s.workers.Wait()
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		s.workers.Go(func() { s.converse(conn) })
	}
}

func (s *Server) converse(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	for in := bufio.NewReader(conn); ; {
		q, err := receive[Request](in)
		var r *Response
		switch {
		case errors.Is(err, ErrProtocol):
			_ = reply(conn, &Response{Error: NewError(err)})
		case err != nil || q == nil:
		case q.Op.Slow() && q.Patience > 0:
			r = s.handleSlowly(conn, q)
		default:
			r = s.handle(s.ctx, q)
		}
		if r == nil || reply(conn, r) != nil {
			return
		}
	}
}

func reply(conn net.Conn, r *Response) error {
	frame, err := encode(r)
	if err != nil {
		return reply(conn, &Response{Error: NewError(err)})
	}
	_, err = conn.Write(frame)
	return err
}

// handleSlowly gives signs of life until the answer is ready, and gives up when nobody takes them.
func (s *Server) handleSlowly(conn net.Conn, q *Request) *Response {
	ctx, cancel := context.WithCancel(s.ctx)
	var signs sync.WaitGroup
	defer signs.Wait()
	defer cancel()
	signs.Go(func() {
		ticker := time.NewTicker(q.Patience)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if _, err := conn.Write(appendFrame(nil, nil)); err != nil {
					cancel()
				}
			}
		}
	})
	return s.handle(ctx, q)
}
