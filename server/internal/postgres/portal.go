//go:build cgo

package postgres

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/server/internal/postgres/dialect"
	"github.com/tarnlake/tarn/server/internal/postgres/sqlstate"
	"github.com/tarnlake/tarn/server/internal/postgres/value"
	"github.com/tarnlake/tarn/table/sql"
)

// portal is a statement with the values of its parameters, and then its rows as they are read. Its time, from its first work
// to its last row, is limited as a whole, so a client that fetches slowly does not hold a snapshot for ever.
type portal struct {
	*statement
	sql     string
	values  []any
	formats formats        // of its columns
	told    []value.Column // what its client takes them to be
	started time.Time
	size    int  // of its SQL and values
	last    bool // nothing else is to share its transaction, unless one is open

	ctx      context.Context // nil until it works
	cancel   context.CancelCauseFunc
	lookedUp bool
	done     bool   // it is a command or a change, and has been carried out
	verb     string // of its tag

	columns []value.Column                          // nil until it is open, or if it gives no rows
	next    func() (arrow.RecordBatch, error, bool) // nil once no batch is to come
	stops   []func()                                // end the loops that next pulls from, the inner one last
	vectors []value.Vector                          // the batch in hand
	at, end int                                     // its rows that are yet to be sent
}

func (p *portal) close() {
	if p.cancel != nil {
		p.cancel(nil)
	}
	for _, stop := range slices.Backward(p.stops) {
		stop()
	}
	p.next, p.stops, p.vectors, p.at, p.end = nil, nil, nil, 0, 0
}

func (p *portal) isSetting() bool {
	_, sets := p.command.(dialect.Set)
	return sets
}

// hold makes a batch the one in hand.
func (p *portal) hold(batch arrow.RecordBatch) (err error) {
	if p.columns == nil {
		p.columns = columnsOf(batch.Schema())
	}
	p.vectors, p.at, p.end = slices.Grow(p.vectors[:0], len(p.columns))[:len(p.columns)], 0, int(batch.NumRows())
	for i := 0; err == nil && i < len(p.columns); i++ {
		p.vectors[i], err = value.VectorOf(batch, i, p.columns[i].Type)
	}
	return err
}

func (s *session) statementContext() (context.Context, context.CancelCauseFunc) {
	limited, stop := s.server.Statement(s.ctx)
	ctx, cancel := context.WithCancelCause(limited)
	return ctx, func(cause error) {
		cancel(cause)
		stop()
	}
}

// work calls do, which heeds ctx, while the client can cancel that and its statement_timeout runs.
func (s *session) work(ctx context.Context, cancel context.CancelCauseFunc, do func() error) error {
	defer s.running.Store(s.running.Swap(&cancel))
	if limit := s.settings.duration(statementTimeout); limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(sqlstate.Cancelled.Errorf("canceling statement due to statement timeout")) }).Stop()
	}
	err := do()
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return cmp.Or(context.Cause(ctx), err)
	}
	return err
}

// workOn is work for a portal. One that only reads also ends when its client is gone.
func (s *session) workOn(p *portal, do func() error) error {
	if p.ctx == nil {
		p.ctx, p.cancel = s.statementContext()
	}
	if !p.writes {
		defer s.watchForClose(p.cancel)()
	}
	return s.work(p.ctx, p.cancel, do)
}

// open returns the columns of a portal's rows, or nil if it gives none. It starts a query, and changes nothing.
func (s *session) open(p *portal) (columns []value.Column, err error) {
	switch {
	case p.command != nil:
		columns, err = s.columnsOfCommand(p.command)
	case p.columns == nil && p.tokens != nil && !p.writes && !p.done:
		err = s.start(p)
		fallthrough
	default:
		columns = p.columns
	}
	if err == nil && columns != nil && len(p.formats) > 1 && len(p.formats) != len(columns) {
		if err = errColumnsChanged; p.told == nil {
			err = sqlstate.ProtocolViolation.Errorf("there are %d formats for %d columns", len(p.formats), len(columns))
		}
	}
	if err != nil {
		s.observe(p, err)
	}
	return columns, err
}

// start has table/sql run a portal's SQL, up to its first row.
func (s *session) start(p *portal) error {
	return s.workOn(p, func() error {
		values, err := s.withSources(p.ctx, p)
		if err != nil {
			return err
		}
		results, stop := iter.Pull2(s.conn().Run(p.ctx, p.sql, values...))
		p.stops = append(p.stops, stop)
		result, err, ok := results()
		if err != nil || !ok {
			return err
		}
		if result.Expired != nil && *result.Expired > 0 {
			s.warn(sqlstate.Warning.Errorf("%d rows of %q have expired, and maintenance will delete them", *result.Expired, result.Table))
		}
		if p.verb = result.Statement; result.Schema == nil {
			p.verb, p.done = p.tagOf(result), true
			p.close()
			return nil
		}
		p.columns = p.columnsOf(result.Schema)
		p.next, stop = iter.Pull2(result.Rows())
		p.stops = append(p.stops, stop)
		return nil
	})
}

// tagOf returns the tag of a statement that gives no rows.
func (p *portal) tagOf(r *sql.Result) string {
	rows := strconv.FormatInt(r.Commit.Rows, 10)
	switch r.Statement {
	case "INSERT":
		return "INSERT 0 " + rows
	case "UPDATE", "DELETE", "MERGE":
		return r.Statement + " " + rows
	case "TRUNCATE":
		return "TRUNCATE TABLE"
	case "CREATE TABLE":
		if p.tokens.Find("as") < len(p.tokens) && !r.Commit.Skipped {
			return "SELECT " + rows
		}
	}
	return r.Statement
}

// execute carries out a portal, or sends so many more of its rows, or with 0 all of them.
func (s *session) execute(p *portal, limit int64) error {
	columns, err := s.open(p)
	if err != nil {
		return err
	}
	var tag string
	switch {
	case p.done && (p.writes || p.command != nil):
		err = sqlstate.WrongState.Errorf("the portal has been run already")
	case p.command != nil:
		p.done = true
		tag, err = s.carryOut(p)
	case p.tokens == nil:
		s.send(emptyQuery)
		return nil
	case p.writes:
		err = s.write(p, func() error { return s.start(p) })
		tag = p.verb
	default:
		var sent int64
		if sent, err = s.sendRows(p, p, columns, cmp.Or(limit, math.MaxInt64)); err == nil && limit > 0 && sent == limit {
			s.send(suspended)
			return nil
		}
		if tag = "SELECT " + strconv.FormatInt(sent, 10); p.verb == "EXPLAIN" {
			tag = p.verb
		}
	}
	if err == nil && p.last { // the last statement is not complete until it is committed
		err = s.commitImplicit()
	}
	if s.observe(p, err); err == nil {
		s.sendTag(tag)
	}
	return err
}

func (s *session) observe(p *portal, err error) {
	meter := s.server.statements
	if _, copies := p.command.(dialect.Copy); copies {
		meter = s.server.copies
	} else if p.lookedUp {
		meter = s.server.lookups
	}
	meter.Observe(p.started, outcome(err))
}

// eachRow calls use with up to so many of a portal's next rows, and returns how many there were.
func (s *session) eachRow(p *portal, limit int64, use func(vectors []value.Vector, row int) error) (count int64, err error) {
	drain := func() error {
		for ; p.at < p.end && count < limit; p.at++ {
			if err := use(p.vectors, p.at); err != nil {
				return err
			}
			count++
		}
		return nil
	}
	if p.next == nil {
		err = drain()
		return count, err
	}
	err = s.workOn(p, func() error {
		for {
			if err := cmp.Or(p.ctx.Err(), drain()); err != nil || count == limit {
				return err
			}
			batch, err, more := p.next()
			if err != nil {
				return err
			} else if !more {
				p.close()
				return nil
			}
			if err := p.hold(batch); err != nil {
				return err
			}
		}
	})
	return count, err
}
