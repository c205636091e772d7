//go:build cgo

package sql

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// State says whether a [Conn] is in a transaction.
type State uint8

// The states.
const (
	// Idle is outside any transaction. Each statement is then one of its own.
	Idle State = iota
	// InTransaction lasts from BEGIN until COMMIT, ROLLBACK or an error.
	InTransaction
	// Failed follows an error in a transaction, which has then let go of all that it read and wrote. Every statement is
	// refused until ROLLBACK or COMMIT, so that none that was meant for the transaction runs on its own.
	Failed
)

// Conn runs statements as a [DB] does, and holds a transaction from one call to the next. Statements run one at a time,
// but the rows of one may be read while others run.
type Conn struct {
	db      *DB
	reader  bool       // it changes nothing
	running sync.Mutex // held while a statement executes

	mu       sync.Mutex
	state    State
	tx       *table.Tx // while InTransaction
	joined   bool      // tx is the caller's to end
	readOnly bool
	closed   bool
}

// Conn returns a connection, which holds nothing until a transaction begins. The caller must close it.
func (db *DB) Conn() *Conn { return &Conn{db: db} }

// ReadOnlyConn is [DB.Conn] for a reader. A script that has a statement which changes the lake is [table.ErrDenied], and none
// of it is run.
func (db *DB) ReadOnlyConn() *Conn { return &Conn{db: db, reader: true} }

// State returns the state that the statements so far have left.
func (c *Conn) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Join makes all later statements part of a transaction of the same lake, which stays the caller's to commit and close. No
// error ends it, and BEGIN, COMMIT and ROLLBACK are refused. After a statement that writes has failed, the transaction may hold
// a part of it, and must not be committed.
func (c *Conn) Join(tx *table.Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave(InTransaction)
	c.tx, c.joined, c.readOnly = tx, true, false
}

// Close rolls back any transaction. Later statements give [table.ErrClosed]. It is safe to repeat.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.leave(Idle)
	return nil
}

// leave ends any transaction. The caller holds mu.
func (c *Conn) leave(next State) {
	if c.tx != nil && !c.joined {
		_ = c.tx.Close() // it cannot fail
	}
	c.tx, c.state = nil, next
}

// fail rolls back the transaction after an error, and reports whether there was one.
func (c *Conn) fail() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state != InTransaction || c.joined {
		return false
	}
	c.leave(Failed)
	return true
}

// Query is [DB.Query] within the connection's transaction, if it has one.
func (c *Conn) Query(ctx context.Context, query string, params ...any) iter.Seq2[arrow.RecordBatch, error] {
	return rowsOf(c.run(ctx, query, params, (*script).checkQuery))
}

// Exec is [DB.Exec] within the connection's transaction, if it has one. A commit that is only staged has no Number.
func (c *Conn) Exec(ctx context.Context, script string, params ...any) (table.Commit, error) {
	return lastCommit(c.Run(ctx, script, params...))
}

// Run is [DB.Run], but a script may begin within a transaction, and leave one open. ctx limits the script, and not the
// transaction.
func (c *Conn) Run(ctx context.Context, text string, params ...any) iter.Seq2[*Result, error] {
	return c.run(ctx, text, params, func(s *script) error { return s.checkTransactions(c.State() != Idle) })
}

// run runs a script, unless check refuses it.
func (c *Conn) run(ctx context.Context, text string, params []any, check func(*script) error) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		var s *script
		release, err := c.db.holdScript(text)
		defer release()
		if err == nil {
			s, err = parse(text, params) // each time, since running a script changes it
		}
		if err == nil {
			err = cmp.Or(c.checkAllowed(s), check(s))
		}
		if err != nil {
			yield(nil, withFate(err, "", c.fail(), false))
			return
		}
		s.pipes = &pipeCopies{db: c.db}
		defer s.pipes.remove()
		for i := range s.Statements {
			if !c.runOne(ctx, s, i, yield) {
				return
			}
		}
	}
}

func (c *Conn) runOne(ctx context.Context, s *script, i int, yield func(*Result, error) bool) (more bool) {
	result := &Result{Statement: s.Statements[i].Verb, fail: func(err error) error { return s.locate(i, err, c.fail()) }}
	r, err := c.db.newRun(ctx, s, i)
	if err != nil {
		yield(nil, result.fail(err))
		return false
	}
	defer r.close()
	defer result.close()
	result.run = r
	if err := c.execute(r, result); err != nil {
		yield(nil, err)
		return false
	}
	s.committed = s.committed || result.Table != "" && !result.Staged || result.Commits != nil
	return yield(result, nil) && !result.failed
}

func (c *Conn) execute(r *run, result *Result) (err error) {
	c.running.Lock()
	defer c.running.Unlock()
	c.mu.Lock()
	state, tx, joined, readOnly, closed := c.state, c.tx, c.joined, c.readOnly, c.closed
	c.mu.Unlock()
	_, commits := r.statement.Body.(*syntax.Commit)
	_, rollsBack := r.statement.Body.(*syntax.Rollback)
	switch begin, begins := r.statement.Body.(*syntax.Begin); {
	case closed:
		err = errConnClosed
	case joined && (commits || rollsBack):
		err = fault.Invalidf("the connection has joined a transaction, which only its owner ends")
	case commits || rollsBack:
		return c.end(r.ctx, commits, result)
	case state == Failed:
		err = errFailed
	case begins:
		err = c.begin(r.ctx, begin)
	case tx != nil && readOnly && writes(r.statement):
		err = fault.Invalidf("the transaction is READ ONLY, so it takes no %s", r.statement.Verb)
	default:
		r.tx, r.staged = tx, tx != nil
		err = r.execute(result)
		if result.Staged = tx != nil && result.Table != ""; result.Staged {
			result.Commit.Number = 0
		}
	}
	if err != nil {
		return result.fail(err)
	}
	return nil
}

// transaction returns the transaction that the next statement is part of, or nil, or why there can be no next statement.
func (c *Conn) transaction() (*table.Tx, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, errConnClosed
	case c.state == Failed:
		return nil, errFailed
	}
	return c.tx, nil
}

var errFailed = fault.Invalidf("an earlier error has rolled the transaction back; end it with ROLLBACK, and begin again")

var errConnClosed = fault.Errorf(fault.ErrClosed, "the connection is closed")

func (c *Conn) begin(ctx context.Context, s *syntax.Begin) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return errConnClosed
	case c.state != Idle:
		return errNested
	}
	if c.tx, err = c.db.lake.Begin(ctx, table.TxOptions{}); err == nil {
		c.state, c.readOnly = InTransaction, s.ReadOnly
	}
	return err
}

// end carries out COMMIT or ROLLBACK. Whatever comes of it, the connection is then idle.
func (c *Conn) end(ctx context.Context, commit bool, result *Result) (err error) {
	c.mu.Lock()
	state, tx := c.state, c.tx
	c.mu.Unlock()
	switch {
	case state == Idle:
		err = errNoTransaction(result.Statement)
	case commit && state == Failed:
		err = fault.Invalidf("an earlier error has rolled the transaction back, so nothing was committed")
	case commit:
		result.Commits, err = tx.Commit(ctx)
	}
	if err != nil && !errors.Is(err, table.ErrUncertain) {
		err = result.fail(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave(Idle)
	return err
}
