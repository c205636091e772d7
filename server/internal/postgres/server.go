//go:build cgo

package postgres

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"math"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// server is the sessions of one listener.
type server struct {
	*core.Core
	logins, lookups, statements, copies *core.Meter

	spareCursors chan struct{} // has an element for each that is taken

	mu       sync.Mutex
	sessions map[uint32]*session // by the process id that each client is told
	lastPID  uint32
}

// Serve serves a listener until ctx ends, and returns once its sessions are gone.
func Serve(ctx context.Context, c *core.Core, l net.Listener) error {
	meter := func(request string) *core.Meter { return c.Meter("postgres", request) }
	s := &server{
		Core: c, sessions: map[uint32]*session{}, spareCursors: make(chan struct{}, spareCursors),
		logins: meter("login"), lookups: meter("lookup"), statements: meter("statement"), copies: meter("copy"),
	}
	var sessions sync.WaitGroup
	defer sessions.Wait()
	life, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(sqlstate.Shutdown.Errorf("the server is shutting down"))
	defer context.AfterFunc(ctx, func() { _ = l.Close() })() // Accept tells of it
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			sessions.Go(func() { s.serve(life, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as a lack of descriptors, which passes
			s.Logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (s *server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	w := newWire(ctx, s.Guard(conn), s.Limits)
	defer func() {
		if cause := recover(); cause != nil {
			s.Logger.Error("a session has panicked", "cause", cause, "stack", string(debug.Stack()))
			w.out = w.out[:0] // which may end within a message
			w.fatal(sqlstate.Internal.Errorf("the server has failed on this connection: %v", cause))
		}
	}()
	defer context.AfterFunc(ctx, func() {
		_ = conn.SetReadDeadline(time.Now())                     // the session then says why it ends
		time.AfterFunc(time.Second, func() { _ = conn.Close() }) // unless its client takes nothing
	})()
	if err := s.converse(w, end); err != nil {
		w.fatal(err)
	}
}

// converse takes a connection from its first byte to its last. The error is for the client.
func (s *server) converse(w *wire, end context.CancelCauseFunc) error {
	start := time.Now()
	startup, err := s.negotiate(w)
	if startup == nil {
		return err
	}
	release, err := s.Admit()
	if err != nil {
		return err
	}
	defer release()
	account, err := s.authenticate(w, startup.Parameters["user"])
	s.logins.Observe(start, outcome(err))
	if err != nil {
		return err
	}
	defer context.AfterFunc(account.Life, func() { end(context.Cause(account.Life)) })()
	session, err := s.newSession(w, account, startup.Parameters)
	if err != nil {
		return err
	}
	defer session.close()
	return session.serve()
}

func outcome(err error) string {
	if err == nil {
		return string(sqlstate.Success)
	}
	return string(sqlstate.Of(err))
}

// register gives a session the id and the key by which its statements can be cancelled.
func (s *server) register(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.lastPID = s.lastPID%math.MaxInt32 + 1; s.sessions[s.lastPID] != nil; {
		s.lastPID = s.lastPID%math.MaxInt32 + 1
	}
	session.PID, s.sessions[s.lastPID] = s.lastPID, session
	_, _ = rand.Read(session.key[:]) // it never fails
}

func (s *server) forget(session *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, session.PID)
}

func (s *server) cancel(request *pgproto3.CancelRequest) {
	s.mu.Lock()
	target := s.sessions[request.ProcessID]
	s.mu.Unlock()
	if target == nil || subtle.ConstantTimeCompare(target.key[:], request.SecretKey) == 0 {
		return
	}
	if running := target.running.Load(); running != nil {
		(*running)(sqlstate.Cancelled.Errorf("canceling statement due to user request"))
	}
}
