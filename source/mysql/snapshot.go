package mysql

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// snapshot is a repeatable-read transaction. The server does not say which of the log's transactions one sees, and there are two
// ways around that.
//
// An overlapping snapshot takes no lock. It counts as containing the GTIDs that had committed before it began, and may have a few
// more. The log applies those again, and since its changes replace whole rows by their key, the table is right by the time that
// the log has passed the snapshot. The table does not show before then.
//
// An exact snapshot is for a table with no key, a server with no GTIDs, and a check. It begins under LOCK TABLES READ, when no
// transaction that has written to the table is open. Writers go ahead of that lock while it waits, and it is held for three round trips.
type snapshot struct {
	server *server
	conn   *conn
	table  *catalog.Table
	rows   int64

	exact     bool
	end       place                  // of the log, just after the snapshot began
	committed *protocol.MysqlGTIDSet // before an overlapping snapshot began
	resumeLog func()
}

func (s *server) Snapshot(ctx context.Context, t *catalog.Table, aside bool) (mirror.Snapshot, error) {
	c, err := s.another(ctx)
	if err != nil {
		return nil, err
	}
	snap := &snapshot{server: s, conn: c, table: t, exact: aside || len(t.Key) == 0 || s.log.gtids == nil, resumeLog: func() {}}
	if err = s.checkLogged(ctx, t); err == nil && snap.exact {
		err = snap.beginExact(ctx)
	} else if err == nil {
		err = snap.holdDefinition(ctx)
	}
	if err != nil {
		snap.Close()
		return nil, changedOr(err)
	}
	return snap, nil
}

// changedOr returns ErrChanged in place of an error that comes of DDL, or of a wait for a lock.
func changedOr(err error) error {
	if hasCode(err, protocol.ER_NO_SUCH_TABLE, protocol.ER_BAD_DB_ERROR, protocol.ER_TABLE_DEF_CHANGED, protocol.ER_LOCK_WAIT_TIMEOUT, protocol.ER_LOCK_DEADLOCK) {
		return mirror.ErrChanged
	}
	return err
}

func (s *snapshot) name() string { return quoteName(s.table.Schema, s.table.Name) }

// holdDefinition keeps DDL off the table. It reads no row, so the transaction has no moment yet.
func (s *snapshot) holdDefinition(ctx context.Context) error {
	return s.conn.exec(ctx, "START TRANSACTION READ ONLY", "SELECT 1 FROM "+s.name()+" LIMIT 0")
}

// fixMoment reads a row, which gives the transaction its moment.
func (s *snapshot) fixMoment(ctx context.Context) error {
	if err := s.conn.exec(ctx, "SELECT 1 FROM "+s.name()+" LIMIT 1"); err != nil {
		return err
	}
	status, err := s.server.logStatus(ctx, s.conn)
	s.end = status.end
	return err
}

func (s *snapshot) beginExact(ctx context.Context) error {
	locker, err := s.server.another(ctx)
	if err != nil {
		return err
	}
	defer locker.close()
	// DDL that queues up between the two connections would wait for one and hold up the other, which the server cannot see.
	if err := s.conn.exec(ctx, "SET lock_wait_timeout = 1", "START TRANSACTION READ ONLY"); err != nil {
		return err
	}
	if err := locker.exec(ctx, "LOCK TABLES "+s.name()+" READ"); isDenied(err) {
		fix, err := grant(ctx, locker, "SELECT, LOCK TABLES ON "+quoteName(s.table.Schema)+".*")
		if err != nil {
			return err
		}
		return s.server.cannotMirror([]string{fix})
	} else if err != nil {
		return err
	}
	s.server.fixed.Add(1)
	s.resumeLog = sync.OnceFunc(func() { s.server.fixed.Add(-1) })
	return s.fixMoment(ctx)
}

// beginOverlapping first waits for the transactions that the log has given, since the server logs one before it commits it.
func (s *snapshot) beginOverlapping(ctx context.Context) error {
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		executed, err := s.conn.value(ctx, "SELECT @@global.gtid_executed")
		if err != nil {
			return err
		}
		if s.committed, err = parseGTIDs(executed); err != nil {
			return err
		} else if s.committed.Contain(s.server.log.gtids) {
			return s.fixMoment(ctx)
		} else if time.Since(began) > 200*time.Millisecond {
			return mirror.ErrChanged
		}
	}
}

func (s *snapshot) Take(ctx context.Context) (*catalog.Table, mirror.Position, error) {
	s.resumeLog()
	if !s.exact {
		if err := s.beginOverlapping(ctx); err != nil {
			return nil, "", changedOr(err)
		}
	}
	only := fmt.Sprintf("table_schema = %s AND table_name = %s", quoteText(s.table.Schema), quoteText(s.table.Name))
	tables, err := describe(ctx, s.conn, only, func(_, _ string) bool { return true })
	if err != nil {
		return nil, "", changedOr(err)
	}
	if len(tables) != 1 || !s.exact && len(tables[0].Key) == 0 {
		return nil, "", mirror.ErrChanged
	}
	s.table = tables[0]
	if fixes := lackingEngine(s.table); fixes != nil {
		return nil, "", s.server.cannotMirror(fixes)
	}
	if err := s.addNotes(ctx); err != nil {
		return nil, "", changedOr(err)
	}
	// The catalog's own count may be a day old.
	plan, err := s.conn.query(ctx, "EXPLAIN FORMAT=TRADITIONAL SELECT * FROM "+s.name())
	if err != nil {
		return nil, "", changedOr(err)
	}
	const rowsColumn = 9
	s.rows = int64(number(plan[0][rowsColumn]))
	return s.table, s.end.String(), nil
}

func (s *snapshot) addNotes(ctx context.Context) error {
	if len(s.table.Key) == 0 {
		s.table.Notes = []string{"has no primary key, so it is copied anew after each UPDATE or DELETE"}
	}
	if s.server.verified[s.table.ID] {
		return nil
	}
	settings, err := s.server.settings(ctx)
	if err != nil {
		return err
	}
	notes, err := cascades(ctx, s.conn, settings, s.table)
	s.table.Notes = append(s.table.Notes, notes...)
	return err
}

// Contains takes what [changeLog.Transaction] returns.
func (s *snapshot) Contains(transaction string) bool {
	id, start, _ := strings.Cut(transaction, " ")
	if s.exact {
		at, err := parsePlace(start)
		return err == nil && at.compare(s.end) < 0
	}
	set, err := parseGTIDs(id)
	return err == nil && s.committed.Contain(set)
}

func (s *snapshot) Estimate() int64 { return s.rows }

func (s *snapshot) Close() {
	s.resumeLog()
	s.conn.close()
}
