//go:build cgo

package postgres

import (
	"cmp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
)

// What one session may hold.
const (
	mostStatements     = 10_000
	mostStatementBytes = 64 << 20 // of memory, apart from the unnamed one's
)

// spareCursors is how many named portals there may be beyond each session's first. Each may hold a scan's batches.
const spareCursors = 32

// handleExtended takes a step of the extended protocol.
func (s *session) handleExtended(kind byte, body []byte) (err error) {
	start := time.Now()
	switch kind {
	case 'P':
		var m pgproto3.Parse
		if err = s.decode(&m, body); err == nil {
			err = s.onParse(&m)
		}
	case 'B':
		var m pgproto3.Bind
		if err = s.decode(&m, body); err == nil {
			err = s.onBind(&m)
		}
	case 'C':
		var m pgproto3.Close
		if err = s.decode(&m, body); err == nil {
			s.onClose(&m)
		}
	case 'D':
		var m pgproto3.Describe
		if err = s.decode(&m, body); err == nil && m.ObjectType == 'P' {
			return s.describePortal(m.Name)
		} else if err == nil {
			err = s.describeStatement(m.Name)
		}
	default:
		var m pgproto3.Execute
		if err = s.decode(&m, body); err == nil {
			return s.onExecute(&m)
		}
	}
	if err != nil { // a portal counts its own
		s.server.statements.Observe(start, outcome(err))
	}
	return err
}

func (s *session) onParse(m *pgproto3.Parse) error {
	if m.Name == "" {
		delete(s.statements, "")
	} else if s.statements[m.Name] != nil {
		return sqlstate.DuplicateStatement.Errorf("prepared statement %q already exists", m.Name)
	}
	all, err := dialect.Split(m.Query)
	if err != nil {
		return err
	} else if len(all) > 1 {
		return sqlstate.SyntaxError.Errorf("cannot insert multiple commands into a prepared statement")
	}
	st, err := s.prepare(append(all, nil)[0], m.ParameterOIDs)
	if err != nil {
		return err
	}
	if m.Name != "" {
		const partSize = 64 // about, of a token or a parameter
		st.size = len(m.Name) + 2*len(m.Query) + partSize*(len(st.tokens)+len(st.params))
		if len(s.statements) >= mostStatements || s.held+st.size > mostStatementBytes {
			return sqlstate.LimitExceeded.Errorf("a session holds %d prepared statements, or %d MiB of them; DEALLOCATE some", mostStatements, mostStatementBytes>>20)
		}
	}
	s.statements[m.Name], s.held = st, s.held+st.size
	s.send(&pgproto3.ParseComplete{})
	return nil
}

func (s *session) statement(name string) (*statement, error) {
	if st := s.statements[name]; st != nil {
		return st, nil
	}
	return nil, sqlstate.UnknownStatement.Errorf("prepared statement %q does not exist", name)
}

func (s *session) dropStatement(name string) {
	if st := s.statements[name]; st != nil {
		s.held -= st.size
		delete(s.statements, name)
	}
}

func (s *session) onBind(m *pgproto3.Bind) error {
	st, err := s.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	isUnknown := func(code int16) bool { return code != pgproto3.TextFormat && code != pgproto3.BinaryFormat }
	switch given := len(m.ParameterFormatCodes); {
	case len(m.Parameters) != len(st.params):
		return sqlstate.ProtocolViolation.Errorf("the statement takes %d parameters, and was given %d", len(st.params), len(m.Parameters))
	case given > 1 && given != len(m.Parameters), slices.ContainsFunc(m.ParameterFormatCodes, isUnknown), slices.ContainsFunc(m.ResultFormatCodes, isUnknown):
		return sqlstate.ProtocolViolation.Errorf("a format is 0 or 1, and there is one for all parameters or one for each")
	}
	size := len(m.DestinationPortal) + len(st.text)
	for _, param := range m.Parameters {
		size += len(param)
	}
	start := time.Now()
	p, err := s.bind(st, m.Parameters, m.ParameterFormatCodes)
	if err != nil {
		return err
	}
	p.formats, p.started, p.size = m.ResultFormatCodes, start, size
	if err := s.addPortal(m.DestinationPortal, p); err != nil {
		return err
	}
	s.send(&pgproto3.BindComplete{})
	return nil
}

// addPortal gives a portal a name. The unnamed one replaces the last.
func (s *session) addPortal(name string, p *portal) error {
	size, named := p.size, 0
	for other, held := range s.portals {
		if other != "" {
			size, named = size+held.size, named+1
		}
	}
	switch {
	case name == "":
		s.dropPortal("")
	case s.portals[name] != nil:
		return sqlstate.DuplicateCursor.Errorf("cursor %q already exists", name)
	case named > 0 && int64(size) > s.limits.Body:
		return sqlstate.LimitExceeded.Errorf("the session's cursors hold more than %d bytes of SQL and values; CLOSE some", s.limits.Body)
	case named > 0:
		select {
		case s.server.spareCursors <- struct{}{}:
		default:
			return sqlstate.LimitExceeded.Errorf("a session may have one cursor, and all sessions together %d more; CLOSE some", spareCursors)
		}
	}
	s.portals[name] = p
	return nil
}

func (s *session) portal(name string) (*portal, error) {
	p := s.portals[name]
	if p == nil {
		return nil, cmp.Or(s.checkNotFailed(nil), sqlstate.UnknownCursor.Errorf("cursor %q does not exist", name))
	}
	return p, s.checkNotFailed(p.command)
}

func (s *session) dropPortal(name string) {
	p := s.portals[name]
	if p == nil {
		return
	}
	p.close()
	delete(s.portals, name)
	if _, hasUnnamed := s.portals[""]; name != "" && (len(s.portals) > 1 || len(s.portals) == 1 && !hasUnnamed) {
		<-s.server.spareCursors
	}
}

func (s *session) closePortals() {
	for name := range s.portals {
		s.dropPortal(name)
	}
}

func (s *session) onClose(m *pgproto3.Close) {
	if m.ObjectType == 'P' {
		s.dropPortal(m.Name)
	} else {
		s.dropStatement(m.Name)
	}
	s.send(&pgproto3.CloseComplete{})
}

func (s *session) describeStatement(name string) error {
	st, err := s.statement(name)
	if err != nil {
		return err
	}
	if err := s.describe(st); err != nil {
		return err
	}
	oids := make([]uint32, len(st.params))
	for i, t := range st.params {
		oids[i] = t.OID
	}
	s.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	s.sendColumns(st.columns, nil)
	st.told = st.columns
	return nil
}

func (s *session) describePortal(name string) error {
	p, err := s.portal(name)
	if err != nil {
		return err
	}
	columns, err := s.open(p)
	if err == nil {
		s.sendColumns(columns, p.formats)
		p.told, p.statement.told = columns, columns
	}
	return err
}

func (s *session) onExecute(m *pgproto3.Execute) error {
	p, err := s.portal(m.Portal)
	if err != nil {
		return err
	}
	if s.tx == nil && (p.writes || p.isSetting()) {
		// All up to the next Sync is one transaction. A client sends more before it may expect an answer, so this does not hang.
		next, err := s.nextType(s.forIdleClient())
		if p.last = next == 'S'; err != nil {
			return err
		}
	}
	return s.execute(p, int64(max(int32(m.MaxRows), 0)))
}
