//go:build cgo

package sql

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
)

const (
	defaultMemory = 1 << 30
	leastMemory   = 64 << 20 // with less, DuckDB cannot so much as read a CSV file
	threadMemory  = 64 << 20 // what each thread needs of its own for a large join or sort
)

// Options say how to run DuckDB.
type Options struct {
	// Memory is DuckDB's budget in bytes, apart from the lake's own; the default is 1 GiB, and the least 64 MiB.
	// Joins, sorts and groups that outgrow it spill to the temporary folder.
	Memory int64
	// Threads is how many threads DuckDB has. The default is one for each core, as far as each has 64 MiB.
	Threads int
	// NoFiles keeps statements from reading and writing files, as read_csv and COPY do.
	NoFiles bool
	// Confined is for SQL from people who may use the lake and nothing else. It implies NoFiles, and refuses with
	// [table.ErrDenied] the functions that show or change the process, its settings or other connections. It also
	// holds all that statements take, their values and results too, to four times Memory.
	Confined bool
	// NoStdin keeps them from reading /dev/stdin, for a program that reads the SQL itself from there.
	NoStdin bool
	// ExactTypes keeps TIME, UUID and nested types in results and in CREATE TABLE ... AS. Without it they are strings and json.
	ExactTypes bool
	// CountDeleted has a DELETE that drops whole partitions count their rows first, for its Commit.Rows. That reads their keys.
	CountDeleted bool
}

// DB runs statements on one lake.
type DB struct {
	lake      *table.Lake
	duck      *duck.Database
	options   Options
	pipesRead *sync.Map // has the pipeID of each pipe that a script has read
	keyed     *sync.Map // the *keyedTable of each name that Conn.TryLookup has met
}

// Open starts DuckDB for a lake, which stays the caller's to close. The caller must close the DB.
func Open(lake *table.Lake, o Options) (*DB, error) {
	if lake == nil || o.Memory < 0 || o.Threads < 0 {
		return nil, fault.Invalidf("SQL needs an open lake, and neither its memory nor its threads can be negative")
	}
	o.NoFiles = o.NoFiles || o.Confined
	o.Memory = max(cmp.Or(o.Memory, defaultMemory), leastMemory)
	o.Threads = cmp.Or(o.Threads, min(runtime.GOMAXPROCS(0), int(o.Memory/threadMemory)))
	d, err := duck.Open(duck.Config{Memory: o.Memory, Threads: o.Threads, NoFiles: o.NoFiles, Confined: o.Confined, Functions: functions})
	if err != nil {
		return nil, err
	}
	return &DB{lake: lake, duck: d, options: o, pipesRead: new(sync.Map), keyed: new(sync.Map)}, nil
}

// Close interrupts the queries in progress. They, and all later statements, give [table.ErrClosed]. It is safe to
// repeat.
func (db *DB) Close() error { return db.duck.Close() }

// Query yields the rows of one statement that reads. If there are none it yields one empty batch, to tell the
// columns. A batch is valid until the next iteration, or from Retain until Release.
//
// The parameters are the values of ? or $1, or, made by [database/sql.Named], of $name. Each is nil, a bool, a
// number, a string, a []byte, a time.Time, a time.Duration, a driver.Valuer, an encoding.TextMarshaler, a pointer to
// one of those, or a slice of them, as in "id IN ?". Slices, maps and structs may nest; a struct's fields are named as in
// package typed, and a map[string]any is a struct too.
func (db *DB) Query(ctx context.Context, query string, params ...any) iter.Seq2[arrow.RecordBatch, error] {
	return db.Conn().Query(ctx, query, params...) // which begins no transaction, and so leaves nothing to close
}

func rowsOf(results iter.Seq2[*Result, error]) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for result, err := range results {
			if err != nil {
				yield(nil, err)
				return
			}
			empty := true
			for batch, err := range result.Rows() {
				empty = false
				if !yield(batch, err) || err != nil {
					return
				}
			}
			if empty && result.Schema != nil {
				builder := array.NewRecordBuilder(memory.DefaultAllocator, result.Schema)
				yield(builder.NewRecordBatch(), nil)
			}
		}
	}
}

// Exec runs a script, as [DB.Run] does, and returns the commit of the last statement in it that changes the lake. Within a
// transaction, that is what the COMMIT made of that statement's table.
func (db *DB) Exec(ctx context.Context, script string, params ...any) (table.Commit, error) {
	return lastCommit(db.Run(ctx, script, params...))
}

func lastCommit(results iter.Seq2[*Result, error]) (table.Commit, error) {
	var durable table.Commit
	var staged *Result
	for result, err := range results {
		if err != nil {
			return durable, err
		}
		for _, err := range result.Rows() {
			if err != nil {
				return durable, err
			}
		}
		switch {
		case result.Staged:
			staged = result
		case result.Table != "":
			durable = result.Commit
		case result.Statement == "ROLLBACK":
			staged = nil
		case result.Statement == "COMMIT" && staged != nil:
			durable, staged = cmp.Or(result.Commits[staged.Table], staged.Commit), nil
		}
	}
	if staged != nil {
		return staged.Commit, nil
	}
	return durable, nil
}

// Run runs the statements of a script in turn, each when the loop asks for its result. The parameters, which are as
// for [DB.Query], are counted through the whole script.
//
// If tarn refuses any statement by its outline, none is run. Otherwise the first error ends the script, and what the
// statements before it committed stays. A transaction that is open when the script or the loop ends is rolled back; the
// former is an error. To hold one from call to call, use a [Conn].
func (db *DB) Run(ctx context.Context, script string, params ...any) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		c := db.Conn()
		defer c.Close()
		for result, err := range c.Run(ctx, script, params...) {
			if !yield(result, err) || err != nil || result.failed {
				return
			}
		}
		if c.fail() {
			yield(nil, fault.Invalidf("the input ended before COMMIT, so its transaction is rolled back and wrote nothing"))
		}
	}
}
