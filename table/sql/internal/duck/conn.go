//go:build cgo

package duck

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/fault"
)

// Conn runs one query at a time. It is for one goroutine.
type Conn struct {
	// ExactTypes has results keep the types that are otherwise given as string or json.
	ExactTypes bool

	// Params are the values of $name, as Normalize gives them.
	Params map[string]any

	db     *Database
	handle api.Connection
	id     api.IdxT
	bind   func(Call) (*Source, error)

	inTransaction bool
	tokenizing    bool // checkCalls is running a query of its own

	ctx     context.Context
	cancel  context.CancelCauseFunc
	closing chan struct{}
	watcher sync.WaitGroup
	readers sync.WaitGroup // the goroutines of scans

	mu     sync.Mutex
	ranOut bool    // of memory
	failed []error // what Go told DuckDB, which keeps only the text
}

// watch interrupts DuckDB once ctx ends. It repeats that, because a query that starts forgets an interrupt.
func (c *Conn) watch(ctx context.Context) {
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.closing = make(chan struct{})
	c.watcher.Go(func() {
		<-c.ctx.Done()
		for again := time.Tick(20 * time.Millisecond); ; {
			api.Interrupt(c.handle)
			select {
			case <-c.closing:
				return
			case <-again:
			}
		}
	})
}

// Close ends the connection, whose Rows must be closed, and waits for its scans.
func (c *Conn) Close() {
	close(c.closing)
	c.cancel(nil)
	c.watcher.Wait()
	api.Disconnect(&c.handle)
	c.readers.Wait()
	if c.ranOut {
		purge()
	}
	c.db.forget(c)
}

// Evaluate is Strings for one column. It begins a transaction, so that now() is the same in the queries after it.
func (c *Conn) Evaluate(text string) ([][]string, error) {
	if err := errors.Join(c.endTransaction(), c.Exec("BEGIN")); err != nil {
		return nil, err
	}
	c.inTransaction = true
	rows, err := c.Strings(text, 1)
	if err != nil { // which has spoilt the transaction
		return nil, errors.Join(err, c.endTransaction())
	}
	return rows, nil
}

func (c *Conn) endTransaction() error {
	if !c.inTransaction {
		return nil
	}
	c.inTransaction = false
	return c.Exec("COMMIT") // which rolls back one that an error has spoilt
}

// Define runs a statement whose effect lasts as long as the connection, whatever fails after it.
func (c *Conn) Define(text string) error { return cmp.Or(c.endTransaction(), c.Exec(text)) }

// Store runs a query into a temporary table, which lasts as long as the connection.
func (c *Conn) Store(table, query string) error {
	return cmp.Or(c.Exec("CREATE OR REPLACE TEMP TABLE "+table+" AS "+query), c.endTransaction())
}

// Exec runs a statement and drops its rows.
func (c *Conn) Exec(text string) error {
	statement, err := c.prepare(text)
	if err != nil {
		return err
	}
	defer api.DestroyPrepare(&statement)
	return c.exec(statement)
}

func (c *Conn) exec(statement api.PreparedStatement) error {
	var result api.Result
	defer api.DestroyResult(&result)
	if work(c, func() api.State { return api.ExecutePrepared(statement, &result) }) == api.StateError {
		return c.errorOf(api.ResultError(&result))
	}
	return nil
}

// prepare returns a statement with its parameters bound.
func (c *Conn) prepare(text string) (api.PreparedStatement, error) {
	statement, err := c.prepareUnbound(text)
	if err != nil {
		return statement, err
	}
	if err = c.bindParams(statement); err != nil {
		api.DestroyPrepare(&statement)
	}
	return statement, err
}

// prepareUnbound returns a statement. DuckDB makes several of a PIVOT, all but the last of which find its columns, and so
// are run here.
func (c *Conn) prepareUnbound(text string) (api.PreparedStatement, error) {
	if err := c.checkCalls(text); err != nil {
		return api.PreparedStatement{}, err
	}
	var extracted api.ExtractedStatements
	defer api.DestroyExtracted(&extracted)
	n := work(c, func() api.IdxT { return api.ExtractStatements(c.handle, text, &extracted) })
	if n == 0 {
		return api.PreparedStatement{}, c.errorOf(api.ExtractStatementsError(extracted))
	}
	for i := api.IdxT(0); ; i++ {
		var statement api.PreparedStatement
		var err error
		if work(c, func() api.State { return api.PrepareExtractedStatement(c.handle, extracted, i, &statement) }) == api.StateError {
			err = c.errorOf(api.PrepareError(statement))
		} else if i == n-1 {
			return statement, nil
		} else if err = c.bindParams(statement); err == nil {
			err = c.exec(statement)
		}
		api.DestroyPrepare(&statement)
		if err != nil {
			return statement, err
		}
	}
}

func (c *Conn) bindParams(statement api.PreparedStatement) error {
	for i := range api.NParams(statement) {
		name := api.ParameterName(statement, i+1)
		param, ok := c.Params[name]
		if !ok {
			return fault.Invalidf("the parameter $%s has no value", name)
		}
		value := valueOf(param)
		if value.Ptr == nil {
			return fault.Invalidf("the parameter $%s is no valid value; a map's keys must differ", name)
		}
		state := api.BindValue(statement, i+1, value)
		api.DestroyValue(&value)
		if state == api.StateError {
			return c.errorOf(api.PrepareError(statement))
		}
	}
	return nil
}

// report returns the text of an error for DuckDB, and remembers the error for when that text comes back.
func (c *Conn) report(err error) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failed = append(c.failed, err)
	return messageOf(err)
}

func messageOf(err error) string {
	return strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\x00", ""), "\uFFFD")
}

// errorOf returns the error behind one of DuckDB's messages.
func (c *Conn) errorOf(message string) error {
	if c.ctx.Err() != nil {
		if cause := context.Cause(c.ctx); errors.Is(cause, errClosed) {
			return cause
		}
		return c.ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, err := range c.failed {
		if strings.Contains(message, messageOf(err)) {
			return err
		}
	}
	kind, _, _ := strings.Cut(message, " Error: ")
	if c.db.confined() && strings.HasSuffix(message, errVariant.Error()) {
		return errVariant
	}
	if c.db.confined() && (kind == "Permission" || strings.Contains(message, deniedWords)) {
		return fault.Deniedf("%s", deniedWords)
	}
	switch kind {
	case "Out of Memory": // DuckDB goes on to suggest settings, which cannot be made here
		if c.db.confined() {
			c.ranOut = true
			return errNoRoom("the statement")
		}
		first, _, _ := strings.Cut(message, "\n")
		return &Error{first + "; allow more with --memory, or Options.Memory", nil}
	case "IO", "INTERNAL", "FATAL": // the same statement need not give these again
		return &Error{message, nil}
	}
	return &Error{message, fault.ErrInvalid}
}

// Error is an error of DuckDB's own.
type Error struct {
	message string
	class   error
}

func (e *Error) Error() string { return e.message }

func (e *Error) Unwrap() error { return e.class }

// WithoutExcerpt returns the error without the line that it quotes, for a query that the user did not write.
func (e *Error) WithoutExcerpt() error {
	message, _, _ := strings.Cut(e.message, "\n\nLINE ")
	return &Error{strings.TrimSpace(message), e.class}
}
