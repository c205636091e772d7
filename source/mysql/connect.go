package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	protocol "github.com/go-mysql-org/go-mysql/mysql"
)

// sessionSettings make values the same whatever the server's defaults, and keep the server from ending a long copy or hiding rows
// from it.
const sessionSettings = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1, completion_type = 0,
	transaction_isolation = 'REPEATABLE-READ', max_execution_time = 0, sql_select_limit = 18446744073709551615, sql_big_selects = 1,
	net_write_timeout = 86400, wait_timeout = 86400, lock_wait_timeout = 30
	/*!80030 , show_gipk_in_create_table_and_information_schema = 1 */`

const (
	connectTimeout = 15 * time.Second
	// longestSilence is for how long a server that should be sending may say nothing.
	longestSilence = time.Minute
)

// The server's codes for errors that the library has no name for.
const (
	sessionWasKilled = 3169
	clientWasIdle    = 4031
)

var (
	errSilent        = errors.New("the server has gone silent")
	errAnotherServer = errors.New("another server has answered at the same address")
)

func hasCode(err error, codes ...uint16) bool {
	e, ok := errors.AsType[*protocol.MyError](err)
	return ok && slices.Contains(codes, e.Code)
}

func isDenied(err error) bool {
	return hasCode(err, protocol.ER_DBACCESS_DENIED_ERROR, protocol.ER_TABLEACCESS_DENIED_ERROR, protocol.ER_COLUMNACCESS_DENIED_ERROR,
		protocol.ER_SPECIFIC_ACCESS_DENIED_ERROR)
}

func (d *database) KeepsLog() bool { return false }

func (d *database) Passing(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || hasCode(err, protocol.ER_CON_COUNT_ERROR, protocol.ER_SERVER_SHUTDOWN, protocol.ER_QUERY_INTERRUPTED, protocol.ER_LOCK_WAIT_TIMEOUT,
		protocol.ER_LOCK_DEADLOCK, protocol.ER_TOO_MANY_USER_CONNECTIONS, protocol.ER_USER_LIMIT_REACHED, protocol.ER_NET_ERROR_ON_WRITE,
		protocol.ER_NET_WRITE_INTERRUPTED, protocol.ER_NET_READ_ERROR, sessionWasKilled, clientWasIdle) ||
		slices.ContainsFunc([]error{protocol.ErrBadConn, io.EOF, io.ErrUnexpectedEOF, errSilent, errAnotherServer}, func(e error) bool { return errors.Is(err, e) })
}

// conn is one connection, for one goroutine at a time. A context that ends while it is in use closes it.
type conn struct {
	client *client.Conn
	socket net.Conn
	server string // its server_uuid
}

func (d *database) dial(ctx context.Context) (*conn, error) {
	c, err := d.dialWith(ctx, d.tls)
	if err != nil && d.mayLackTLS && strings.Contains(err.Error(), "does not support TLS") {
		c, err = d.dialWith(ctx, nil)
	}
	if refusal, ok := errors.AsType[*protocol.MyError](err); ok {
		err = refusal // without the library's account of the handshake
	}
	if isDenied(err) {
		return nil, fmt.Errorf("cannot connect to %s: %w; if that database exists, it needs GRANT SELECT ON %s.*", d.Address(), err, quoteName(d.name))
	} else if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", d.Address(), err)
	}
	return c, nil
}

func (d *database) dialWith(ctx context.Context, config *tls.Config) (_ *conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	c := &conn{}
	if c.socket, err = new(net.Dialer).DialContext(ctx, "tcp", d.hostPort); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, c.close)()
	dialed := func(context.Context, string, string) (net.Conn, error) { return c.socket, nil }
	c.client, err = client.ConnectWithDialer(ctx, "tcp", d.hostPort, d.user, d.password, d.name, dialed, func(c *client.Conn) error {
		c.SetTLSConfig(config)
		c.SetAttributes(map[string]string{"program_name": "tarn mirror"})
		return nil
	})
	if err == nil {
		err = c.checkVersion()
	}
	if err == nil {
		err = c.exec(ctx, sessionSettings)
	}
	if err == nil {
		c.server, err = c.value(ctx, "SELECT @@server_uuid")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *conn) checkVersion() error {
	if version := c.client.GetServerVersion(); strings.HasPrefix(version, "5.") || strings.Contains(version, "MariaDB") {
		return fmt.Errorf("its version is %s, and a mirror needs MySQL 8 or later", version)
	}
	return nil
}

func (c *conn) close() { _ = c.socket.Close() } // the server ends the session either way

// query returns the text of each value, which for NULL is empty.
func (c *conn) query(ctx context.Context, statement string) (rows [][]string, _ error) {
	defer context.AfterFunc(ctx, c.close)()
	if err := c.socket.SetDeadline(time.Now().Add(longestSilence)); err != nil {
		return nil, err
	}
	result, err := c.client.Execute(statement)
	if errors.Is(err, protocol.ErrBadConn) {
		return nil, fmt.Errorf("the connection was lost: %w", protocol.ErrBadConn)
	} else if err != nil {
		return nil, err
	}
	defer result.Close()
	if !result.HasResultset() {
		return nil, nil
	}
	for _, data := range result.RowDatas {
		row, r := make([]string, len(result.Fields)), reader{rest: data}
		for i := range row {
			row[i] = string(r.counted())
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (c *conn) value(ctx context.Context, statement string) (string, error) {
	rows, err := c.query(ctx, statement)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

func (c *conn) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.query(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// quoteName quotes the parts of a name, and joins them with dots.
func quoteName(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = "`" + strings.ReplaceAll(part, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

func quoteText(text string) string { return "'" + protocol.Escape(text) + "'" }
