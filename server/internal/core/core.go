// Package core holds what the PostgreSQL protocol and HTTP share: the users, the limits, the metrics and the SQL engine.
package core

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/tarnlake/tarn/table"
)

// Config says what to serve, and how.
type Config struct {
	Lake   *table.Lake
	Limits Limits
	TLS    *tls.Config // nil for none; otherwise every client must use it
	Logger *slog.Logger
	Memory int64 // the SQL engine's budget
}

// Core is the state of one server. It is safe for concurrent use.
type Core struct {
	Config // with the defaults filled in
	sqlEngine

	accounts    accounts
	meters      meters
	connections atomic.Int64
	refused     atomic.Int64

	stop    context.CancelFunc
	watcher sync.WaitGroup
}

// New reads the lake's users, and refuses a lake that has none. The caller must close the core.
func New(ctx context.Context, config Config) (_ *Core, err error) {
	c := &Core{Config: config}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if err := c.Limits.fillDefaults(); err != nil {
		return nil, err
	}
	if err := c.accounts.start(ctx, c.Lake); err != nil {
		return nil, err
	}
	if err := c.openSQL(); err != nil {
		return nil, err
	}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.watcher.Go(func() { c.accounts.watch(ctx, c.Logger) })
	return c, nil
}

// Close interrupts the statements in progress. It is safe to repeat.
func (c *Core) Close() error {
	c.stop()
	c.watcher.Wait()
	return c.closeSQL()
}

// CheckWrite refuses a change by a reader, or to a lake that is read-only.
func (c *Core) CheckWrite(a *Account) error {
	switch {
	case c.Lake.ReadOnly():
		return Errorf(errDenied, "this server is read-only; send changes to the one that writes the lake")
	case !a.Write:
		return Errorf(errDenied, "user %q may only read; a user who may write is added with tarn user add --write", a.Name)
	}
	return nil
}

var errDenied = fmt.Errorf("%w, %w", table.ErrDenied, table.ErrInvalid)

// Errorf formats an error that is of one of table's classes, and prints only its own message.
func Errorf(class error, format string, args ...any) error {
	return classed{class, fmt.Errorf(format, args...)}
}

type classed struct{ class, cause error }

func (e classed) Error() string   { return e.cause.Error() }
func (e classed) Unwrap() []error { return []error{e.class, e.cause} }
