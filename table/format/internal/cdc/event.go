package cdc

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

type action uint8

const (
	nothing action = iota // DDL, a heartbeat, a tombstone
	insert
	update
	remove
	truncate
)

// event is what one message says. It points into the message.
type event struct {
	action action
	table  [3][]byte // its database, schema and name; any may be empty
	rows   []images
}

// images are a row before and after a change. An update's before may be missing, or hold only some fields.
type images struct {
	before, after jsonscan.Value
	mayBeFiller   bool // the source may log only the old key, and fill before's other fields with zeros
}

// dialect reads one maker's messages. All methods but read are about the message last read.
type dialect interface {
	// read fills e, which is empty, from an object.
	read(message jsonscan.Value, e *event) error
	// position returns, in decimal digits, a number that rises along the source's log.
	position(dst []byte) ([]byte, error)
	// isPlaceholder reports whether v stands for a value that the message leaves out.
	isPlaceholder(v jsonscan.Value) bool
	// appendValue appends a value that is not null.
	appendValue(dst *column.Vector, f *field, v jsonscan.Value) error
	// declared returns the type that the message gives a field, if it gives one.
	declared(name string) (schema.Type, bool)
}

// content returns the content of a string, nothing for null, and any other value as it is written.
func content(v jsonscan.Value) []byte {
	switch v.Kind {
	case jsonscan.String:
		if text, err := v.Text(); err == nil {
			return text
		}
	case jsonscan.Null:
		return nil
	}
	return v.Raw
}

// member returns the value of an object's field, or one of kind Missing.
func member(object jsonscan.Value, field string) jsonscan.Value {
	for key, value := range object.Members() {
		if string(content(key)) == field {
			return value
		}
	}
	return jsonscan.Value{}
}

func absent(v jsonscan.Value) bool { return v.Kind == jsonscan.Missing || v.Kind == jsonscan.Null }

// appendTable appends the parts of a table's name, joined by dots.
func appendTable(dst []byte, parts [][]byte) []byte {
	start := len(dst)
	for _, part := range parts {
		if len(part) > 0 && len(dst) > start {
			dst = append(dst, '.')
		}
		dst = append(dst, part...)
	}
	return dst
}

// truncates reports whether a statement is a TRUNCATE, perhaps after comments.
func truncates(statement []byte) bool {
	for statement = bytes.TrimSpace(statement); bytes.HasPrefix(statement, []byte("/*")); statement = bytes.TrimSpace(statement) {
		_, statement, _ = bytes.Cut(statement, []byte("*/"))
	}
	const word = "truncate"
	return bytes.EqualFold(statement[:min(len(word), len(statement))], []byte(word))
}

func oneOf(word []byte, words string) bool {
	return slices.Contains(strings.Fields(words), string(word))
}
