package testserver

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
)

// MySQL starts MySQL with GTIDs and full row metadata, and with options such as "--sync-binlog=0". Its root has no password.
func MySQL(options ...string) (*Server, error) {
	s, err := newServer(syscall.SIGTERM)
	if err != nil {
		return nil, err
	}
	s.start = slices.Concat([]string{
		"mysqld", "--no-defaults", "--datadir=" + filepath.Join(s.Dir, "data"), fmt.Sprint("--port=", s.Port), "--bind-address=127.0.0.1",
		"--socket=" + filepath.Join(s.Dir, "socket"), "--loose-mysqlx=0", "--gtid-mode=ON", "--enforce-gtid-consistency", "--binlog-row-metadata=FULL",
	}, options)
	s.ready = s.succeeds("mysql", s.MySQLArguments("-e", "SELECT 1")...)
	if _, err = s.Run(s.start[0], slices.Concat(s.start[1:], []string{"--initialize-insecure", "--innodb-flush-method=nosync", "--skip-innodb-doublewrite"})...); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// MySQLArguments returns those that connect one of MySQL's clients to the server, and then some more.
func (s *Server) MySQLArguments(more ...string) []string {
	return append([]string{"--no-defaults", "-uroot", "-h127.0.0.1", fmt.Sprint("-P", s.Port)}, more...)
}

// MySQLURL returns the URL of one of the server's databases.
func (s *Server) MySQLURL(database string) string {
	return fmt.Sprintf("mysql://root@127.0.0.1:%d/%s", s.Port, database)
}
