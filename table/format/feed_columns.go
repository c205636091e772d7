package format

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tarnlake/tarn/internal/change"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/jsonscan"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/table/format/internal/cdc"
	"github.com/tarnlake/tarn/table/format/internal/infer"
	"github.com/tarnlake/tarn/table/format/internal/target"
)

// messageColumn is a column that takes something of a message other than its value.
type messageColumn struct {
	flag   string
	kind   schema.Kind // of a column that is added for it
	append func(f *Feed, dst []byte, m *Message, to schema.Type) ([]byte, error)

	name  string
	index int    // in the target
	label []byte // as JSON has it before a value
}

// bind finds the columns in a target. It returns that with those that evolving adds.
func (c MessageColumns) bind(t *target.Target) (_ *target.Target, columns []messageColumn, err error) {
	for _, column := range []messageColumn{
		{name: c.Key, flag: "--key-column", kind: schema.String, append: appendKeyColumn},
		{name: c.Partition, flag: "--partition-column", kind: schema.Int32, append: appendPartition},
		{name: c.Offset, flag: "--offset-column", kind: schema.Int64, append: appendOffset},
		{name: c.Time, flag: "--time-column", kind: schema.TimestampTZ, append: appendTime},
	} {
		if column.name == "" {
			continue
		}
		if t.Evolve && t.Find(column.name) == target.Unknown {
			added := infer.NewColumns(t)
			added.Declare([]string{column.name}, []schema.Type{schema.Of(column.kind)})
			if t, err = added.Target(); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", column.flag, err)
			}
		}
		column.index, column.label = t.Find(column.name), appendLabel(nil, column.name)
		if column.index < 0 {
			return nil, nil, fault.Invalidf("%s: the table has no column %.255q%s", column.flag, column.name, fault.Suggest(column.name, t.Names()))
		} else if fills(columns, column.index) {
			return nil, nil, fault.Invalidf("%s: the column %q is filled by another flag already", column.flag, column.name)
		}
		columns = append(columns, column)
	}
	return t, columns, nil
}

func fills(columns []messageColumn, index int) bool {
	return slices.ContainsFunc(columns, func(c messageColumn) bool { return c.index == index })
}

func appendLabel(dst []byte, name string) []byte {
	return append(jsonscan.AppendQuoted(dst, []byte(name)), ':')
}

// appendColumns appends the fields of the message's columns, of which there is at least one, and a closing brace.
func (f *Feed) appendColumns(dst []byte, m *Message) (_ []byte, err error) {
	for _, c := range f.columns {
		if dst, err = c.append(f, append(dst, c.label...), m, f.typeOf(c.index)); err != nil {
			return nil, fmt.Errorf("%s: %w", c.flag, err)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = '}'
	return dst, nil
}

func appendPartition(_ *Feed, dst []byte, m *Message, _ schema.Type) ([]byte, error) {
	return strconv.AppendInt(dst, int64(m.Partition), 10), nil
}

func appendOffset(_ *Feed, dst []byte, m *Message, _ schema.Type) ([]byte, error) {
	return strconv.AppendInt(dst, m.Offset, 10), nil
}

// appendTime gives a column with no zone the time in UTC, and a number the milliseconds since 1970.
func appendTime(_ *Feed, dst []byte, m *Message, to schema.Type) ([]byte, error) {
	layout := time.RFC3339Nano
	switch {
	case m.Time.Unix() < 0: // as Kafka says that it has none
		return append(dst, "null"...), nil
	case to.IsNumber():
		return strconv.AppendInt(dst, m.Time.UnixMilli(), 10), nil
	case to.Kind == schema.Date:
		layout = time.DateOnly
	case to.Kind == schema.Timestamp:
		layout = "2006-01-02T15:04:05.999999999"
	}
	return append(m.Time.UTC().AppendFormat(append(dst, '"'), layout), '"'), nil
}

// keyOf returns a message's key as plain JSON. One that has no schema, and is not a JSON string, object or array, is text.
func (f *Feed) keyOf(m *Message) (key jsonscan.Value, _ error) {
	s, err := f.schemaOf(m.KeySchema)
	if err != nil {
		return key, err
	}
	if !utf8.Valid(m.Key) || len(m.Key) > 0 && m.Key[0] == 0 {
		return key, fmt.Errorf("the key %.40q is not text, and has no schema in a registry, so only a binary column takes it", m.Key)
	}
	key, err = jsonscan.Parse(m.Key)
	if err != nil || s == nil && key.Kind != jsonscan.String && key.Kind != jsonscan.Object && key.Kind != jsonscan.Array {
		return jsonscan.Parse(jsonscan.AppendQuoted(nil, m.Key))
	}
	if s == nil {
		key, s = cdc.Unwrap(key)
	}
	plain, err := s.AppendPlain(nil, key)
	if err != nil {
		return key, err
	}
	return jsonscan.Parse(plain)
}

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}

func appendKeyColumn(f *Feed, dst []byte, m *Message, to schema.Type) ([]byte, error) {
	if m.Key == nil {
		return append(dst, "null"...), nil
	} else if to.Kind == schema.Binary {
		return appendBase64(dst, m.keyBytes()), nil
	}
	key, err := f.keyOf(m)
	if key.Kind == jsonscan.Object && to.Kind != schema.String && to.Kind != schema.JSON && !to.IsNested() { // only a field can fit
		if field := f.fieldFor(key, f.target.Find(f.options.Columns.Key)); field.Kind != jsonscan.Missing {
			key = field
		}
	}
	return appendValueOf(dst, key, to), err
}

// appendValueOf appends a whole key as the value of one column.
func appendValueOf(dst []byte, key jsonscan.Value, to schema.Type) []byte {
	if to.Kind == schema.String && (key.Kind == jsonscan.Object || key.Kind == jsonscan.Array) {
		return jsonscan.AppendQuoted(dst, key.Raw)
	}
	return append(dst, key.Raw...)
}

// fieldFor returns the value that an object has for a column, which may be Missing.
func (f *Feed) fieldFor(object jsonscan.Value, column int) jsonscan.Value {
	for name, value := range object.Members() {
		if text, _ := name.Text(); f.target.Find(string(text)) == column {
			return value
		}
	}
	return jsonscan.Value{}
}

// appendDelete appends the row that a tombstone comes to. Its key has a field for each column of the table's key, or is the value
// of the only one.
func (f *Feed) appendDelete(dst []byte, m *Message) (_ []byte, err error) {
	var needed []int
	for i, c := range f.target.Columns {
		if c.Key && !fills(f.columns, i) {
			needed = append(needed, i)
		}
	}
	dst = append(dst, '{')
	switch {
	case !f.target.Keyed:
		return nil, errors.New("a tombstone deletes by key, and the table has none")
	case m.Key == nil:
		return nil, errors.New("the message has neither a value nor a key")
	case len(needed) > 0:
		if dst, err = f.appendKeyFields(dst, m, needed); err != nil {
			return nil, err
		}
	}
	if name := f.target.OpColumn; name != "" {
		dst = append(appendLabel(dst, name), `"1"`...) // which a column of any type takes, and which says deleted
	} else {
		dst = jsonscan.AppendQuoted(appendLabel(dst, change.OpField), []byte(change.Delete.String()))
	}
	if len(f.columns) == 0 {
		return append(dst, '}'), nil
	}
	return f.appendColumns(append(dst, ','), m)
}

// appendKeyFields appends the fields that a message's key has for some columns, with a comma after each.
func (f *Feed) appendKeyFields(dst []byte, m *Message, needed []int) ([]byte, error) {
	key, err := f.keyOf(m)
	switch first := f.target.Columns[needed[0]]; {
	case err == nil && key.Kind == jsonscan.Object:
		for _, column := range needed {
			name, value := f.target.Columns[column].Name, f.fieldFor(key, column)
			if value.Kind == jsonscan.Missing {
				return nil, fmt.Errorf("the tombstone's key %.40s has no field %q", key.Raw, name)
			}
			dst = append(append(appendLabel(dst, name), value.Raw...), ',')
		}
		return dst, nil
	case len(needed) == 1 && first.Type.Kind == schema.Binary && m.KeySchema == "":
		return append(appendBase64(appendLabel(dst, first.Name), m.Key), ','), nil
	case len(needed) == 1:
		return append(appendValueOf(appendLabel(dst, first.Name), key, first.Type), ','), err
	case err == nil:
		err = fmt.Errorf("the tombstone's key %.40s is not a JSON object, as it must be for a key of %d columns", key.Raw, len(needed))
	}
	return nil, err
}
