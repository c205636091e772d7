//go:build cgo

package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/lex"
	"github.com/tarnlake/tarn/scan"
	"github.com/tarnlake/tarn/table"
	"github.com/tarnlake/tarn/table/sql/internal/duck"
	"github.com/tarnlake/tarn/table/sql/internal/pushdown"
	"github.com/tarnlake/tarn/table/sql/internal/syntax"
)

// run is one statement in progress, with a connection of its own, so that nothing in DuckDB outlives it.
type run struct {
	ctx       context.Context
	lake      *table.Lake
	statement syntax.Statement
	pipes     *pipeCopies // nil if it can read no file
	conn      *duck.Conn
	stats     scan.Stats

	countDeleted bool

	staged    bool                   // it writes in tx, which it does not own
	views     map[string]syntax.Span // the queries of the plain views that DuckDB was told of, by folded name
	declaring []string               // the views that wait for another, each of which reads the next

	mu       sync.Mutex // DuckDB calls back on its own threads
	tx       *table.Tx  // all that it reads; nil until it names a table
	analysis *pushdown.Analysis
	tables   map[string]*table.Table // by every name that they were asked for by
	pins     map[pinKey]*pinned

	targetFilter string // for the rows of mergeTarget
}

func (db *DB) newRun(ctx context.Context, s *script, i int) (_ *run, err error) {
	r := &run{
		ctx: ctx, lake: db.lake, statement: s.Statements[i], countDeleted: db.options.CountDeleted,
		views: map[string]syntax.Span{}, tables: map[string]*table.Table{}, pins: map[pinKey]*pinned{},
	}
	if !db.options.NoFiles {
		r.pipes = s.pipes
	}
	if r.conn, err = db.duck.Connect(ctx, r.bind); err != nil {
		return nil, err
	}
	r.conn.Params, r.conn.ExactTypes = maps.Clone(s.params), db.options.ExactTypes
	return r, nil
}

func (r *run) close() {
	r.conn.Close()
	r.unpin()
}

// prepareText readies DuckDB for the pipes and the tables that a statement or a view names.
func (r *run) prepareText(text syntax.Span) error {
	if r.pipes != nil {
		if err := r.replacePipes(text, r.pipes); err != nil {
			return err
		}
	}
	return r.declareShadowed(text)
}

func (r *run) execute(result *Result) (err error) {
	if s, ok := r.statement.Body.(*syntax.PlainView); ok { // its query is stored as it was written, with no pipe replaced
		return withoutExcerpt(r.createPlainView(s, result))
	}
	if err = r.prepareText(r.statement.Text); err != nil {
		return err
	}
	switch s := r.statement.Body.(type) {
	case *syntax.Query:
		return r.read(s, result)
	case *syntax.ShowTables:
		err = r.showTables(result)
	case *syntax.Describe:
		err = r.describe(s, result)
	case *syntax.Insert:
		err = r.insert(s, result)
	case *syntax.Update:
		err = r.update(s, result)
	case *syntax.Delete:
		err = r.delete(s, result)
	case *syntax.Merge:
		err = r.merge(s, result)
	case *syntax.Create:
		err = r.create(s, result)
	case *syntax.CreateView:
		err = r.createView(s, result)
	case *syntax.Alter:
		err = r.alter(s, result)
	case *syntax.Rename:
		err = r.rename(s, result)
	case *syntax.Drop:
		err = r.drop(s, result)
	}
	return withoutExcerpt(err)
}

// withoutExcerpt is for the error of a query that the user did not write.
func withoutExcerpt(err error) error {
	if own, ok := errors.AsType[*duck.Error](err); ok && !errors.As(err, new(*viewError)) {
		return own.WithoutExcerpt()
	}
	return err
}

func (r *run) read(s *syntax.Query, result *Result) error {
	text := r.statement.Text.String()
	switch {
	case s.NoRows:
		return r.analysed(s.Inner.String(), func() error { return r.conn.Exec(text) })
	case s.Inner != nil:
		return result.set(r.start(text, s.Inner.String()))
	}
	return result.set(r.query(text))
}

func (r *Result) set(rows *duck.Rows, err error) error {
	if err == nil {
		r.rows, r.Schema = rows, rows.Schema
	}
	return err
}

// query starts a query, whose columns take the given names or else their own.
func (r *run) query(text string, names ...string) (*duck.Rows, error) {
	return r.start(text, text, names...)
}

// start is query for a statement whose filters are those of a query within it.
func (r *run) start(text, inner string, names ...string) (rows *duck.Rows, err error) {
	err = r.analysed(inner, func() error {
		rows, err = r.conn.Query(text, names...)
		return err
	})
	return rows, err
}

// analysed calls start, which has DuckDB bind a query, with that query's filters and views in place.
func (r *run) analysed(query string, start func() error) error {
	return r.withViews(func() error {
		r.analyse(query)
		return start()
	})
}

// analyse finds the filters of the query that is about to run.
func (r *run) analyse(text string) {
	var analysis *pushdown.Analysis
	if text != "" && r.mentions("where", "on", ".", "[", "struct_extract") {
		analysis = pushdown.Analyse(r.conn, text, r.conn.Params, r.views)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.analysis = analysis
}

// declareShadowed makes a temporary DuckDB view for each table in some SQL whose name DuckDB would otherwise take for a
// file, or for a system table.
func (r *run) declareShadowed(text syntax.Span) error {
	for _, name := range text.Names() {
		prefix, _, _ := strings.Cut(syntax.Fold(name), "_")
		if !strings.Contains(name, ".") && prefix != "duckdb" && prefix != "sqlite" && prefix != "pg" && prefix != "pragma" {
			continue
		}
		if _, err := r.table(name); err != nil {
			continue // it is a column's name, or a file's
		}
		err := r.withViews(func() error {
			if r.views[syntax.Fold(name)] != nil {
				return nil
			}
			return r.conn.Define(fmt.Sprintf("CREATE TEMP VIEW IF NOT EXISTS %s AS FROM %s", lex.QuoteName(name), tableCall(name)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// forEachBatch hands all the rows of a query to write, and closes it. An error in a row counts it from the first, as 1.
func forEachBatch(rows *duck.Rows, write func(arrow.RecordBatch) error) error {
	defer rows.Close()
	var before int64
	for batch, err := range rows.Batches() {
		if err == nil {
			err = write(batch)
		}
		if bad, ok := errors.AsType[*table.RowError](err); ok {
			var column string
			if bad.Column != "" {
				column, bad.Err = fault.Place(bad.Column, bad.Err)
				column = ", column " + column
			}
			return fault.Invalidf("row %d%s: %w; nothing was written", before+int64(bad.Row)+1, column, bad.Err)
		} else if err != nil {
			return err
		}
		before += batch.NumRows()
	}
	return nil
}
