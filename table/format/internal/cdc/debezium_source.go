package cdc

import (
	"bytes"
	"errors"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// debeziumSource is the fields of an event's "source" that matter. Each connector has some of them.
type debeziumSource struct {
	table                     tableName
	connector, name, snapshot []byte
	time                      jsonscan.Value

	file, pos, row jsonscan.Value // MySQL and MariaDB
	lsn, sequence  jsonscan.Value // PostgreSQL
	commit         jsonscan.Value // SQL Server, Db2 and Oracle
	scn            jsonscan.Value // Oracle
}

func (s *debeziumSource) set(field []byte, value jsonscan.Value) {
	switch string(field) {
	case "db", "keyspace":
		s.table[0] = content(value)
	case "schema":
		s.table[1] = content(value)
	case "table", "collection":
		s.table[2] = content(value)
	case "connector":
		s.connector = content(value)
	case "name":
		s.name = content(value)
	case "snapshot":
		s.snapshot = content(value)
	case "ts_ms":
		s.time = value
	case "file":
		s.file = value
	case "pos":
		s.pos = value
	case "row":
		s.row = value
	case "lsn":
		s.lsn = value
	case "sequence":
		s.sequence = value
	case "commit_lsn", "commit_scn":
		s.commit = value
	case "scn":
		s.scn = value
	}
}

func (s *debeziumSource) isPostgres() bool {
	return string(s.connector) == "postgresql" || s.connector == nil && !absent(s.lsn)
}

func (s *debeziumSource) inSnapshot() bool { return !oneOf(s.snapshot, "", "false") }

func (d *debezium) origin() (o origin, err error) {
	s := &d.source
	read := string(d.op) == "r" || oneOf(d.op, "", "c") && s.inSnapshot() // early versions give a snapshot's rows as inserts
	o.server, o.time = s.name, integer(s.time)
	switch {
	case len(content(s.file)) > 0 && (!read || integer(s.pos) > 0):
		// The events of a compressed transaction share an offset, and each counts its rows from 0. So all the rows at
		// one offset tie, above any that a table may have stored for it.
		o.at, err = binlogPosition(content(s.file), content(s.pos))
		o.stated.lo = o.at.lo | uint64(min(max(integer(s.row), 0), lastRow))
		o.at.lo |= lastRow
		return o, err
	case !absent(s.lsn) || !absent(s.sequence) && absent(s.commit):
		err = s.postgresOrigin(&o, read)
	case !absent(s.commit):
		o.at, err = parsePosition(content(s.commit))
		o.stated = o.at
	case !absent(s.scn):
		o.at, err = parsePosition(content(s.scn))
		o.stated = o.at
		if !read {
			o.unordered = "scn is not the order of commits; use an adapter that gives commit_scn"
		}
	case !read:
		err = errors.New(`the message's "source" has no log position: none of file and pos, lsn, commit_lsn or scn; ` +
			"a flattened row needs them in add.fields")
	}
	if read && o.at.isZero() {
		o.kind = copiedRow
	}
	if string(d.op) == "t" { // it locks the table, so none of the table's changes is open across it
		o.unordered = ""
	}
	return o, err
}

// postgresOrigin orders by the later of a change's own lsn and the commit before its transaction. Both lie before
// that transaction's commit, which the next transaction then has as its previous one.
func (s *debeziumSource) postgresOrigin(o *origin, read bool) (err error) {
	if !absent(s.lsn) {
		if o.stated, err = parsePosition(content(s.lsn)); err != nil {
			return err
		}
	}
	// The sequence is an array in a string: ["previous commit","lsn"], of which either may be null.
	var sequence [2]position
	first, second, isPair := bytes.Cut(s.sequence.Raw, []byte(","))
	for i, part := range [...][]byte{first, second} {
		if part = bytes.Trim(part, `[]"\ `); isPair && string(part) != "null" {
			if sequence[i], err = parsePosition(part); err != nil {
				return err
			}
		}
	}
	o.at, o.previousCommit = later(o.stated, later(sequence[0], sequence[1])), sequence[0]
	o.firstCommit = isPair && sequence[0].isZero()
	switch {
	case read && (o.firstCommit || string(s.snapshot) != "incremental"):
		o.kind = postgresSnapshot
	case !read && !isPair && o.at.isZero() && absent(s.lsn):
		return errors.New(`the message's "source" has neither lsn nor a sequence of two positions`)
	case !read && !isPair:
		o.unordered = `lsn alone is not the order of commits; keep the field "sequence" of the messages' source`
	}
	return nil
}
