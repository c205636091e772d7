package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/source/internal/catalog"
	"github.com/tarnlake/tarn/source/internal/mirror"
)

// server is a connected database.
type server struct {
	*database
	mu      sync.Mutex
	control *conn

	foldsNames bool           // the names of tables are stored in lower case, and statements may have them in any
	charsets   map[int]string // by the id of a collation
	log        *changeLog
	// fixed counts the snapshots whose moment is fixed before the mirror has taken them. The log waits for that.
	fixed atomic.Int32
	// foundNoLull has the ids of the tables whose next snapshot is to be an exact one.
	foundNoLull sync.Map
	zeroDates   zeroDates
	// acknowledged is where the log was at the mirror's last commit.
	acknowledged atomic.Pointer[place]
	// verified has the ids of the tables that Verify has warned of, if need be.
	verified map[string]bool
}

func (d *database) Connect(ctx context.Context, _ string) (mirror.Source, error) {
	c, err := d.dial(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := c.query(ctx, "SELECT id, character_set_name, @@lower_case_table_names FROM information_schema.collations")
	if err != nil {
		c.close()
		return nil, err
	}
	s := &server{database: d, control: c, charsets: map[int]string{}, verified: map[string]bool{}}
	s.zeroDates.met = map[[3]string]bool{}
	for _, row := range rows {
		s.charsets[number(row[0])], s.foldsNames = row[1], row[2] != "0"
	}
	return s, nil
}

// number reads an integer that the server wrote. NULL is 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// another makes one more connection.
func (s *server) another(ctx context.Context) (*conn, error) {
	c, err := s.dial(ctx)
	if err == nil && c.server != s.Server() {
		c.close()
		return nil, errAnotherServer
	}
	return c, err
}

// querier is the server, or one connection to it.
type querier interface {
	query(ctx context.Context, statement string) ([][]string, error)
}

func (s *server) query(ctx context.Context, statement string) ([][]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.control.query(ctx, statement)
}

func (s *server) Server() string             { return s.control.server }
func (s *server) DefaultSchema() string      { return s.Fold(s.name) }
func (s *server) Drop(context.Context) error { return nil }
func (s *server) Close()                     { s.control.close() }

// logStatus is what the server says of its log.
type logStatus struct {
	end place
	// only and ignored list the databases by which the log is filtered.
	only, ignored string
}

func (s *server) logStatus(ctx context.Context, q querier) (logStatus, error) {
	statement := "SHOW BINARY LOG STATUS"
	if version := s.control.client.GetServerVersion(); strings.HasPrefix(version, "8.0.") || strings.HasPrefix(version, "8.1.") {
		statement = "SHOW MASTER STATUS"
	}
	rows, err := q.query(ctx, statement)
	if err != nil {
		return logStatus{}, err
	} else if len(rows) == 0 {
		return logStatus{}, errors.New("the server's binary log is off")
	}
	row := rows[0]
	return logStatus{place{row[0], uint64(number(row[1]))}, row[2], row[3]}, nil
}

func (s *server) Now(ctx context.Context) (mirror.Position, error) {
	status, err := s.logStatus(ctx, s)
	return status.end.String(), err
}

func (s *server) Begin(ctx context.Context) (mirror.Position, error) {
	rows, err := s.query(ctx, "SELECT @@gtid_mode, @@global.gtid_executed")
	if err != nil {
		return "", err
	} else if rows[0][0] != "ON" {
		return s.Now(ctx)
	}
	executed, err := parseGTIDs(rows[0][1])
	if err != nil {
		return "", err
	}
	return formatGTIDs(executed), nil
}

// Tend stops a mirror whose server no longer logs enough. The server keeps nothing for a mirror, so it returns how much of the
// log the mirror still needs.
func (s *server) Tend(ctx context.Context, _ []*catalog.Table) (needed int64, _ error) {
	settings, err := s.settings(ctx)
	if err != nil {
		return 0, err
	}
	if fixes := settings.lacking(); len(fixes) > 0 {
		return 0, s.cannotMirror(fixes)
	}
	from := s.acknowledged.Load()
	files, err := s.query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return 0, fmt.Errorf("listing the binary logs: %w", err)
	}
	for _, file := range files {
		switch end := (place{file[0], uint64(number(file[1]))}); {
		case from == nil || end.compare(*from) < 0:
		case end.file == from.file:
			needed += int64(end.offset - from.offset)
		default:
			needed += int64(end.offset)
		}
	}
	return needed, nil
}
