package mysql

import (
	"context"
	"maps"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tarnlake/tarn/source/internal/mirror"
)

const loggedAsStatement = "a session has logged a statement in place of its rows (binlog_format), which may have changed any table"

// statement is one that the log has as text.
type statement struct {
	*tokens
	server *server
	schema string // of names that have none
	mode   uint64 // sql_mode
}

// part returns a statement for some of this one's tokens.
func (s statement) part(t *tokens) statement {
	s.tokens = t
	return s
}

func (s statement) table() tableName {
	name := s.next().text
	if s.accept(".") {
		return s.server.stored(name, s.next().text)
	}
	return s.server.stored(s.schema, name)
}

// query takes an event with a statement.
func (l *changeLog) query(ctx context.Context, to *mirror.Sink, e event) error {
	r := reader{rest: e.body()}
	r.bytes(8) // the thread, and the time that it took
	schemaSize, _ := int(r.little(1)), r.little(2)
	status, schema, _ := r.bytes(int(r.little(2))), r.bytes(schemaSize), r.little(1)
	t, sql := &l.transaction, r.rest
	if r.short {
		return errShort
	} else if string(sql) == "BEGIN" {
		t.state = open
		return nil
	}
	mode, collation := readStatus(status)
	if collation != 0 && slices.ContainsFunc(sql, func(c byte) bool { return c >= 0x80 }) {
		charset, err := l.charsetOf(collation)
		if charset != nil {
			sql, err = charset.appendUTF8(ctx, nil, sql)
		}
		if err != nil {
			return err
		}
	}
	s := statement{tokenize(string(sql), mode), l.server, string(schema), mode}
	if t.state == announced {
		t.state = between
	}
	const undone = "a transaction has undone changes that it had logged"
	switch {
	case s.accept("XA"):
		return l.xa(ctx, to, s)
	case s.accept("COMMIT"):
		t.state = between
	case s.startsWith("SAVEPOINT", "RELEASE"):
	case t.xa != nil:
		l.prepared.add(t.xa, e)
	case s.accept("ROLLBACK"): // it is logged only if a table without transactions was changed too
		if s.done() {
			t.state = between
		}
		return doubt(ctx, to, undone, t.written...)
	case s.accept("CREATE"): // a new table is found by the next listing
		if s.skipPast("START", "TRANSACTION") && s.done() { // its rows follow
			t.state = open
		}
	case e.flags()&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0 && s.startsWith("TRUNCATE", "ALTER", "RENAME"):
		return doubtAll(ctx, to, loggedAsStatement) // its table may be a temporary one, with the name of another
	default:
		return s.follow(ctx, to)
	}
	return nil
}

// readStatus returns a statement's sql_mode, and the collation of its text. They are among the first of its variables.
func readStatus(status []byte) (mode uint64, collation int) {
	const flags, sqlMode, autoIncrement, charsets, catalog = 0, 1, 3, 4, 6
	for r := (reader{rest: status}); len(r.rest) > 0; {
		switch r.little(1) {
		case flags, autoIncrement:
			r.bytes(4)
		case sqlMode:
			mode = r.little(8)
		case catalog:
			r.bytes(int(r.little(1)))
		case charsets:
			return mode, int(r.little(2))
		default:
			return mode, 0
		}
	}
	return mode, 0
}

func (l *changeLog) xa(ctx context.Context, to *mirror.Sink, s statement) error {
	verb, xid := s.next(), ""
	for !s.done() {
		xid += s.next().text
	}
	switch t := &l.transaction; {
	case verb.is("START"):
		t.state, t.xa = open, l.prepared.begin(xid)
	case verb.is("COMMIT"):
		return l.commitPrepared(ctx, to, xid)
	case verb.is("ROLLBACK"):
		delete(l.prepared, xid)
	}
	return nil
}

// follow does to the lake what a statement did to the source.
func (s statement) follow(ctx context.Context, to *mirror.Sink) error {
	switch {
	case s.accept("TRUNCATE"):
		s.accept("TABLE")
		t, err := to.Target(s.table().id())
		if t != nil {
			err = t.Truncate(ctx)
		}
		return err
	case s.accept("DROP", "TABLE"), s.accept("DROP", "TABLES"):
		s.accept("IF", "EXISTS")
		for _, item := range s.split() {
			if err := to.Drop(ctx, s.part(item).table().id()); err != nil {
				return err
			}
		}
	case s.accept("DROP", "DATABASE"), s.accept("DROP", "SCHEMA"):
		s.accept("IF", "EXISTS")
		return dropSchema(ctx, to, s.server.Fold(s.next().text))
	case s.accept("RENAME", "TABLE"), s.accept("RENAME", "TABLES"):
		var steps [][2]tableName
		for _, item := range s.split() {
			from, _ := s.part(item).table(), item.accept("TO")
			steps = append(steps, [2]tableName{from, s.part(item).table()})
		}
		return rename(ctx, to, steps...)
	case s.accept("ALTER", "TABLE"):
		return s.alter(ctx, to)
	case s.startsWith("ALTER", "DROP", "RENAME", "GRANT", "REVOKE", "SET", "FLUSH", "ANALYZE", "OPTIMIZE", "REPAIR", "INSTALL", "UNINSTALL"):
	case s.writesOnlyTheServersOwn():
	default:
		return doubtAll(ctx, to, loggedAsStatement)
	}
	return nil
}

// writesOnlyTheServersOwn reports whether a statement is plainly one for a table of the schema mysql, which can have no trigger. Hosted
// servers log their heartbeats so.
func (s statement) writesOnlyTheServersOwn() bool {
	return (s.accept("INSERT", "INTO") || s.accept("REPLACE", "INTO") || s.accept("DELETE", "FROM")) && s.table().schema == "mysql" && !s.startsWith(",") ||
		s.accept("UPDATE") && s.table().schema == "mysql" && s.accept("SET")
}

func dropSchema(ctx context.Context, to *mirror.Sink, schema string) error {
	for _, t := range to.Tables() {
		if t.Schema == schema {
			if err := to.Drop(ctx, t.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// rename follows the steps of one statement, each from a name to another, by where they leave each table.
func rename(ctx context.Context, to *mirror.Sink, steps ...[2]tableName) error {
	origins := map[tableName]tableName{} // by the name that a table has now
	for _, step := range steps {
		origin, moved := origins[step[0]]
		if !moved {
			origin = step[0]
		}
		delete(origins, step[0])
		origins[step[1]] = origin
	}
	maps.DeleteFunc(origins, func(now, origin tableName) bool { return now == origin })
	var renames []mirror.Rename
	for now, origin := range origins {
		renames = append(renames, mirror.Rename{From: origin.id(), ID: now.id(), Schema: now.schema, Name: now.name})
	}
	for _, r := range renames {
		// A listing that is older than the log may have put a table under a name that was free.
		if !slices.ContainsFunc(renames, func(other mirror.Rename) bool { return other.From == r.ID }) {
			if err := to.Drop(ctx, r.ID); err != nil {
				return err
			}
		}
	}
	return to.Rename(ctx, renames...)
}
