//go:build cgo

package duck

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	api "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sync/semaphore"

	"github.com/tarnlake/tarn/internal/fault"
)

// Config says how to start DuckDB.
type Config struct {
	Memory  int64
	Threads int
	NoFiles bool
	// Confined, with NoFiles, denies what shows or changes anything but the statement, and puts a ceiling on all memory.
	Confined bool
	// Functions are the table functions. A table's name becomes a call of the first, with that name.
	Functions []Function
}

// Function is the signature of a table function.
type Function struct {
	Name string
	// Parameters take any type. One with a default is written as in SQL: mode := 'retract'.
	Parameters []string
}

// Database is a DuckDB that stores nothing.
type Database struct {
	handle api.Database
	spill  spill
	budget int64 // its part of the ceiling

	// For one that is confined:
	denied      map[string]bool // the names of functions
	room        *semaphore.Weighted
	stopWorkers func()

	mu     sync.Mutex
	conns  map[api.IdxT]*Conn
	closed bool
}

var errClosed = fault.Errorf(fault.ErrClosed, "the SQL engine is closed")

// Open starts DuckDB.
func Open(c Config) (_ *Database, err error) {
	db := &Database{spill: newSpill(), budget: c.Memory, conns: map[api.IdxT]*Conn{}}
	addBudget(db.budget)
	if err = db.start(c); err == nil {
		err = db.prepare(c)
	}
	if err == nil && c.Confined {
		err = db.confine(c)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting DuckDB: %w", err), db.free())
	}
	return db, nil
}

func (db *Database) start(c Config) error {
	var config api.Config
	defer api.DestroyConfig(&config)
	if api.CreateConfig(&config) == api.StateError {
		return errors.New("out of memory")
	}
	for name, value := range map[string]string{
		"autoinstall_known_extensions":  "false",
		"autoload_known_extensions":     "false",
		"memory_limit":                  strconv.FormatInt(c.Memory, 10) + "B",
		"threads":                       strconv.Itoa(c.Threads),
		"temp_directory":                db.spill.path,
		"disable_database_invalidation": strconv.FormatBool(c.Confined), // or one client's internal error would fail all others
	} {
		if api.SetConfig(config, name, value) == api.StateError {
			return fmt.Errorf("it refuses %s = %s", name, value)
		}
	}
	var message string
	if api.OpenExt(":memory:", &db.handle, config, &message) == api.StateError {
		return errors.New(message)
	}
	return nil
}

func (db *Database) prepare(c Config) error {
	var conn api.Connection
	if api.Connect(db.handle, &conn) == api.StateError {
		return errors.New("it refuses a connection")
	}
	defer api.Disconnect(&conn)
	for i := range c.Functions {
		if err := db.register(conn, c.Functions[i]); err != nil {
			return err
		}
	}
	if err := registerCasts(conn); err != nil {
		return err
	}
	db.replaceTables(c.Functions[0].Name)
	// Filters are handed to tarn on the strength of these: neither the machine's zone nor its locale may count.
	settings := "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';"
	if c.Confined {
		settings += confinedSettings(c)
	}
	if c.NoFiles {
		settings += "SET GLOBAL enable_external_access = false;"
	}
	return runScript(conn, settings+"SET GLOBAL lock_configuration = true")
}

func runScript(conn api.Connection, script string) error {
	var result api.Result
	defer api.DestroyResult(&result)
	if api.Query(conn, script, &result) == api.StateError {
		return errors.New(api.ResultError(&result))
	}
	return nil
}

// Close interrupts the connections. DuckDB stops once the last of them is closed.
func (db *Database) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.closed = true
	for _, c := range db.conns {
		c.cancel(errClosed)
	}
	if len(db.conns) > 0 {
		return nil
	}
	return db.free()
}

func (db *Database) free() error {
	if db.stopWorkers != nil {
		db.stopWorkers()
	}
	api.Close(&db.handle)
	addBudget(-db.budget)
	db.budget, db.stopWorkers = 0, nil
	return db.spill.remove()
}

// Connect returns a connection that lasts no longer than ctx, and whose table functions are answered by bind.
func (db *Database) Connect(ctx context.Context, bind func(Call) (*Source, error)) (*Conn, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return nil, errClosed
	}
	c := &Conn{db: db, bind: bind}
	if api.Connect(db.handle, &c.handle) == api.StateError {
		return nil, errors.New("DuckDB refuses a connection")
	}
	var client api.ClientContext
	api.ConnectionGetClientContext(c.handle, &client)
	c.id = connectionID(client)
	db.conns[c.id] = c
	c.watch(ctx)
	return c, nil
}

// connectionID returns the id of a client context, which it destroys.
func connectionID(client api.ClientContext) api.IdxT {
	defer api.DestroyClientContext(&client)
	return api.ClientContextGetConnectionId(client)
}

func (db *Database) conn(id api.IdxT) *Conn {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.conns[id]
}

func (db *Database) forget(c *Conn) {
	db.mu.Lock()
	defer db.mu.Unlock()
	delete(db.conns, c.id)
	if db.closed && len(db.conns) == 0 {
		_ = db.free() // Close has returned, so there is no one to tell of a folder left in the temporary one
	}
}
