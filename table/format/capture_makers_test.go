package format_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tarnlake/tarn/table/format"
)

// captureMaker writes a source's log as one maker's messages.
type captureMaker struct {
	name     string
	format   format.Format
	position string // the type of the position column, if the maker has an order
	encode   func(logEntry) []string
}

var captureMakers = []captureMaker{
	{"PostgreSQL", format.Debezium, "int64", debeziumEncoder(postgresSource, true, envelopeOf)},
	{"PostgreSQL, flattened", format.Debezium, "string", debeziumEncoder(postgresSource, true, flattenedOf)},
	{"PostgreSQL, in arrival order", format.Debezium, "", debeziumEncoder(postgresSource, true, envelopeOf)},
	{"MySQL", format.Debezium, "int64", debeziumEncoder(mysqlSource, false, envelopeOf)},
	{"MySQL, copies with no position", format.Debezium, "int64", debeziumEncoder(mysqlSourceWithoutCopies, false, envelopeOf)},
	{"SQL Server", format.Debezium, "decimal(38,0)", debeziumEncoder(sqlServerSource, false, envelopeOf)},
	{"Oracle", format.Debezium, "string", debeziumEncoder(oracleSource, false, envelopeOf)},
	{"Maxwell", format.Maxwell, "int64", maxwellEncoder(false)},
	{"Maxwell, without NULLs", format.Maxwell, "decimal(38,0)", maxwellEncoder(true)},
	{"Canal", format.Canal, "", encodeCanal},
}

// fields writes those of a row's values that differ from another row's, or all if there is no other.
func (r *sourceRow) fields(other *sourceRow, numberFormat string, omitNulls bool) string {
	if r == nil {
		return "null"
	}
	values := func(r *sourceRow) []string {
		note := strconv.Quote(r.note)
		if r.note == "" {
			note = "null"
		}
		return []string{fmt.Sprintf(`"id":`+numberFormat, r.id), fmt.Sprintf(`"v":`+numberFormat, r.v), `"body":` + strconv.Quote(r.body), `"note":` + note}
	}
	var kept []string
	for i, value := range values(r) {
		if (other == nil || value != values(other)[i]) && (!omitNulls || !strings.HasSuffix(value, "null")) {
			kept = append(kept, value)
		}
	}
	return "{" + strings.Join(kept, ",") + "}"
}

func postgresSource(e logEntry) []string {
	previous, lsn := "null", strconv.Itoa(e.lsn)
	if e.previousCommit != 0 {
		previous = fmt.Sprintf(`\"%d\"`, e.previousCommit)
	}
	if e.kind == incrementalSnapshot {
		lsn = "null"
	}
	return []string{`connector":"postgresql"`, fmt.Sprintf(`sequence":"[%s,\"%d\"]"`, previous, e.lsn), `lsn":` + lsn}
}

func binlogFile(offset int) (string, int) {
	return fmt.Sprintf("binlog.%06d", 1+offset/1000), offset % 1000
}

func mysqlSource(e logEntry) []string {
	file, offset := binlogFile(e.offset)
	return []string{`connector":"mysql"`, fmt.Sprintf(`file":%q`, file), fmt.Sprint(`pos":`, offset), fmt.Sprint(`row":`, e.row)}
}

func mysqlSourceWithoutCopies(e logEntry) []string {
	if e.kind == incrementalSnapshot {
		return []string{`connector":"mysql"`, `file":""`, `pos":0`, `row":0`}
	}
	return mysqlSource(e)
}

func sqlServerSource(e logEntry) []string {
	return []string{`connector":"sqlserver"`, fmt.Sprintf(`change_lsn":"0001a027:%08x:0002"`, e.lsn), fmt.Sprintf(`commit_lsn":"0001a027:%08x:0005"`, e.commit)}
}

func oracleSource(e logEntry) []string {
	if e.kind == freshSnapshot {
		return []string{`connector":"oracle"`, fmt.Sprintf(`scn":"%d"`, e.lsn), `commit_scn":null`}
	}
	return []string{`connector":"oracle"`, fmt.Sprintf(`scn":"%d"`, e.lsn), fmt.Sprintf(`commit_scn":"%d"`, e.commit)}
}

// envelopeOf takes the source's fields without their opening quotes, so that flattenedOf can give them a prefix.
func envelopeOf(op, before, after string, source []string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"%s},"op":%q}`, before, after, strings.Join(source, `,"`), op)
}

func flattenedOf(op, before, after string, source []string) string {
	if op == "t" { // it comes from a topic that is not flattened
		return envelopeOf(op, before, after, source)
	}
	if op == "d" {
		after = before
	}
	return fmt.Sprintf(`%s,"__op":%q,"__%s,"__deleted":"%t"}`, strings.TrimSuffix(after, "}"), op, strings.Join(source, `,"__`), op == "d")
}

// debeziumEncoder takes keyOnly for a source that logs no more of an old row than its key, nor a body that stays as it is.
func debeziumEncoder(place func(logEntry) []string, keyOnly bool, message func(op, before, after string, source []string) string) func(logEntry) []string {
	return func(e logEntry) (messages []string) {
		snapshot := map[entryKind]string{freshSnapshot: "true", blockingSnapshot: "true", incrementalSnapshot: "incremental"}[e.kind]
		source := append(place(e), `db":"shop"`, `table":"t"`, fmt.Sprint(`ts_ms":`, e.time*1000), fmt.Sprintf(`snapshot":%q`, cmp.Or(snapshot, "false")))
		add := func(op string, before, after *sourceRow) {
			messages = append(messages, message(op, before.fields(nil, "%d", false), after.fields(nil, "%d", false), source))
		}
		for _, row := range e.copied {
			add("r", nil, &row)
		}
		switch {
		case e.kind == tableTruncate:
			add("t", nil, nil)
		case e.kind != rowChange:
		case e.before != nil && e.after != nil && e.before.id == e.after.id:
			before, after := e.before, *e.after
			if keyOnly && before.body == after.body {
				after.body = "__debezium_unavailable_value"
			}
			if keyOnly {
				before = nil
			}
			add("u", before, &after)
		default: // a new key comes as a delete, a tombstone and an insert
			if before := e.before; before != nil {
				if keyOnly {
					before = &sourceRow{id: before.id}
				}
				add("d", before, nil)
				messages = append(messages, "null")
			}
			if e.after != nil {
				add("c", nil, e.after)
			}
		}
		return messages
	}
}

func maxwellEncoder(omitNulls bool) func(logEntry) []string {
	return func(e logEntry) (messages []string) {
		add := func(kind string, time int, rest string) {
			messages = append(messages, fmt.Sprintf(`{"database":"shop","table":"t","type":%q,"ts":%d,%s}`, kind, time, rest))
		}
		file, offset := binlogFile(e.offset)
		place := fmt.Sprintf(`"position":"%s:%d",`, file, offset)
		data := func(row *sourceRow) string { return `"data":` + row.fields(nil, "%d", omitNulls) }
		switch {
		case e.kind == tableTruncate:
			add("table-drop", e.time*1000, place+`"sql":"DROP TABLE t"`)
			add("table-create", e.time*1000, place+`"sql":"CREATE TABLE t (id bigint primary key)"`)
		case e.kind != rowChange:
			add("bootstrap-start", e.time, `"data":{}`)
			for _, row := range e.copied {
				add("bootstrap-insert", e.time, data(&row))
			}
			add("bootstrap-complete", e.time, `"data":{}`)
		case e.before == nil:
			add("insert", e.began, place+data(e.after))
		case e.after == nil:
			add("delete", e.began, place+data(e.before))
		default:
			add("update", e.began, place+data(e.after)+`,"old":`+e.before.fields(e.after, "%d", omitNulls))
		}
		return messages
	}
}

func encodeCanal(e logEntry) (messages []string) {
	add := func(kind, rest string) {
		messages = append(messages, fmt.Sprintf(`{"database":"shop","table":"t","type":%q,"es":%d,%s}`, kind, e.began*1000, rest))
	}
	data := func(row *sourceRow) string { return `"isDdl":false,"data":[` + row.fields(nil, `"%d"`, false) + "]" }
	for _, row := range e.copied {
		add("INIT", data(&row))
	}
	switch {
	case e.kind == tableTruncate:
		add("TRUNCATE", `"isDdl":true,"sql":"truncate table t"`)
	case e.kind != rowChange:
	case e.before == nil:
		add("INSERT", data(e.after))
	case e.after == nil:
		add("DELETE", data(e.before))
	default:
		add("UPDATE", data(e.after)+`,"old":[`+e.before.fields(e.after, `"%d"`, false)+"]")
	}
	return messages
}
