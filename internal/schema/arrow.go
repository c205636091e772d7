package schema

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
)

// A json column is an Arrow string, and a uuid column 16 fixed bytes, whose field is marked as Arrow's canonical extension.
const (
	extensionKey  = "ARROW:extension:name"
	jsonExtension = "arrow.json"
	uuidExtension = "arrow.uuid"
)

// exactKey marks a field that stands for its exact type, whether or not exact types are asked for.
const exactKey = "tarn:exact"

var (
	arrowTimestamp   = &arrow.TimestampType{Unit: arrow.Microsecond}
	arrowTimestampTZ = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	arrowUUID        = &arrow.FixedSizeBinaryType{ByteWidth: 16}
)

// Arrow returns the Arrow type in which tarn hands out values of type t.
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Bool:
		return arrow.FixedWidthTypes.Boolean
	case Int32:
		return arrow.PrimitiveTypes.Int32
	case Int64:
		return arrow.PrimitiveTypes.Int64
	case Float32:
		return arrow.PrimitiveTypes.Float32
	case Float64:
		return arrow.PrimitiveTypes.Float64
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Binary:
		return arrow.BinaryTypes.Binary
	case Date:
		return arrow.FixedWidthTypes.Date32
	case Timestamp:
		return arrowTimestamp
	case TimestampTZ:
		return arrowTimestampTZ
	case List, Struct, Map:
		return t.Nested.arrow
	case Time:
		return arrow.FixedWidthTypes.Time64us
	case UUID:
		return arrowUUID
	default:
		return arrow.BinaryTypes.String
	}
}

// Field returns a nullable Arrow field of type t.
func (t Type) Field(name string) arrow.Field {
	f := arrow.Field{Name: name, Type: t.Arrow(), Nullable: true}
	switch t.Kind {
	case JSON:
		f.Metadata = arrow.NewMetadata([]string{extensionKey}, []string{jsonExtension})
	case UUID:
		f.Metadata = arrow.NewMetadata([]string{extensionKey, exactKey}, []string{uuidExtension, ""})
	case Time, List, Struct, Map:
		f.Metadata = arrow.NewMetadata([]string{exactKey}, []string{""})
	}
	return f
}

// IsUUID reports whether a field holds UUIDs. An extension that the program has not registered shows only in
// the field's metadata.
func IsUUID(f arrow.Field) bool {
	name, _ := f.Metadata.GetValue(extensionKey)
	e, registered := f.Type.(arrow.ExtensionType)
	return name == uuidExtension || registered && e.ExtensionName() == uuidExtension
}

const untypedKey = "tarn:untyped"

// UntypedField returns a field of strings that are all NULL, for a column whose type no value has shown.
func UntypedField(name string) arrow.Field {
	f := Of(String).Field(name)
	f.Metadata = arrow.NewMetadata([]string{untypedKey}, []string{""})
	return f
}

// IsUntyped reports whether a field is one of UntypedField, or of Arrow's null type.
func IsUntyped(f arrow.Field) bool {
	return f.Metadata.FindKey(untypedKey) >= 0 || f.Type != nil && f.Type.ID() == arrow.NULL
}

// TypeOf returns the narrowest type that holds every value of an Arrow field. Only a field that Type.Field made gets
// an exact type: otherwise a time of day is a string, a UUID binary, and a nested value json.
func TypeOf(f arrow.Field) (Type, error) { return TypeFor(f, false) }

// TypeFor is TypeOf, but with exactTypes gives every field its exact type.
func TypeFor(f arrow.Field, exactTypes bool) (Type, error) {
	return typeWithin(f, exactTypes || f.Metadata.FindKey(exactKey) >= 0, 0)
}

// typeWithin is TypeFor for the values within so many encodings.
func typeWithin(f arrow.Field, exact bool, encodings int) (Type, error) {
	if encodings > limit.JSONDepth {
		return Type{}, fault.Invalidf("column %q has an Arrow type that nests more than %d levels deep, or holds itself", f.Name, limit.JSONDepth)
	}
	if name, _ := f.Metadata.GetValue(extensionKey); name == jsonExtension {
		return Of(JSON), nil
	}
	if exact && IsUUID(f) {
		return Of(UUID), nil
	}
	switch t := f.Type.(type) {
	case nil:
		return Type{}, fault.Invalidf("column %q has no type", f.Name)
	case arrow.ExtensionType:
		if t.ExtensionName() == jsonExtension {
			return Of(JSON), nil
		}
		return typeWithin(arrow.Field{Name: f.Name, Type: t.StorageType()}, exact, encodings+1)
	case *arrow.DictionaryType:
		return typeWithin(arrow.Field{Name: f.Name, Type: t.ValueType}, exact, encodings+1)
	case *arrow.RunEndEncodedType:
		return typeWithin(arrow.Field{Name: f.Name, Type: t.Encoded()}, exact, encodings+1)
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return Of(TimestampTZ), nil
		}
		return Of(Timestamp), nil
	case arrow.DecimalType:
		decimal, err := DecimalOf(int(t.GetPrecision()), int(t.GetScale()))
		if err != nil {
			return Type{}, fault.Invalidf("column %q: %w", f.Name, err)
		}
		return decimal, nil
	case arrow.NestedType:
		if nested, ok := nestedTypeOf(t, encodings); ok && exact {
			return nested, nil
		}
		return Of(JSON), nil
	}
	switch f.Type.ID() {
	case arrow.BOOL:
		return Of(Bool), nil
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.UINT8, arrow.UINT16:
		return Of(Int32), nil
	case arrow.INT64, arrow.UINT32, arrow.DURATION:
		return Of(Int64), nil
	case arrow.UINT64:
		return DecimalOf(20, 0)
	case arrow.FLOAT16, arrow.FLOAT32:
		return Of(Float32), nil
	case arrow.FLOAT64:
		return Of(Float64), nil
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW, arrow.NULL:
		return Of(String), nil
	case arrow.TIME32, arrow.TIME64:
		if exact {
			return Of(Time), nil
		}
		return Of(String), nil
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return Of(Binary), nil
	case arrow.DATE32, arrow.DATE64:
		return Of(Date), nil
	default:
		return Type{}, fault.Invalidf("column %q has the Arrow type %s, which no column type holds; convert it to a string or a number",
			f.Name, f.Type)
	}
}

// Arrow returns the Arrow schema of the given columns, which must exist.
func (s *Schema) Arrow(ids []ColumnID) *arrow.Schema {
	fields := make([]arrow.Field, len(ids))
	for i, id := range ids {
		c := s.ByID(id)
		fields[i] = c.Type.Field(c.Name)
		fields[i].Nullable = s.NullableKey || !s.IsKey(id)
	}
	return arrow.NewSchema(fields, nil)
}

// Declared returns the Arrow schema of the visible columns, with their defaults.
func (s *Schema) Declared() *arrow.Schema {
	ids := s.Visible()
	fields := s.Arrow(ids).Fields()
	for i, id := range ids {
		fields[i] = s.ByID(id).Default.On(fields[i])
	}
	return arrow.NewSchema(fields, nil)
}
