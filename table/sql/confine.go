//go:build cgo

package sql

import "github.com/tarnlake/tarn/internal/fault"

// checkAllowed refuses a script that has a statement which the connection may not run.
func (c *Conn) checkAllowed(s *script) error {
	for i, statement := range s.Statements {
		if c.reader && writes(statement) {
			return s.locate(i, fault.Deniedf("this connection may only read, so it takes no %s", statement.Verb), false)
		}
	}
	return nil
}
