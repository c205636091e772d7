package main

import (
	"database/sql"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/mattn/go-sqlite3"
)

// sqliteStore is a table whose rowid is the key, written through a log that is synced at each commit.
type sqliteStore struct {
	*sql.DB
	insert, one, two, many *sql.Stmt
	row, into              []any // a row's values, and pointers to them
}

func openSQLite(dir string, schema *arrow.Schema) store {
	db := must(sql.Open("sqlite3", fmt.Sprintf("%s/db?_journal_mode=WAL&_synchronous=FULL&_cache_size=-%d", dir, cacheSize>>10)))
	db.SetMaxOpenConns(1)
	columns := "id integer primary key"
	for _, field := range schema.Fields()[1:] {
		columns += ", " + field.Name
	}
	must(db.Exec("create table videos (" + columns + ")"))
	marks := func(n int) string { return "(?" + strings.Repeat(",?", n-1) + ")" }
	s := &sqliteStore{
		DB:     db,
		insert: must(db.Prepare("insert or replace into videos values " + marks(schema.NumFields()))),
		one:    must(db.Prepare("select * from videos where id = ?")),
		two:    must(db.Prepare("select views, country from videos where id = ?")),
		many:   must(db.Prepare("select * from videos where id in " + marks(manyKeys))),
		row:    make([]any, schema.NumFields()),
	}
	for i := range s.row {
		s.into = append(s.into, &s.row[i])
	}
	return s
}

func (*sqliteStore) version() string {
	version, _, _ := sqlite3.Version()
	return "SQLite " + version
}

func (s *sqliteStore) load(batches iter.Seq[arrow.RecordBatch]) {
	tx := must(s.Begin())
	insert := tx.Stmt(s.insert)
	for batch := range batches {
		for row := range int(batch.NumRows()) {
			for i, column := range batch.Columns() {
				s.row[i] = column.GetOneForMarshal(row)
			}
			must(insert.Exec(s.row...))
		}
	}
	check(tx.Commit())
}

func (s *sqliteStore) commit(batch arrow.RecordBatch) {
	s.load(slices.Values([]arrow.RecordBatch{batch}))
}

func (s *sqliteStore) get(id int64) int64 {
	check(s.one.QueryRow(id).Scan(s.into...))
	return s.row[viewsColumn].(int64)
}

func (s *sqliteStore) getTwo(id int64) int64 {
	check(s.two.QueryRow(id).Scan(s.into[:2]...))
	return s.row[0].(int64)
}

func (s *sqliteStore) getMany(ids []int64) (sum int64) {
	params := make([]any, len(ids))
	for i, id := range ids {
		params[i] = id
	}
	rows := must(s.many.Query(params...))
	for rows.Next() {
		check(rows.Scan(s.into...))
		sum += s.row[viewsColumn].(int64)
	}
	check(rows.Err())
	return sum
}
