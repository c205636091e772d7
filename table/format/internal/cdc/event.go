package cdc

import (
	"bytes"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

type action uint8

const (
	nothing action = iota // a heartbeat, a tombstone, a transaction marker
	insert
	update
	remove
	truncate
	ddl
	bootstrapMark // the start or end of one of Maxwell's bootstraps
)

func (a action) hasRows() bool { return a == insert || a == update || a == remove }

// event is what one message says. It points into the message.
type event struct {
	action action
	table  tableName
	rows   []images

	hasFillers bool // the source may log only the old key, and fill the other fields of before
	omitsNulls bool // a field that an update has in before and not in after became NULL
	mayUpdate  bool // the message does not say whether it is an insert or an update
	flattened  bool // the row has Debezium's added fields among its own

	hidesDeletes bool // the flattened row has no field that could mark it as deleted
	isBootstrap  bool // the row is from one of Maxwell's bootstraps

	statement []byte // of DDL, if the message has it
	dropped   bool   // the DDL drops the table, or the database if no table is named
}

// images are a row before and after a change. An update's before may be missing, or hold only some fields.
type images struct{ before, after jsonscan.Value }

// tableName is a source table's database, schema and name. Any may be empty.
type tableName [3][]byte

func (t tableName) String() string { return string(appendDotted(nil, t[:])) }

func (t tableName) clone() tableName {
	return tableName{bytes.Clone(t[0]), bytes.Clone(t[1]), bytes.Clone(t[2])}
}

// appendDotted appends the parts that are not empty, joined by dots.
func appendDotted(dst []byte, parts [][]byte) []byte {
	start := len(dst)
	for _, part := range parts {
		if len(part) > 0 && len(dst) > start {
			dst = append(dst, '.')
		}
		dst = append(dst, part...)
	}
	return dst
}

// dialect reads one maker's messages. All methods but read are about the message last read.
type dialect interface {
	// read fills e, which is empty, from an object.
	read(message jsonscan.Value, e *event) error
	// origin says where in the source's log the message comes from.
	origin() (origin, error)
	// isPlaceholder reports whether v stands for a value that the message leaves out.
	isPlaceholder(v jsonscan.Value) bool
	// isDefault reports whether v is the default that the message states for a field.
	isDefault(name string, v jsonscan.Value) bool
	// appendValue appends a value that is not null.
	appendValue(dst *column.Vector, f *field, v jsonscan.Value) error
	// declared returns the type that the message gives a field, if it gives one.
	declared(name string, exactTypes bool) (schema.Type, bool)
}
