package cast

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// Array returns a's values as type to. The vector may share a's memory: it is valid while a is, and must
// not be changed or freed. If exact, digits finer than a microsecond are refused.
func Array(a arrow.Array, to schema.Type, exact bool) (v *column.Vector, err error) {
	// Arrow checks no buffer against its array's length, so a malformed array shows as an index out of range.
	defer func() {
		if cause := recover(); cause != nil {
			v, err = nil, malformed(0, cause)
		}
	}()
	if typeTooDeep(a.DataType(), mostSteps) {
		return nil, &fault.Row{Err: errNested}
	}
	if to.IsNested() {
		return nestedArray(a, to, exact)
	}
	if v, err = natural(a, to, exact); err != nil {
		return nil, err
	}
	return Vector(v, to, exact)
}

// Natural returns the column type that is nearest to an Arrow field's. Unlike schema.TypeOf, it has one for every field.
func Natural(f arrow.Field) schema.Type {
	t, err := schema.TypeOf(f)
	if err != nil || schema.IsUUID(f) && t.Kind != schema.UUID {
		return schema.Of(schema.String)
	}
	return t
}

// UUIDs returns 16-byte values as UUIDs. Any other value is read as text.
func UUIDs(v *column.Vector) (*column.Vector, error) {
	to := schema.Of(schema.UUID)
	if v.Type.Width() > 0 {
		return Vector(v, to, false)
	}
	out, bad := mapRows(v, to, func(i int) (column.Int128, bool) {
		if value := v.Bytes(i); len(value) == 16 {
			return column.UUIDOf(value), true
		}
		return text.UUID(v.Bytes(i))
	})
	if bad >= 0 {
		return nil, refuse(bad, "%s is not a uuid: it has %d bytes, not 16", text.Quote(text.Append(nil, v, bad)), len(v.Bytes(bad)))
	}
	return out, nil
}

// Field is Array for a column of a batch. It heeds what the field's metadata says of the values, and names the
// column in an error.
func Field(f arrow.Field, a arrow.Array, to schema.Type, exact bool) (v *column.Vector, err error) {
	if schema.IsUUID(f) && to.Kind != schema.Binary {
		if v, err = Array(a, schema.Of(schema.UUID), exact); err == nil {
			v, err = Vector(v, to, exact)
		}
	} else {
		v, err = Array(a, to, exact)
	}
	if bad, ok := errors.AsType[*fault.Row](err); ok {
		bad.Column = f.Name
	}
	return v, err
}

func malformed(row int, cause any) error {
	return &fault.Row{Row: row, Err: fmt.Errorf("the Arrow array is malformed: %v", cause)}
}

func refuse(row int, format string, args ...any) error {
	return &fault.Row{Row: row, Err: fmt.Errorf(format, args...)}
}

var errTooLarge = errors.New("one column of the batch holds over 2 GiB; write it in smaller batches")

// natural returns a's values in the type nearest to a's own, unchecked. The type that they are bound for
// matters only where there are two such types.
func natural(a arrow.Array, to schema.Type, exact bool) (*column.Vector, error) {
	v, err := load(a)
	if err != nil {
		return nil, err
	}
	return interpretLoaded(v, a.DataType(), to, exact)
}

// interpretLoaded is the rest of natural, for what load returned for an array of type t. It comes last so that an entry
// of a dictionary that no row uses cannot be refused.
func interpretLoaded(v *column.Vector, t arrow.DataType, to schema.Type, exact bool) (*column.Vector, error) {
	for {
		switch inner := t.(type) {
		case *arrow.DictionaryType:
			t = inner.ValueType
		case *arrow.RunEndEncodedType:
			t = inner.Encoded()
		case arrow.ExtensionType:
			if schema.IsUUID(arrow.Field{Type: inner}) && to.Kind != schema.Binary {
				return UUIDs(v)
			}
			t = inner.StorageType()
		default:
			if d, ok := t.(*arrow.DurationType); ok && to.Kind == schema.String {
				return Durations(v, d.Unit)
			}
			return interpret(v, t, to, exact)
		}
	}
}

// interpret converts the counts that load returned for a time of Arrow type t to microseconds, days or text.
func interpret(v *column.Vector, t arrow.DataType, to schema.Type, exact bool) (*column.Vector, error) {
	switch t := t.(type) {
	case *arrow.TimestampType:
		return Timestamps(v, t.Unit, exact)
	case *arrow.Time32Type:
		return Clocks(v, t.Unit, to, exact)
	case *arrow.Time64Type:
		return Clocks(v, t.Unit, to, exact)
	case *arrow.Date64Type:
		v, err := Timestamps(v, arrow.Millisecond, exact)
		if err != nil {
			return nil, err
		}
		return Vector(v, schema.Of(schema.Date), exact)
	default:
		return v, nil
	}
}

// load returns a's values with their encoding undone. Times are still in a's unit.
func load(a arrow.Array) (*column.Vector, error) {
	switch a := a.(type) {
	case *array.Null:
		v := column.New(schema.Of(schema.String))
		v.AppendNulls(a.Len())
		return v, nil
	case array.ExtensionArray:
		v, err := load(a.Storage())
		if err == nil && v.Type.Kind == schema.String && a.ExtensionType().ExtensionName() == "arrow.json" {
			v.Type.Kind = schema.JSON
		}
		return v, err
	case *array.Dictionary:
		return loadDictionary(a)
	case *array.RunEndEncoded:
		return loadRuns(a)
	case array.Union:
		return unionJSON(a)
	}
	if data := a.Data(); a.Len() > 0 && a.NullN() > 0 && data.Buffers()[0].Len()*8 < data.Offset()+a.Len() {
		return nil, malformed(0, "its validity bitmap is too short")
	}
	switch a := a.(type) {
	case *array.Map:
		return mapJSON(a)
	case array.ListLike:
		return listJSON(a)
	case *array.Struct:
		return structJSON(a)
	default:
		return loadFlat(a)
	}
}

func loadDictionary(a *array.Dictionary) (*column.Vector, error) {
	values, err := load(a.Dictionary())
	if err != nil {
		return nil, err
	}
	rows := make([]int32, a.Len())
	for i := range rows {
		rows[i] = -1
		if a.IsValid(i) {
			index := a.GetValueIndex(i)
			if index < 0 || index >= values.Len {
				return nil, malformed(i, "an index lies outside its dictionary")
			}
			rows[i] = int32(index)
		}
	}
	return gather(values, rows)
}

func loadRuns(a *array.RunEndEncoded) (*column.Vector, error) {
	values, err := load(a.Values())
	if err != nil {
		return nil, err
	}
	ends, err := load(a.RunEndsArr())
	if err != nil {
		return nil, err
	}
	rows, run := make([]int32, a.Len()), 0
	for i := range rows {
		for ends.Int(run) <= int64(a.Offset()+i) {
			run++
		}
		rows[i] = int32(run)
	}
	return gather(values, rows)
}

func gather(values *column.Vector, rows []int32) (*column.Vector, error) {
	if values.Type.Width() == 0 {
		size := 0
		for i, row := range rows {
			if row >= 0 {
				if size += len(values.Bytes(int(row))); size > maxVectorBytes {
					return nil, &fault.Row{Row: i, Err: errTooLarge}
				}
			}
		}
	}
	v := column.New(values.Type)
	v.AppendRows(values, rows)
	return v, nil
}
