package testserver

import (
	"errors"
	"fmt"
	"os"
	"strconv"
)

// Postgres starts PostgreSQL with logical decoding on, and with settings such as "fsync=off". It trusts every user.
func Postgres(settings ...string) (*Server, error) {
	s, err := newServer(os.Interrupt)
	if err != nil {
		return nil, err
	}
	port := strconv.Itoa(s.Port)
	s.start = []string{"postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "wal_level=logical"}
	for _, setting := range settings {
		s.start = append(s.start, "-c", setting)
	}
	s.ready = s.succeeds("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "postgres")
	if _, err = s.Run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync", "data"); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// PostgresURL returns the URL of one of the server's databases.
func (s *Server) PostgresURL(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s", s.Port, database)
}
