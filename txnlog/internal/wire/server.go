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

// Handler answers requests.
type Handler interface {
	// Serve returns the message that answers a request, or the error that refuses it.
	Serve(ctx context.Context, h Header, request []byte) ([]byte, error)
	// Slow reports whether an operation may take any time, so that its caller needs signs of life.
	Slow(op uint8) bool
}

// Server is the owner's end of the socket.
type Server struct {
	dir      string
	listener net.Listener
	handler  Handler
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Serve answers requests on the socket in dir, which only those who may write the lake's folder can reach.
func Serve(dir, lake string, handler Handler) (*Server, error) {
	listener, err := listen(dir, lake)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, listener: listener, handler: handler}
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
		request, err := receive(in)
		var h Header
		if err == nil {
			h, err = Decode[Header](request)
		}
		if err != nil {
			if errors.Is(err, ErrProtocol) {
				_, _ = conn.Write(frame(Refusal(err)))
			}
			return
		}
		answer := s.answer(conn, h, request)
		if answer == nil {
			return // the caller asks the next owner
		}
		if _, err := conn.Write(frame(answer)); err != nil {
			return
		}
	}
}

// answer returns nil if the server closes first, or if nobody takes the signs of life of a slow operation.
func (s *Server) answer(conn net.Conn, h Header, request []byte) []byte {
	ctx := s.ctx
	if s.handler.Slow(h.Op) && h.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		var signs sync.WaitGroup
		defer signs.Wait()
		defer cancel()
		signs.Go(func() {
			giveSignsOfLife(ctx, conn, h.Patience)
			cancel()
		})
	}
	return Answer(ctx, s.handler, h, request)
}

// Answer returns a handler's answer or refusal as a message, or nil if ctx has ended.
func Answer(ctx context.Context, handler Handler, h Header, request []byte) []byte {
	answer, err := handler.Serve(ctx, h, request)
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return Refusal(err)
	}
	return answer
}

// giveSignsOfLife sends empty frames until ctx ends or the caller hangs up.
func giveSignsOfLife(ctx context.Context, conn net.Conn, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if _, err := conn.Write(frame(nil)); err != nil {
				return
			}
		}
	}
}
