package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnlake/tarn/source/internal/failure"
	"github.com/tarnlake/tarn/source/internal/mirror"
	"github.com/tarnlake/tarn/source/internal/secret"
)

// sessionSettings make every value's text the same in a copy and in the log, whatever the server's defaults, and keep the
// server from ending a long copy or hiding rows from it.
var sessionSettings = map[string]string{
	"client_encoding": "UTF8", "DateStyle": "ISO", "TimeZone": "UTC", "IntervalStyle": "postgres", "extra_float_digits": "3",
	"bytea_output": "hex", "search_path": "pg_catalog", "standard_conforming_strings": "on", "row_security": "off",
	"statement_timeout": "0", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0",
	"default_transaction_isolation": "read committed", "default_transaction_read_only": "off", "synchronous_commit": "local",
	"synchronize_seqscans": "off", "max_parallel_workers_per_gather": "0", "jit": "off", "wal_sender_timeout": "60s",
}

// database is a parsed URL.
type database struct{ config *pgconn.Config }

func parse(text string) (*database, error) {
	if _, ok := secret.ParseURL(text); !ok && strings.Contains(text, "://") {
		return nil, secret.BadURL("the URL", "postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	config, err := pgconn.ParseConfig(text)
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = "the URL"
	}
	if err != nil {
		return nil, failure.Invalidf("%w", err)
	}
	maps.Copy(config.RuntimeParams, sessionSettings)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "tarn mirror")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 15*time.Second)
	return &database{config}, nil
}

func (d *database) Address() string {
	c := d.config
	return "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + cmp.Or(c.Database, c.User)
}

// The server's codes for errors that are dealt with.
const (
	undefinedObject       = "42704"
	duplicateObject       = "42710"
	wrongObjectType       = "42809"
	notInEncoding         = "22021"
	untranslatable        = "22P05"
	undefinedTable        = "42P01"
	undefinedSchema       = "3F000"
	lockNotAvailable      = "55P03"
	objectInUse           = "55006"
	insufficientPrivilege = "42501"
	deadlock              = "40P01"
)

func hasCode(err error, codes ...string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, e.Code)
}

func (d *database) KeepsLog() bool { return true }

func (d *database) Passing(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes are a failed connection, a rollback, a lack of resources, and an operator's or a crash's doing.
		return slices.Contains([]string{"08", "40", "53", "57"}, e.Code[:min(2, len(e.Code))]) || e.Code == objectInUse
	}
	_, network := errors.AsType[*net.OpError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return network || connecting || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, errSilent)
}

// conn is one connection, for one goroutine at a time.
type conn struct {
	*pgconn.PgConn
	behind *atomic.Bool // see gathering
}

func (d *database) dial(ctx context.Context, replication bool) (conn, error) {
	config, behind := d.config.Copy(), new(atomic.Bool)
	config.DialFunc = gathering(config.DialFunc, behind)
	if replication {
		config.RuntimeParams["replication"] = "database"
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return conn{}, &connectError{d.Address(), err}
	}
	c := conn{pg, behind}
	if err := c.exec(ctx, "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout'"); err != nil {
		c.close()
		return conn{}, err
	}
	return c, nil
}

// connectError says in one line why a connection failed. The driver has one for each thing that it tried.
type connectError struct {
	address string
	cause   error
}

func (e *connectError) Unwrap() error { return e.cause }

func (e *connectError) Error() string {
	cause := e.cause.Error()
	if server, ok := errors.AsType[*pgconn.PgError](e.cause); ok {
		cause = server.Message
	}
	return fmt.Sprintf("cannot connect to %s: %s", e.address, strings.TrimSpace(cause[strings.LastIndexByte(cause, '\n')+1:]))
}

func (c conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // the server ends the session either way
}

func (c conn) exec(ctx context.Context, statements string) error {
	return c.Exec(ctx, statements).Close()
}

// query decodes the one value, of JSON, that the last of some statements gives. No row and NULL leave into as it is.
func query[T any](ctx context.Context, c conn, into *T, statements string) error {
	results, err := c.Exec(ctx, statements).ReadAll()
	if err != nil {
		return err
	}
	if rows := results[len(results)-1].Rows; len(rows) > 0 && rows[0][0] != nil {
		return json.Unmarshal(rows[0][0], into)
	}
	return nil
}

func quoteName(parts ...string) string {
	for i, part := range parts {
		parts[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(parts, ".")
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// server is a connected database.
type server struct {
	*database
	// slot also names the publication of tables with a key, and inserts names that of the others. The server refuses to update or
	// delete in a table that has no replica identity and publishes those.
	slot, inserts string
	identity      string
	version       int
	helpers       atomic.Int32 // the connections that help to read a large table

	mu      sync.Mutex
	control conn     // for queries that do not wait
	spare   []conn   // those that snapshots have finished with, until the next listing. A new one takes longer than a small table.
	omitted []string // why tables that matched the last listing are not in it
}

// ask is query on the control connection.
func ask[T any](ctx context.Context, s *server, into *T, statements string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return query(ctx, s.control, into, statements)
}

func (s *server) exec(ctx context.Context, statements string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.control.exec(ctx, statements)
}

const oldestVersion = 150000

func (d *database) Connect(ctx context.Context, id string) (mirror.Source, error) {
	control, err := d.dial(ctx, false)
	if err != nil {
		return nil, err
	}
	s := &server{database: d, slot: "tarn_" + id, inserts: "tarn_" + id + "_inserts", control: control}
	var facts struct {
		Version  int
		Identity string
	}
	// A WAL file's name begins with the timeline, which a restore or a promotion changes.
	err = ask(ctx, s, &facts, `SELECT json_build_object('version', current_setting('server_version_num')::int, 'identity',
		CASE WHEN NOT pg_is_in_recovery() THEN concat_ws('/', (pg_control_system()).system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), oid) END)
		FROM pg_database WHERE datname = current_database()`)
	switch {
	case err != nil:
	case facts.Version < oldestVersion:
		err = fmt.Errorf("%s is PostgreSQL %d, and a mirror needs 15 or later", d.Address(), facts.Version/10000)
	case facts.Identity == "":
		err = fmt.Errorf("%s is a standby, where no publication can be made; mirror its primary", d.Address())
	default:
		s.version, s.identity = facts.Version, facts.Identity
		return s, nil
	}
	s.Close()
	return nil, err
}

func (s *server) Server() string        { return s.identity }
func (s *server) DefaultSchema() string { return "public" }

func (s *server) Close() {
	s.closeSpare()
	s.control.close()
}

// borrow returns a connection to give back or close.
func (s *server) borrow(ctx context.Context) (conn, error) {
	s.mu.Lock()
	if last := len(s.spare) - 1; last >= 0 {
		defer s.mu.Unlock()
		c := s.spare[last]
		s.spare = s.spare[:last]
		return c, nil
	}
	s.mu.Unlock()
	return s.dial(ctx, false)
}

// giveBack keeps a connection that has no transaction open, and closes any other.
func (s *server) giveBack(c conn) {
	if c.IsClosed() || c.IsBusy() || c.TxStatus() != 'I' {
		c.close()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spare = append(s.spare, c)
}

func (s *server) closeSpare() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.spare {
		c.close()
	}
	s.spare = nil
}
