package wire

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// Handler answers requests.
type Handler interface {
	// Serve returns the message that answers a request, or the error that refuses it.
	Serve(ctx context.Context, h Header, request []byte) ([]byte, error)
	// Slow reports whether an operation may take any time, so that its caller needs signs of life.
	Slow(op uint8) bool
	// Waits reports whether an operation may wait for another caller, and can be cancelled and asked again meanwhile.
	Waits(op uint8) bool
	// Status returns what goes with the refusal of a request.
	Status(h Header) Status
	// Share returns the memory that other processes may map. It stays open until the server is closed.
	Share() (*os.File, error)
}

const (
	// crowdedAfter is how long a new connection waits for room before the others are asked to leave.
	crowdedAfter = 20 * time.Millisecond
	// sendWithin is how long a caller that takes no answer, being stopped, keeps its connection.
	sendWithin = time.Minute
)

// ConnectionLimit returns how many connections a server can have, and leave its process descriptors for all else.
func ConnectionLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // a limit of 0 gives the least
	return int(min(max(limit.Cur/4, 8), 1024))
}

// Server is the owner's end of the socket.
//
// It has a limited number of connections. When there is no room for a new one, it hangs up on all that are idle or wait
// for another caller, and on the rest after their answers. Callers of every release then connect and ask again, as after a
// takeover, and queue behind those that had no room.
type Server struct {
	dir      string
	listener net.Listener
	handler  Handler
	room     chan struct{} // has an element for each connection
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Serve answers requests on the socket in dir, which only those who may write the lake's folder can reach.
func Serve(dir, lake string, connections int, handler Handler) (*Server, error) {
	listener, err := listen(dir, lake)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, listener: listener, handler: handler, room: make(chan struct{}, connections)}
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
	for conn := s.next(); conn != nil; {
		conn = s.admit(conn)
	}
}

// next returns a new connection, or nil once the server is closed.
func (s *Server) next() *net.UnixConn {
	for {
		conn, err := s.listener.Accept()
		if err == nil {
			return conn.(*net.UnixConn)
		} else if errors.Is(err, net.ErrClosed) {
			return nil
		}
		time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
	}
}

// admit serves a connection and those after it, until one finds no room. It then ends their welcome, and returns that one.
func (s *Server) admit(first *net.UnixConn) (waiting *net.UnixConn) {
	welcome, dismiss := context.WithCancel(s.ctx)
	defer dismiss()
	for waiting = first; waiting != nil && s.takeRoom(); waiting = s.next() {
		conn := waiting
		s.workers.Go(func() {
			s.converse(welcome, conn)
			<-s.room
		})
	}
	return waiting
}

func (s *Server) takeRoom() bool {
	select {
	case s.room <- struct{}{}:
		return true
	case <-time.After(crowdedAfter):
		return false
	}
}

// converse answers a connection's requests. Once welcome has ended, it takes only one that was sent before.
func (s *Server) converse(welcome context.Context, conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	defer context.AfterFunc(welcome, func() { _ = conn.CloseRead() })()
	for in := bufio.NewReader(conn); ; {
		request, err := receive(in)
		var h Header
		if err == nil {
			h, err = Decode[Header](request)
		}
		if err != nil {
			if errors.Is(err, ErrProtocol) {
				_ = send(conn, refusal(Status{}, err))
			}
			return
		}
		if h.Op == shareOp {
			_ = s.share(conn) // the caller does without
			return
		}
		answer := s.answer(welcome, conn, h, request)
		if answer == nil {
			return // the caller asks again
		}
		if err := send(conn, answer); err != nil {
			return
		}
	}
}

func send(conn net.Conn, payload []byte) error {
	err := conn.SetWriteDeadline(time.Now().Add(sendWithin))
	if err == nil {
		_, err = conn.Write(frame(payload))
	}
	return err
}

// answer returns nil if the server closes first, if the operation waits beyond its welcome, or if nobody takes the signs
// of life of a slow one.
func (s *Server) answer(welcome context.Context, conn net.Conn, h Header, request []byte) []byte {
	ctx := s.ctx
	if s.handler.Waits(h.Op) {
		ctx = welcome
	}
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

// Answer returns a handler's answer or refusal as a message, or nil if the end of ctx kept it from answering.
func Answer(ctx context.Context, handler Handler, h Header, request []byte) []byte {
	answer, err := handler.Serve(ctx, h, request)
	switch {
	case err == nil:
		return answer
	case ctx.Err() != nil:
		return nil
	}
	return refusal(handler.Status(h), err)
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
			if err := send(conn, nil); err != nil {
				return
			}
		}
	}
}
