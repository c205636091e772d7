package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/manifest"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// Key identifies a row: one value for each column of the table's key, in order. A value is any Go value that
// fits its column, or a string that holds its text ("42", "2024-03-01", base64 for binary).
type Key []any

// keyColumns is some keys by column, in the types of a schema.
type keyColumns []*column.Vector

func castKeys(t *manifest.Table, s *schema.Schema, keys ...Key) (keyColumns, error) {
	if !s.Keyed() {
		return nil, fault.Invalidf("table %q has no key to look rows up by; scan it with a filter", t.Name)
	}
	for _, key := range keys {
		if len(key) != len(s.Key) {
			return nil, fault.Invalidf("table %q has the key (%s), so give a value for each of those: %d, not %d",
				t.Name, strings.Join(s.Names(s.Key), ", "), len(s.Key), len(key))
		}
	}
	vectors := make(keyColumns, len(s.Key))
	for i, id := range s.Key {
		c := s.ByID(id)
		vectors[i] = column.Get(c.Type)
		for _, key := range keys {
			if err := cast.Value(vectors[i], key[i], true); err != nil {
				if row, ok := errors.AsType[*fault.Row](err); ok {
					err = row.Err
				}
				return nil, fault.Invalidf("key column %q: %w", c.Name, err)
			}
		}
		if !s.NullableKey && vectors[i].Nulls() > 0 {
			return nil, fault.Invalidf("key column %q cannot be NULL", c.Name)
		}
	}
	return vectors, nil
}

func (k keyColumns) free() {
	for _, v := range k {
		v.Free()
	}
}

// describe shows the first row of some columns, as in `day=2024-03-01, id=7`.
func describe(names []string, values []*column.Vector) string {
	parts := make([]string, len(values))
	for i, v := range values {
		switch {
		case v.IsNull(0):
			parts[i] = names[i] + "=NULL"
		case v.Type.Kind == schema.String:
			parts[i] = fmt.Sprintf("%s=%.200q", names[i], v.Bytes(0))
		default:
			parts[i] = fmt.Sprintf("%s=%.200s", names[i], text.Append(nil, v, 0))
		}
	}
	return strings.Join(parts, ", ")
}
