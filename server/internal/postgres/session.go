//go:build cgo

package postgres

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/core"
	"github.com/tarnlake/tarn/server/internal/postgres/catalog"
	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
	"github.com/tarnlake/tarn/table/sql"
)

// session is one client's, from when it has proved who it is. Other goroutines use only its key and running.
type session struct {
	catalog.Session
	*wire
	server  *server
	account *core.Account
	key     [4]byte
	running atomic.Pointer[context.CancelCauseFunc] // cancels the statement that is at work

	autocommit *sql.Conn
	tx         *transaction // or nil
	settings   settings
	statements map[string]*statement
	portals    map[string]*portal
	held       int  // the bytes that statements take
	skipping   bool // an error has come, so messages are dropped until Sync
}

func (s *server) newSession(w *wire, account *core.Account, parameters map[string]string) (*session, error) {
	session := &session{
		Session: catalog.Session{
			User: account.Name, Writes: s.CheckWrite(account) == nil,
			Database: strings.ToValidUTF8(cmp.Or(parameters["database"], account.Name), "\uFFFD"),
		},
		wire: w, server: s, account: account, statements: map[string]*statement{}, portals: map[string]*portal{},
	}
	if err := session.startSettings(parameters); err != nil {
		return nil, err
	}
	session.autocommit = s.SQL(account)
	s.register(session)
	return session, nil
}

func (s *session) close() {
	s.server.forget(s)
	s.rollBack()
	_ = s.autocommit.Close() // it cannot fail
}

// serve answers messages until the client leaves, or until an error that ends the session.
func (s *session) serve() error {
	s.reportSettings()
	s.send(&pgproto3.BackendKeyData{ProcessID: s.PID, SecretKey: s.key[:]})
	for s.ready(); ; {
		kind, body, err := s.receive(s.forIdleClient(), s.limits.Body)
		if err != nil || kind == 'X' {
			return err
		}
		if !s.server.Current(s.account) {
			return core.ErrRevoked
		}
		if s.skipping && kind != 'S' {
			continue
		}
		err = s.handle(kind, body)
		if err := cmp.Or(s.flushIfLarge(), context.Cause(s.ctx)); err != nil {
			return err
		}
		if err != nil {
			s.send(report("ERROR", err))
			s.failTransaction()
			s.skipping = true
			_ = s.flush() // the next read tells of a failure
		}
		if kind == 'Q' || kind == 'S' || kind == 'F' {
			s.ready()
		}
	}
}

func (s *session) handle(kind byte, body []byte) error {
	switch kind {
	case 'Q':
		var m pgproto3.Query
		if err := s.decode(&m, body); err != nil {
			return err
		}
		return s.query(m.String)
	case 'P', 'B', 'D', 'E', 'C':
		return s.handleExtended(kind, body)
	case 'S':
		return s.commitImplicit()
	case 'H':
		return s.flush()
	case 'F':
		return sqlstate.NotSupported.Errorf("the server has no functions to call by their OIDs")
	case 'd', 'c', 'f': // the rest of a COPY that has failed
	default:
		s.err = sqlstate.ProtocolViolation.Errorf("there is no message of the type %q", kind)
	}
	return s.err
}

// forIdleClient limits the wait for a message while the session keeps history from being cleaned.
func (s *session) forIdleClient() patience {
	if s.tx == nil && len(s.portals) == 0 {
		return patience{}
	}
	return s.forOpenTransaction()
}

func (s *session) forOpenTransaction() patience {
	limit := s.limits.IdleTransaction
	if own := s.settings.duration(idleTimeout); own > 0 {
		limit = min(limit, own)
	}
	return patience{limit, sqlstate.IdleTransaction, "the transaction was idle for %v (--idle-transaction-timeout), and is rolled back"}
}

// ready tells the client that all it has sent is done.
func (s *session) ready() {
	status := byte('I')
	switch {
	case s.tx == nil:
		s.closePortals()
	case s.tx.failed:
		status = 'E'
	default:
		status = 'T'
	}
	s.skipping = false
	s.reportSettings()
	s.send(&pgproto3.ReadyForQuery{TxStatus: status})
	_ = s.flush() // the next read tells of a failure
}

// query runs the statements of a simple query. Several are one transaction, unless they say otherwise.
func (s *session) query(text string) error {
	start := time.Now()
	statements, err := dialect.Split(text)
	if err != nil {
		s.server.statements.Observe(start, outcome(err))
		return err
	} else if len(statements) == 0 {
		s.send(emptyQuery)
	}
	for i, tokens := range statements {
		if err := s.queryOne(tokens, i == len(statements)-1); err != nil {
			return err
		}
	}
	return s.commitImplicit()
}

func (s *session) queryOne(tokens dialect.Tokens, last bool) error {
	start := time.Now()
	st, err := s.prepare(tokens, nil)
	if err == nil && len(st.params) > 0 {
		err = sqlstate.UnknownParameter.Errorf("there is no parameter $%d: a simple query has no values for them", len(st.params))
	}
	var p *portal
	if err == nil {
		p, err = s.bind(st, nil, nil)
	}
	if err != nil {
		s.server.statements.Observe(start, outcome(err))
		return err
	}
	defer p.close()
	p.started, p.last = start, last
	if c, ok := st.command.(dialect.Fetch); ok && s.portals[c.Cursor] != nil {
		p.formats = s.portals[c.Cursor].formats
	}
	if columns, err := s.open(p); err != nil {
		return err
	} else if columns != nil {
		s.sendColumns(columns, p.formats)
	}
	return s.execute(p, 0)
}
