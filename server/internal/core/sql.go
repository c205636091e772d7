//go:build cgo

package core

import "github.com/tarnlake/tarn/table/sql"

type sqlEngine struct {
	// DB is confined, and gives exact types.
	DB *sql.DB
}

func (c *Core) openSQL() (err error) {
	c.DB, err = sql.Open(c.Lake, sql.Options{Memory: c.Memory, Confined: true, ExactTypes: true, CountDeleted: true})
	return err
}

func (c *Core) closeSQL() error { return c.DB.Close() }

// SQL returns a connection that can do what an account may. The caller must close it.
func (c *Core) SQL(a *Account) *sql.Conn {
	if c.CheckWrite(a) != nil {
		return c.DB.ReadOnlyConn()
	}
	return c.DB.Conn()
}
