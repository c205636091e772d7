//go:build cgo

package postgres

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql"
)

const mostSavepoints = 1000

// transaction is a session's, from BEGIN or from the first change of several statements that were sent together.
type transaction struct {
	*table.Tx
	conn     *sql.Conn // has joined it
	implicit bool      // it has no BEGIN, and ends with the statements that were sent together
	readOnly bool
	failed   bool

	writes     int // counts the statements that have tried to
	savepoints []savepoint
	before     map[string]string // the settings, as a rollback leaves them
	after      map[string]string // and as a commit does, without those of SET LOCAL
}

// savepoint can be rolled back to only while nothing has been written since, as the lake undoes no part of a transaction.
type savepoint struct {
	name            string
	writes          int
	settings, after map[string]string
}

func (t *transaction) lakeTx() *table.Tx {
	if t == nil {
		return nil
	}
	return t.Tx
}

// conn returns the connection for the next statement.
func (s *session) conn() *sql.Conn {
	if s.tx != nil {
		return s.tx.conn
	}
	return s.autocommit
}

func (s *session) beginImplicit() error {
	if s.tx != nil {
		return nil
	}
	tx, err := s.server.Lake.Begin(s.ctx, table.TxOptions{})
	if err != nil {
		return err
	}
	s.tx = &transaction{
		Tx: tx, conn: s.server.SQL(s.account), implicit: true, readOnly: s.isReadOnly(),
		before: maps.Clone(s.settings.values), after: maps.Clone(s.settings.values),
	}
	s.tx.conn.Join(tx)
	return nil
}

func (s *session) isReadOnly() bool {
	if s.tx != nil {
		return s.tx.readOnly
	}
	return s.server.Lake.ReadOnly() || s.settings.values[defaultReadOnly] == "on"
}

func (s *session) beginExplicit(readOnly *bool) error {
	if s.tx != nil && !s.tx.implicit {
		s.warn(sqlstate.ActiveTransaction.Errorf("there is already a transaction in progress"))
		return nil
	}
	if err := s.beginImplicit(); err != nil {
		return err
	}
	if s.tx.implicit = false; readOnly != nil {
		s.tx.readOnly = *readOnly
	}
	return nil
}

// write calls change, which is a portal's, within the transaction that it belongs to. Alone, it commits itself, and runs
// again after a conflict.
func (s *session) write(p *portal, change func() error) error {
	if s.isReadOnly() || s.server.Lake.ReadOnly() {
		return sqlstate.ReadOnlyTransaction.Errorf("%w", cmp.Or(s.server.CheckWrite(s.account), errReadOnly))
	}
	if err := s.server.CheckWrite(s.account); err != nil {
		return err
	}
	if !p.last {
		if err := s.beginImplicit(); err != nil {
			return err
		}
	}
	if s.tx != nil {
		s.tx.writes++
	}
	return change()
}

var errReadOnly = errors.New("the transaction is read-only, so it changes nothing")

func (s *session) commitImplicit() error {
	if s.tx == nil || !s.tx.implicit {
		return nil
	}
	return s.commit()
}

func (s *session) commit() (err error) {
	if s.closePortals(); s.tx.writes > 0 {
		ctx, cancel := s.statementContext()
		defer cancel(nil)
		err = s.work(ctx, cancel, func() error {
			_, err := s.tx.Commit(ctx)
			return err
		})
	}
	if err == nil {
		s.tx.before = s.tx.after
	}
	s.rollBack()
	return err
}

// rollBack ends the transaction, if there is one, and drops what it has not committed.
func (s *session) rollBack() {
	if s.closePortals(); s.tx != nil {
		s.settings.replace(s.tx.before)
		_, _ = s.tx.conn.Close(), s.tx.Close() // neither can fail
		s.tx = nil
	}
}

// failTransaction follows an error. A transaction that no savepoint can bring back lets go of the lake at once.
func (s *session) failTransaction() {
	if s.tx == nil || s.tx.implicit {
		s.rollBack()
		return
	}
	s.closePortals()
	if s.tx.failed = true; !slices.ContainsFunc(s.tx.savepoints, func(p savepoint) bool { return p.writes == s.tx.writes }) {
		_ = s.tx.Close() // it cannot fail
	}
}

// checkNotFailed refuses all but the end of a transaction that has failed.
func (s *session) checkNotFailed(command dialect.Command) error {
	release, _ := command.(dialect.Release)
	if _, ends := command.(dialect.Finish); s.tx == nil || !s.tx.failed || ends || release.Rollback {
		return nil
	}
	return sqlstate.FailedTransaction.Errorf("current transaction is aborted, commands ignored until end of transaction block")
}

// finish carries out COMMIT or ROLLBACK.
func (s *session) finish(c dialect.Finish) (tag string, err error) {
	tag, readOnly := "ROLLBACK", s.isReadOnly()
	if c.Commit && (s.tx == nil || !s.tx.failed) {
		tag = "COMMIT"
	}
	if s.tx == nil || s.tx.implicit {
		if c.Chain {
			return "", errNoBlock("AND CHAIN")
		}
		s.warn(sqlstate.NoTransaction.Errorf("there is no transaction in progress"))
	}
	if s.tx != nil && tag == "COMMIT" {
		err = s.commit()
	}
	if s.rollBack(); err == nil && c.Chain {
		err = s.beginExplicit(&readOnly)
	}
	return tag, err
}

func errNoBlock(what string) error {
	return sqlstate.NoTransaction.Errorf("%s can only be used in transaction blocks", what)
}

func (s *session) save(name string) error {
	if s.tx == nil || s.tx.implicit {
		return errNoBlock("SAVEPOINT")
	} else if len(s.tx.savepoints) == mostSavepoints {
		return sqlstate.LimitExceeded.Errorf("a transaction holds %d savepoints; RELEASE some", mostSavepoints)
	}
	s.tx.savepoints = append(s.tx.savepoints, savepoint{name, s.tx.writes, maps.Clone(s.settings.values), maps.Clone(s.tx.after)})
	return nil
}

// release carries out RELEASE or ROLLBACK TO.
func (s *session) release(c dialect.Release) (tag string, _ error) {
	if s.tx == nil || s.tx.implicit {
		return "", errNoBlock("a savepoint")
	}
	for i, p := range slices.Backward(s.tx.savepoints) {
		switch {
		case p.name != c.Name:
			continue
		case !c.Rollback:
			s.tx.savepoints = s.tx.savepoints[:i]
			return "RELEASE", nil
		case p.writes != s.tx.writes:
			return "", sqlstate.NotSupported.Errorf("the transaction has written since the savepoint %q, and can only be rolled back whole", c.Name)
		}
		s.settings.replace(maps.Clone(p.settings))
		s.tx.savepoints, s.tx.after, s.tx.failed = s.tx.savepoints[:i+1], maps.Clone(p.after), false
		return "ROLLBACK", nil
	}
	return "", sqlstate.UnknownSavepoint.Errorf("savepoint %q does not exist", c.Name)
}
