package postgres

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tarnlake/tarn/source/internal/mirror"
	"github.com/tarnlake/tarn/source/internal/vector"
)

const (
	// rangePages is how many of a table's pages are read by one query.
	rangePages = 1024
	// mostHelpers bounds the connections, for all tables, that help to read a large one.
	mostHelpers = 4
)

// selectAll leaves out the rows of tables that inherit from this one, which are mirrored by themselves.
func (s *snapshot) selectAll() string {
	var names []string
	for _, c := range s.table.Columns {
		names = append(names, quoteName(c.Name))
	}
	only := "ONLY "
	if f, _ := factsOf(s.table); f.Partitioned { // they were just made
		only = ""
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + only + quoteName(s.table.Schema, s.table.Name)
}

// Read takes ranges of pages, of each partition at once, on several connections if the table is large.
func (s *snapshot) Read(ctx context.Context, newRows func() *vector.Rows) error {
	var table struct {
		Pages    int64
		Snapshot string
	}
	err := query(ctx, s.conn, &table, fmt.Sprintf(`SELECT json_build_object('snapshot', pg_export_snapshot(), 'pages', max(pg_relation_size(relid)) / current_setting('block_size')::int)
		FROM (SELECT relid FROM pg_partition_tree(%s) UNION SELECT %[1]s::oid) parts`, s.table.ID))
	if err != nil {
		return err
	}
	ranges, all := table.Pages/rangePages+1, s.selectAll()
	var next atomic.Int64
	read := func(ctx context.Context, c conn) error {
		rows := newRows()
		for n := next.Add(1) - 1; n < ranges; n = next.Add(1) - 1 {
			statement := all
			if ranges > 1 {
				statement += fmt.Sprintf(" WHERE ctid >= '(%d,0)' AND ctid < '(%d,0)'", n*rangePages, (n+1)*rangePages)
			}
			if err := s.readRows(ctx, c, statement, rows); err != nil {
				return err
			}
		}
		return nil
	}
	readers, readCtx := errgroup.WithContext(ctx)
	readers.Go(func() error { return read(readCtx, s.conn) })
	for range min(ranges/2, int64(max(runtime.GOMAXPROCS(0), 2)-1)) {
		readers.Go(func() error { return s.help(readCtx, table.Snapshot, read) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	return s.conn.exec(ctx, "COMMIT")
}

// help reads in an exported snapshot, on a connection of its own. If that cannot be had, the other readers do its share.
func (s *snapshot) help(ctx context.Context, exported string, read func(context.Context, conn) error) error {
	defer s.server.helpers.Add(-1)
	if s.server.helpers.Add(1) > mostHelpers {
		return nil
	}
	c, err := s.server.borrow(ctx)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	defer c.close()
	// Waiting for the lock could be waiting behind DDL, which waits for the first reader.
	err = c.exec(ctx, beginReading+"SET TRANSACTION SNAPSHOT "+quoteText(exported)+"; "+lockToRead(s.table)+" NOWAIT")
	if hasCode(err, lockNotAvailable) {
		return nil
	} else if err != nil {
		return err
	}
	return read(ctx, c)
}

// readRows runs a SELECT, whose values come as they are where COPY would escape them.
func (s *snapshot) readRows(ctx context.Context, c conn, statement string, rows *vector.Rows) error {
	var d decoder
	result := c.ExecParams(ctx, statement, nil, nil, nil, nil)
	for result.NextRow() {
		size := 0
		for i, text := range result.Values() {
			if err := d.add(rows.Columns[i], text); err != nil {
				return mirror.ValueError(s.table, i, err)
			}
			size += len(text)
		}
		if err := rows.Upsert(ctx, size); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return err
}
