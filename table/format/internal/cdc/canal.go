package cdc

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

// canalActions has Canal's event types, the INIT of a full copy, and the watermark of TiCDC.
var canalActions = map[string]action{
	"INSERT": insert, "INIT": insert, "UPDATE": update, "DELETE": remove, "TRUNCATE": truncate,
	"CREATE": nothing, "ALTER": nothing, "ERASE": nothing, "QUERY": nothing, "RENAME": nothing, "CINDEX": nothing, "DINDEX": nothing,
	"GTID": nothing, "XACOMMIT": nothing, "XAROLLBACK": nothing, "MHEARTBEAT": nothing, "TIDB_WATERMARK": nothing,
}

// canal reads Canal's flat messages, which have any number of rows, and every value in a string.
type canal struct{ types, executed, tidb jsonscan.Value }

func (c *canal) read(message jsonscan.Value, e *event) error {
	var data, old jsonscan.Value
	var kind, statement []byte
	var isDDL, known bool
	*c = canal{}
	for key, value := range message.Members() {
		switch string(content(key)) {
		case "database":
			e.table[0] = content(value)
		case "table":
			e.table[2] = content(value)
		case "type":
			kind = content(value)
		case "isDdl":
			isDDL = string(content(value)) == "true"
		case "sql":
			statement = content(value)
		case "data":
			data = value
		case "old":
			old = value
		case "mysqlType":
			c.types = value
		case "es":
			c.executed = value
		case "_tidb":
			c.tidb = value
		}
	}
	e.action, known = canalActions[string(kind)]
	switch {
	case e.action == truncate || truncates(statement):
		e.action = truncate
	case isDDL:
		e.action = nothing
	case kind == nil:
		return errors.New(`the message has no "type", so it is not Canal's; check --format`)
	case !known:
		return fmt.Errorf("the type %.40q is not one of Canal's; check --format", kind)
	case e.action != nothing:
		return canalRows(e, data, old)
	}
	return nil
}

func canalRows(e *event, data, old jsonscan.Value) error {
	if data.Kind != jsonscan.Array || old.Kind != jsonscan.Array && !absent(old) {
		return errors.New(`"data" and "old" must be arrays of rows; Canal logs rows only with binlog_format=ROW`)
	}
	for row := range data.Elements() {
		if e.action == remove {
			e.rows = append(e.rows, images{before: row})
		} else {
			e.rows = append(e.rows, images{after: row})
		}
	}
	if e.action != update {
		return nil
	}
	n := 0
	for row := range old.Elements() {
		if n < len(e.rows) {
			e.rows[n].before = row
		}
		n++
	}
	if n != 0 && n != len(e.rows) {
		return fmt.Errorf(`"data" has %d rows and "old" has %d, so they cannot be paired`, len(e.rows), n)
	}
	return nil
}

// position is the time at which the change ran, since a flat message does not say where in the log it was.
func (c *canal) position(dst []byte) ([]byte, error) {
	if commit := member(c.tidb, "commitTs"); !absent(commit) {
		return appendSequenceNumber(dst, content(commit))
	}
	if absent(c.executed) {
		return nil, errors.New(`the message has no "es", the time of the change`)
	}
	return appendSequenceNumber(dst, content(c.executed))
}

func (*canal) isPlaceholder(jsonscan.Value) bool { return false }

func (*canal) appendValue(dst *column.Vector, f *field, v jsonscan.Value) error {
	if dst.Type.Kind != schema.Binary || v.Kind != jsonscan.String {
		return f.appendEmbedded(dst, v)
	}
	decoded, err := charmap.ISO8859_1.NewEncoder().Bytes(content(v))
	if err != nil {
		return errors.New("the value is text, not bytes as Canal writes them (ISO-8859-1); use a string column")
	}
	return f.appendBytes(dst, decoded)
}

var mysqlKinds = map[string]schema.Kind{
	"tinyint": schema.Int32, "smallint": schema.Int32, "mediumint": schema.Int32, "int": schema.Int32, "integer": schema.Int32,
	"year": schema.Int32, "bigint": schema.Int64, "bit": schema.Int64, "float": schema.Float32, "double": schema.Float64,
	"decimal": schema.Decimal, "date": schema.Date, "datetime": schema.Timestamp, "timestamp": schema.Timestamp, "json": schema.JSON,
	"binary": schema.Binary, "varbinary": schema.Binary,
	"tinyblob": schema.Binary, "blob": schema.Binary, "mediumblob": schema.Binary, "longblob": schema.Binary,
}

func (c *canal) declared(field string) (schema.Type, bool) {
	declaration := strings.ToLower(string(content(member(c.types, field))))
	sized, modifiers, _ := strings.Cut(strings.ReplaceAll(declaration, ", ", ","), " ")
	base, _, _ := strings.Cut(sized, "(")
	switch kind, known := mysqlKinds[base]; {
	case kind == schema.Int32 && strings.Contains(modifiers, "unsigned"):
		return schema.Of(schema.Int64), true
	case kind == schema.Int64 && strings.Contains(modifiers, "unsigned"):
		return schema.Type{Kind: schema.Decimal, Precision: 20}, true
	case kind == schema.Decimal:
		if t, err := schema.ParseType(sized); err == nil {
			return t, true
		}
	case known:
		return schema.Of(kind), true
	}
	return schema.Of(schema.String), declaration != ""
}
