package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
)

var mysqlKinds = map[string]schema.Kind{
	"tinyint": schema.Int32, "smallint": schema.Int32, "mediumint": schema.Int32, "int": schema.Int32, "integer": schema.Int32,
	"year": schema.Int32, "bigint": schema.Int64, "bit": schema.Int64, "float": schema.Float32, "double": schema.Float64,
	"decimal": schema.Decimal, "date": schema.Date, "datetime": schema.Timestamp, "timestamp": schema.Timestamp, "json": schema.JSON,
	"binary": schema.Binary, "varbinary": schema.Binary,
	"tinyblob": schema.Binary, "blob": schema.Binary, "mediumblob": schema.Binary, "longblob": schema.Binary,
}

// mysqlType is a field's type, as Canal's "mysqlType" declares it.
type mysqlType struct {
	schema.Type
	base    string   // such as varchar
	members []string // of an enum or a set
}

var quotedMember = regexp.MustCompile(`'((?:[^']|'')*)'`)

func parseMySQLType(declaration string) mysqlType {
	sized, modifiers, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(declaration), ", ", ","), " ")
	t := mysqlType{Type: schema.Of(schema.String)}
	t.base, _, _ = strings.Cut(sized, "(")
	switch kind, known := mysqlKinds[t.base]; {
	case t.base == "enum" || t.base == "set":
		for _, match := range quotedMember.FindAllStringSubmatch(declaration, -1) {
			t.members = append(t.members, strings.ReplaceAll(match[1], "''", "'"))
		}
	case kind == schema.Int32 && strings.Contains(modifiers, "unsigned"):
		t.Type = schema.Of(schema.Int64)
	case kind == schema.Int64 && strings.Contains(modifiers, "unsigned"), sized == "bit(64)":
		t.Type = schema.Type{Kind: schema.Decimal, Precision: 20}
	case kind == schema.Decimal:
		if decimal, err := schema.ParseType(sized); err == nil {
			t.Type = decimal
		}
	case known:
		t.Type = schema.Of(kind)
	}
	return t
}

// mysqlTypes is the types of a row's fields. Messages repeat them, so they are read only when they are needed and
// have changed.
type mysqlTypes struct {
	raw    []byte
	fields map[string]mysqlType // nil until raw is read
}

func (m *mysqlTypes) update(types jsonscan.Value) {
	if !bytes.Equal(types.Raw, m.raw) {
		m.raw, m.fields = append(m.raw[:0], types.Raw...), nil
	}
}

// of returns the zero type for a field that has none.
func (m *mysqlTypes) of(field string) mysqlType {
	if m.fields == nil && len(m.raw) > 0 {
		m.fields = map[string]mysqlType{}
		types, _ := jsonscan.Parse(m.raw) // it was scanned with its message
		for key, value := range types.Members() {
			if declaration := content(value); len(declaration) > 0 {
				m.fields[string(content(key))] = parseMySQLType(string(declaration))
			}
		}
	}
	return m.fields[field]
}

func (c *canal) declared(field string, exactTypes bool) (schema.Type, bool) {
	t := c.types.of(field)
	if exact, err := schema.ParseType(t.base); exactTypes && err == nil && (t.base == "time" || t.base == "uuid") {
		return exact, true
	}
	return t.Type, t.Kind != 0
}

func (c *canal) appendValue(dst *column.Vector, f *field, v jsonscan.Value) error {
	if dst.Type.Kind != schema.Binary && dst.Type.Kind != schema.String || v.Kind != jsonscan.String {
		return f.appendEmbedded(dst, v)
	}
	switch t := c.types.of(f.name); {
	case t.members != nil:
		names, err := t.memberNames(content(v))
		if err != nil {
			return err
		}
		return f.appendBytes(dst, names)
	case dst.Type.Kind == schema.String && t.Kind != schema.Binary:
		return f.appendPlain(dst, v)
	case strings.HasSuffix(t.base, "char") || strings.HasSuffix(t.base, "text"):
		return f.appendBytes(dst, content(v))
	}
	decoded, err := charmap.ISO8859_1.NewEncoder().Bytes(content(v))
	switch {
	case err != nil && dst.Type.Kind == schema.String:
		return f.appendPlain(dst, v)
	case err != nil:
		return errors.New("the value is text, not bytes as Canal writes them (ISO-8859-1); use a string column")
	case dst.Type.Kind == schema.String && !utf8.Valid(decoded):
		return errors.New("the value is bytes that are not UTF-8; use a binary column")
	}
	return f.appendBytes(dst, decoded)
}

// memberNames returns the text of an enum, which Canal sends as its number from 1, or of a set, which it sends as bits.
func (t mysqlType) memberNames(value []byte) ([]byte, error) {
	n, err := strconv.ParseUint(string(value), 10, 64)
	switch {
	case err != nil: // a full copy has the text
		return value, nil
	case n == 0:
		return nil, nil
	case t.base == "enum" && n <= uint64(len(t.members)):
		return []byte(t.members[n-1]), nil
	case t.base == "enum" || n>>len(t.members) != 0:
		return nil, fmt.Errorf("%d is beyond the %d members of the source's %s; an integer column takes the number itself", n, len(t.members), t.base)
	}
	var names []string
	for i, name := range t.members {
		if n>>i&1 == 1 {
			names = append(names, name)
		}
	}
	return []byte(strings.Join(names, ",")), nil
}
