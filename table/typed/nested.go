package typed

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/schema"
)

// nestedKind returns the nested kind that goes with a Go type, or 0.
func nestedKind(t reflect.Type) schema.Kind {
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return schema.List
	case reflect.Map:
		return schema.Map
	case reflect.Struct:
		return schema.Struct
	default:
		return 0
	}
}

// goesAsJSON reports whether only its JSON tells how a Go type fits a column of a nested kind.
func goesAsJSON(t reflect.Type, to schema.Kind) bool {
	switch own := nestedKind(t); {
	case t.Kind() == reflect.Interface:
		return t.NumMethod() == 0
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return !isTime(t)
	case own == schema.Map && to == schema.Struct:
		return true
	default:
		return own == to && own != schema.Struct && t.Elem().Kind() == reflect.Interface
	}
}

// partsOf is fieldsOf for a struct within a nested value, where a json tag counts too.
func partsOf(t reflect.Type) (parts []field, _ error) {
	fields, err := fieldsOf(t)
	for _, f := range fields {
		name, tagged := cast.FieldName(f.declared)
		if tagged {
			f.column = name
		}
		if name != "" {
			parts = append(parts, f)
		}
	}
	return parts, err
}

// findField is findColumn among the fields of a struct. It returns a place, or -1.
func (f field) findField(t schema.Type) int {
	c, err := f.findColumn(asColumns(t))
	if err != nil {
		return t.FindField(f.columnName())
	}
	return t.FieldIndex(c.Name)
}

func asColumns(t schema.Type) []schema.Column {
	columns := make([]schema.Column, len(t.Fields()))
	for i, f := range t.Fields() {
		columns[i] = schema.Column{Name: f.Name, Type: f.Type}
	}
	return columns
}

// exactType returns the uuid or nested type for a Go type that is within some others, or the zero Type if it has neither.
func exactType(t reflect.Type, within []reflect.Type) (exact schema.Type) {
	native, _ := nativeCodec(t, schema.Type{}, false)
	kind := nestedKind(t)
	part := func(inner reflect.Type) schema.Type {
		inner, _ = valueWithin(inner, fieldPath{})
		return field{goType: inner}.partType(true, append(within, t))
	}
	switch {
	case isUUID(t) && t.Name() == "UUID":
		exact = schema.Of(schema.UUID)
	case native.encode != nil, kind == 0, goesAsJSON(t, kind), slices.Contains(within, t):
	case kind == schema.List:
		exact, _ = schema.ListOf(part(t.Elem()))
	case kind == schema.Map:
		exact, _ = schema.MapOf(part(t.Key()), part(t.Elem()))
	default:
		parts, _ := partsOf(t)
		fields := make([]schema.Field, len(parts))
		for i, f := range parts {
			fields[i] = schema.Field{Name: f.columnName(), Type: f.partType(true, append(within, t))}
		}
		exact, _ = schema.StructOf(fields)
	}
	return exact
}

// partType returns the type for a new field of a nested value, or the zero Type if none holds it.
func (f field) partType(exactTypes bool, within []reflect.Type) schema.Type {
	if exactTypes && f.typ.Kind == 0 {
		f.typ = exactType(f.goType, within)
	}
	if f.typ.Kind != 0 {
		return f.typ
	}
	c, _ := codecOf(f.goType, f.typ, false)
	return c.typ
}
