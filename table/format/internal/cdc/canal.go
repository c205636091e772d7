package cdc

import (
	"errors"
	"fmt"

	"github.com/tarnlake/tarn/internal/jsonscan"
)

// canalActions has Canal's event types, the INIT of a full copy, and the watermark of TiCDC.
var canalActions = map[string]action{
	"INSERT": insert, "INIT": insert, "UPDATE": update, "DELETE": remove, "TRUNCATE": truncate,
	"CREATE": ddl, "ALTER": ddl, "ERASE": ddl, "QUERY": ddl, "RENAME": ddl, "CINDEX": nothing, "DINDEX": nothing,
	"GTID": nothing, "XACOMMIT": nothing, "XAROLLBACK": nothing, "MHEARTBEAT": nothing, "TIDB_WATERMARK": nothing,
}

// canal reads Canal's flat messages, which have any number of rows, and every value in a string.
type canal struct {
	executed, tidb jsonscan.Value
	types          mysqlTypes
}

func (c *canal) read(message jsonscan.Value, e *event) error {
	var data, old, types jsonscan.Value
	var kind []byte
	var isDDL, known bool
	c.executed, c.tidb = jsonscan.Value{}, jsonscan.Value{}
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
			e.statement = content(value)
		case "data":
			data = value
		case "old":
			old = value
		case "mysqlType":
			types = value
		case "es":
			c.executed = value
		case "_tidb":
			c.tidb = value
		}
	}
	e.action, known = canalActions[string(kind)]
	switch {
	case e.action == truncate && len(e.statement) == 0:
	case e.action == truncate || e.action == ddl || isDDL: // TiCDC calls it TRUNCATE also where only a partition goes
		e.action, e.dropped = ddl, string(kind) == "ERASE" && len(e.statement) == 0
	case kind == nil:
		return errors.New(`the message has no "type", so it is not Canal's; check --format`)
	case !known:
		return fmt.Errorf("the type %.40q is not one of Canal's; check --format", kind)
	case e.action != nothing:
		c.types.update(types)
		return canalRows(e, data, old)
	}
	return nil
}

func canalRows(e *event, data, old jsonscan.Value) error {
	if e.action == remove && absent(data) {
		data = old
	}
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

// origin gives the time at which the change ran, since a flat message does not say where in the log it was.
func (c *canal) origin() (o origin, err error) {
	at := member(c.tidb, "commitTs")
	if absent(at) {
		at, o.unordered = c.executed, `Canal's "es" is when a statement began, not the order of commits; use a table with no ordering column`
	}
	if absent(at) {
		return o, errors.New(`the message has no "es", the time of the change`)
	}
	o.at, err = parsePosition(content(at))
	o.stated = o.at
	return o, err
}

func (*canal) isPlaceholder(jsonscan.Value) bool     { return false }
func (*canal) isDefault(string, jsonscan.Value) bool { return false }
