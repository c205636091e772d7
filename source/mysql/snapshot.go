package mysql

import (
	"context"
	"fmt"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

const (
	begin = "START TRANSACTION READ ONLY" // it has no moment until it reads a row
	// brieflyWait is for a second connection to one table. DDL that queues up between the two would wait for one and hold up the other,
	// which the server cannot see as a deadlock.
	brieflyWait = "SET lock_wait_timeout = 1"
)

// snapshot is a repeatable-read transaction. The server does not say which of the log's transactions one sees. An [overlappingSnapshot]
// does without knowing, and an [exactSnapshot] finds out with a lock.
type snapshot struct {
	server *server
	conn   *conn
	table  *catalog.Table
	rows   int64
	end    place // of the log, just after the snapshot began
}

func (s *server) Snapshot(ctx context.Context, t *catalog.Table, _ bool) (mirror.Snapshot, error) {
	if err := s.checkLogged(ctx, t); err != nil {
		return nil, err
	}
	c, err := s.another(ctx)
	if err != nil {
		return nil, err
	}
	var snap interface {
		mirror.Snapshot
		ready(context.Context) error
	}
	common := snapshot{server: s, conn: c, table: t}
	err = common.estimate(ctx)
	if _, busy := s.foundNoLull.LoadAndDelete(t.ID); busy || len(t.Key) == 0 {
		snap = &exactSnapshot{snapshot: common, resumeLog: func() {}}
	} else {
		snap = &overlappingSnapshot{snapshot: common}
	}
	if err == nil {
		err = snap.ready(ctx)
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

// estimate asks the planner, since the catalog's own count may be a day old.
func (s *snapshot) estimate(ctx context.Context) error {
	plan, err := s.conn.query(ctx, "EXPLAIN FORMAT=TRADITIONAL SELECT * FROM "+s.name())
	if len(plan) > 0 {
		const rowsColumn = 9
		s.rows = int64(number(plan[0][rowsColumn]))
	}
	return err
}

// fixMoment reads a row on each of some connections, which gives their transactions their moments.
func (s *snapshot) fixMoment(ctx context.Context, conns ...*conn) error {
	for _, c := range conns {
		if err := c.exec(ctx, "SELECT 1 FROM "+s.name()+" LIMIT 1"); err != nil {
			return err
		}
	}
	status, err := s.server.logStatus(ctx, s.conn)
	s.end = status.end
	return err
}

// describe sets the table to what it is in the snapshot.
func (s *snapshot) describe(ctx context.Context) error {
	only := fmt.Sprintf("table_schema = %s AND table_name = %s", quoteText(s.table.Schema), quoteText(s.table.Name))
	tables, err := describe(ctx, s.conn, only, func(_, _ string) bool { return true })
	if err != nil {
		return err
	} else if len(tables) != 1 {
		return mirror.ErrChanged
	}
	s.table = tables[0]
	if fixes := lackingEngine(s.table); fixes != nil {
		return s.server.cannotMirror(fixes)
	}
	return s.addNotes(ctx)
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

// startsBefore takes what [changeLog.Transaction] returns.
func startsBefore(transaction string, limit place) bool {
	_, start, _ := strings.Cut(transaction, " ")
	at, err := parsePlace(start)
	return err == nil && at.compare(limit) < 0
}

func (s *snapshot) Estimate() int64 { return s.rows }
