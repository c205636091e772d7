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
	// NoStdin keeps them from reading /dev/stdin, for a program that reads the SQL itself from there.
	NoStdin bool
	// ExactTypes keeps TIME, UUID and nested types in results and in CREATE TABLE ... AS. Without it they are strings and json.
	ExactTypes bool
}

// DB runs statements on one lake.
type DB struct {
	lake      *table.Lake
	duck      *duck.Database
	options   Options
	pipesRead *sync.Map // has the pipeID of each pipe that a script has read
}

// Open starts DuckDB for a lake, which stays the caller's to close. The caller must close the DB.
func Open(lake *table.Lake, o Options) (*DB, error) {
	if lake == nil || o.Memory < 0 || o.Threads < 0 {
		return nil, fault.Invalidf("SQL needs an open lake, and neither its memory nor its threads can be negative")
	}
	o.Memory = max(cmp.Or(o.Memory, defaultMemory), leastMemory)
	o.Threads = cmp.Or(o.Threads, min(runtime.GOMAXPROCS(0), int(o.Memory/threadMemory)))
	d, err := duck.Open(duck.Config{Memory: o.Memory, Threads: o.Threads, NoFiles: o.NoFiles, Functions: functions})
	if err != nil {
		return nil, err
	}
	return &DB{lake: lake, duck: d, options: o, pipesRead: new(sync.Map)}, nil
}

// Close interrupts the queries in progress. They, and all later statements, give [table.ErrClosed]. It is safe to
// repeat.
func (db *DB) Close() error { return db.duck.Close() }

// Query yields the rows of one statement that reads. If there are none it yields one empty batch, to tell the
// columns. A batch is valid until the next iteration, or from Retain until Release.
//
// The parameters are the values of ? or $1, or, made by [database/sql.Named], of $name. Each is nil, a bool, a
// number, a string, a []byte, a time.Time, a time.Duration, a driver.Valuer, an encoding.TextMarshaler, a pointer to
// one of those, or a slice of them, as in "id IN ?".
func (db *DB) Query(ctx context.Context, query string, params ...any) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		s, err := parse(query, params)
		if err == nil && (len(s.Statements) != 1 || s.writes()) {
			err = fault.Invalidf("Query takes one statement, which only reads; use Exec or Run")
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for result, err := range db.run(ctx, s) {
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

// Exec runs a script, as [DB.Run] does, and returns the commit of the last statement in it that changes the lake.
func (db *DB) Exec(ctx context.Context, script string, params ...any) (commit table.Commit, err error) {
	for result, err := range db.Run(ctx, script, params...) {
		if err != nil {
			return commit, err
		}
		for _, err := range result.Rows() {
			if err != nil {
				return commit, err
			}
		}
		if result.Table != "" {
			commit = result.Commit
		}
	}
	return commit, nil
}

// Run runs the statements of a script in turn, each when the loop asks for its result. The parameters, which are as
// for [DB.Query], are counted through the whole script.
//
// If tarn refuses any statement by its outline, none is run. Otherwise the first error ends the script, and what the
// statements before it committed stays.
func (db *DB) Run(ctx context.Context, script string, params ...any) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		if s, err := parse(script, params); err != nil { // each time, since running a script changes it
			yield(nil, err)
		} else {
			db.run(ctx, s)(yield)
		}
	}
}

func (db *DB) run(ctx context.Context, s *script) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		pipes := &pipeCopies{db: db}
		defer pipes.remove()
		for i := range s.Statements {
			if !db.runOne(ctx, s, i, pipes, yield) {
				return
			}
		}
	}
}

func (db *DB) runOne(ctx context.Context, s *script, i int, pipes *pipeCopies, yield func(*Result, error) bool) (more bool) {
	result := &Result{Statement: s.Statements[i].Verb, locate: func(err error) error { return s.locate(i, err) }}
	r, err := db.newRun(ctx, s.Statements[i], s.params)
	if err == nil {
		defer r.close()
		defer result.close()
		result.run = r
		if !db.options.NoFiles {
			err = r.replacePipes(r.statement.Text, pipes)
		}
	}
	if err == nil {
		err = r.execute(result)
	}
	if err != nil {
		yield(nil, result.locate(err))
		return false
	}
	return yield(result, nil) && !result.failed
}
