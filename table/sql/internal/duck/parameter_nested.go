//go:build cgo

package duck

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/limit"
	"github.com/tarnlake/tarn/internal/schema"
)

// composite is a parameter that is a struct, which has names, or a map, which has keys.
type composite struct {
	names        []string
	keys, values []any
}

// normalize is Normalize for a value within so many others.
func normalize(param any, depth int) (any, error) {
	value, err := scalar(param)
	r := reflect.ValueOf(param)
	switch _, own := param.(driver.Valuer); {
	case err == nil || own:
		return value, err
	case depth > 2*limit.TypeDepth:
		return nil, fmt.Errorf("a %T nests too deep, or refers to itself", param)
	case r.Kind() == reflect.Pointer:
		return normalize(r.Elem().Interface(), depth+1)
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		list := make([]any, r.Len())
		for i := range list {
			if list[i], err = normalize(r.Index(i).Interface(), depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	case r.Kind() == reflect.Map:
		return normalizeMap(r, depth)
	case r.Kind() == reflect.Struct:
		if c, err := normalizeStruct(r, depth); err != nil || c.names != nil {
			return c, err
		}
	}
	return nil, err
}

func normalizeStruct(r reflect.Value, depth int) (c composite, _ error) {
	for _, f := range reflect.VisibleFields(r.Type()) {
		name, _ := cast.FieldName(f)
		if name == "" {
			continue
		}
		var value any
		if field, err := r.FieldByIndexErr(f.Index); err == nil { // or else it is in an embedded struct that is nil
			if value, err = normalize(field.Interface(), depth+1); err != nil {
				return c, fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
		c.names, c.values = append(c.names, name), append(c.values, value)
	}
	return c, nil
}

// normalizeMap makes a struct of a map[string]any, whose values need not be of one type.
func normalizeMap(r reflect.Value, depth int) (any, error) {
	if r.IsNil() {
		return nil, nil
	}
	var c composite
	for _, k := range cast.SortedKeys(r) {
		key, err := scalar(k.Interface())
		if err != nil || key == nil || !r.MapIndex(k).IsValid() {
			return nil, cmp.Or(err, errors.New("a map's key cannot be nil or NaN"))
		}
		value, err := normalize(r.MapIndex(k).Interface(), depth+1)
		if err != nil {
			return nil, err
		}
		if c.values = append(c.values, value); k.Kind() == reflect.String && r.Type().Elem().Kind() == reflect.Interface {
			c.names = append(c.names, k.String())
		} else {
			c.keys = append(c.keys, key)
		}
	}
	return c, nil
}

// shape is the type that some parameters have in common.
type shape struct {
	sample any      // one of them that is not nil
	parts  []*shape // of a list's elements, a map's keys and values, or a struct's fields
}

func (s *shape) add(param any) error {
	if param == nil {
		return nil
	}
	c, _ := param.(composite)
	if first, _ := s.sample.(composite); s.sample == nil {
		s.sample = param
	} else if reflect.TypeOf(param) != reflect.TypeOf(s.sample) {
		return fmt.Errorf("a list holds both %T and %T", s.sample, param)
	} else if !slices.Equal(c.names, first.names) {
		return fmt.Errorf("a list holds a struct of %q and another of %q", first.names, c.names)
	}
	for i, name := range c.names {
		if schema.CheckName("field", name) != nil || slices.ContainsFunc(c.names[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
			return fmt.Errorf("a struct cannot have a field named %.40q, or have it twice", name)
		}
	}
	for i, values := range partsOf(param) {
		if i == len(s.parts) {
			s.parts = append(s.parts, new(shape))
		}
		for _, value := range values {
			if err := s.parts[i].add(value); err != nil {
				return err
			}
		}
	}
	return nil
}

// partsOf returns a parameter's values for each part of its shape.
func partsOf(param any) [][]any {
	switch x := param.(type) {
	case []any:
		return [][]any{x}
	case composite:
		if x.names == nil {
			return [][]any{x.keys, x.values}
		}
		return slices.Collect(slices.Chunk(x.values, 1))
	}
	return nil
}

// logicalType returns a type that the caller destroys.
func (s *shape) logicalType() api.LogicalType {
	parts := make([]api.LogicalType, len(s.parts))
	for i, part := range s.parts {
		parts[i] = part.logicalType()
		defer api.DestroyLogicalType(&parts[i])
	}
	switch c, _ := s.sample.(composite); {
	case c.names != nil:
		return api.CreateStructType(parts, c.names)
	case len(parts) == 1:
		return api.CreateListType(parts[0])
	case len(parts) == 2:
		return api.CreateMapType(parts[0], parts[1])
	}
	value := valueOf(s.sample)
	defer api.DestroyValue(&value)
	return api.CreateLogicalType(api.GetTypeId(api.GetValueType(value)))
}

// valueOf returns a parameter of this shape as a value that the caller destroys.
func (s *shape) valueOf(param any) api.Value {
	parts := partsOf(param)
	if parts == nil {
		return valueOf(param)
	}
	values := make([][]api.Value, len(parts))
	for i, part := range parts {
		values[i] = make([]api.Value, len(part))
		for j := range part {
			values[i][j] = s.parts[i].valueOf(part[j])
			defer api.DestroyValue(&values[i][j])
		}
	}
	c, isComposite := param.(composite)
	if !isComposite {
		element := s.parts[0].logicalType()
		defer api.DestroyLogicalType(&element)
		return api.CreateListValue(element, values[0])
	}
	t := s.logicalType()
	defer api.DestroyLogicalType(&t)
	if c.names == nil {
		return api.CreateMapValue(t, values[0], values[1])
	}
	return api.CreateStructValue(t, slices.Concat(values...))
}
