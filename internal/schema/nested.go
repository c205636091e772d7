package schema

import (
	"encoding/binary"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/limit"
)

// The nested kinds.
const (
	List Kind = iota + 15
	Struct
	Map
)

// The names of the fields of a list and of a map, which are Parquet's and Iceberg's too.
const (
	ElementName = "element"
	KeyName     = "key"
	ValueName   = "value"
)

// Field is a part of a nested type: a struct's field, a list's element, or a map's key or value. Fields and columns
// take their ids from one counter. The id is 0 until the type is a column's.
type Field struct {
	ID   ColumnID
	Name string
	Type Type
}

// Nested is the fields of a nested type. Equal fields are kept only once, so types still compare with ==.
type Nested struct{ *nesting }

// nesting is immutable.
type nesting struct {
	kind          Kind
	fields        []Field
	byName        map[string]int
	byID          map[ColumnID]int // the field that has an id, or holds the one that has
	encoded       string
	depth, leaves int
	maps          int // the most that lie within one another, itself included
	arrow         arrow.DataType
}

// nestings maps the encoded form of every nesting that is in use to a weak pointer to it.
var nestings sync.Map

// ListOf returns list<element>.
func ListOf(element Type) (Type, error) {
	return NestedOf(List, []Field{{Name: ElementName, Type: element}})
}

// MapOf returns map<key,value>.
func MapOf(key, value Type) (Type, error) {
	return NestedOf(Map, []Field{{Name: KeyName, Type: key}, {Name: ValueName, Type: value}})
}

// StructOf returns a struct of the given fields.
func StructOf(fields []Field) (Type, error) { return NestedOf(Struct, fields) }

// NestedOf returns the type of a nested kind that has the given fields.
func NestedOf(kind Kind, fields []Field) (Type, error) {
	n := &nesting{kind: kind, fields: slices.Clone(fields), byName: make(map[string]int, len(fields))}
	encoded := binary.AppendUvarint([]byte{byte(kind)}, uint64(len(fields)))
	for i, f := range fields {
		if err := CheckName("field", f.Name); err != nil {
			return Type{}, err
		}
		if _, taken := n.byName[f.Name]; taken {
			return Type{}, fault.Invalidf("there is already a field %q", f.Name)
		}
		if !f.Type.Valid() {
			return Type{}, fault.Invalidf("field %q has no valid type", f.Name)
		}
		n.byName[f.Name], n.depth, n.leaves = i, max(n.depth, f.Type.depth()+1), n.leaves+f.Type.Leaves()
		encoded = append(append(binary.AppendUvarint(encoded, uint64(f.ID)), byte(len(f.Name))), f.Name...)
		if f.Type.IsNested() {
			encoded, n.maps = append(encoded, f.Type.Nested.encoded...), max(n.maps, f.Type.Nested.maps)
		} else {
			encoded = append(encoded, byte(f.Type.Kind), f.Type.Precision, f.Type.Scale)
		}
	}
	if kind == Map {
		n.maps++
	}
	if err := n.check(); err != nil {
		return Type{}, err
	}
	n.encoded = string(encoded)
	return Type{Kind: kind, Nested: Nested{n.intern()}}, nil
}

var errTooDeep = fault.Invalidf("lists, structs and maps can nest at most %d levels deep; use json for what is deeper", limit.TypeDepth)

func (n *nesting) check() error {
	switch fields := n.fields; {
	case n.depth > limit.TypeDepth:
		return errTooDeep
	case n.maps > limit.MapDepth:
		return fault.Invalidf("at most %d maps can lie within one another; use json for what is deeper", limit.MapDepth)
	case n.leaves > limit.Columns:
		return fault.Invalidf("a type can have at most %d fields; use a map or json", limit.Columns)
	case n.kind == Struct && len(fields) == 0:
		return fault.Invalidf("a struct needs at least one field")
	case n.kind == Struct, n.kind == List && len(fields) == 1 && fields[0].Name == ElementName:
		return nil
	case n.kind != Map || len(fields) != 2 || fields[0].Name != KeyName || fields[1].Name != ValueName:
		return fault.Invalidf("a list has only an element, and a map only a key and a value")
	case fields[0].Type.IsNested() || fields[0].Type.Kind == JSON:
		return fault.Invalidf("a map's key cannot be a %s; use a list of structs", fields[0].Type)
	}
	return nil
}

// intern returns the one nesting that equals n.
func (n *nesting) intern() *nesting {
	for {
		if found, ok := nestings.Load(n.encoded); ok {
			if known := found.(weak.Pointer[nesting]).Value(); known != nil {
				return known
			}
			nestings.CompareAndDelete(n.encoded, found)
		}
		n.arrow, n.byID = n.arrowType(), map[ColumnID]int{}
		for i, f := range n.fields {
			if n.byID[f.ID] = i; f.Type.IsNested() {
				for id := range f.Type.Nested.byID {
					n.byID[id] = i
				}
			}
		}
		pointer := weak.Make(n)
		if _, taken := nestings.LoadOrStore(n.encoded, pointer); !taken {
			runtime.AddCleanup(n, func(key string) { nestings.CompareAndDelete(key, pointer) }, n.encoded)
			return n
		}
	}
}

// MarshalBinary gives the form in which the timeline and files store a nested type.
func (n Nested) MarshalBinary() ([]byte, error) {
	if n.nesting == nil {
		return nil, nil
	}
	return []byte(n.encoded), nil
}

var errMalformedType = errors.New("a nested type is malformed")

// UnmarshalBinary reads what MarshalBinary wrote.
func (n *Nested) UnmarshalBinary(data []byte) error {
	t, rest, ok := decodeType(data, 0)
	if !ok || len(rest) > 0 || !t.IsNested() {
		return errMalformedType
	}
	*n = t.Nested
	return nil
}

func decodeType(data []byte, depth int) (t Type, rest []byte, ok bool) {
	if len(data) < 3 || depth > limit.TypeDepth {
		return t, nil, false
	}
	if t.Kind = Kind(data[0]); !t.IsNested() {
		return Type{Kind: t.Kind, Precision: data[1], Scale: data[2]}, data[3:], true
	}
	count, size := binary.Uvarint(data[1:])
	if size <= 0 {
		return t, nil, false
	}
	var fields []Field
	for data = data[1+size:]; count > 0; count-- {
		id, size := binary.Uvarint(data)
		if size <= 0 || id > math.MaxInt32 || size == len(data) || size+1+int(data[size]) > len(data) {
			return t, nil, false
		}
		name := data[size+1:][:data[size]]
		f := Field{ID: ColumnID(id), Name: string(name)}
		if f.Type, data, ok = decodeType(data[size+1+len(name):], depth+1); !ok {
			return t, nil, false
		}
		fields = append(fields, f)
	}
	t, err := NestedOf(t.Kind, fields)
	return t, data, err == nil
}

// IsNested reports whether t is a list, a struct or a map.
func (t Type) IsNested() bool { return t.Kind >= List && t.Kind <= Map }

// Fields returns a struct's fields, a list's element, or a map's key and value. The caller must not change them.
func (t Type) Fields() []Field {
	if t.Nested.nesting == nil {
		return nil
	}
	return t.Nested.fields
}

// Holds reports whether t, or a field of it at any depth, is of a kind.
func (t Type) Holds(k Kind) bool {
	return t.Kind == k || slices.ContainsFunc(t.Fields(), func(f Field) bool { return f.Type.Holds(k) })
}

// FieldIndex returns the place in Fields of the field with a name, or -1. t must be nested.
func (t Type) FieldIndex(name string) int {
	if at, ok := t.Nested.byName[name]; ok {
		return at
	}
	return -1
}

// FindField is FieldIndex for a name in input. Failing an exact match it overlooks case, if that leaves only one field.
func (t Type) FindField(name string) int {
	at := t.FieldIndex(name)
	if at >= 0 {
		return at
	}
	similar := func(f Field) bool { return strings.EqualFold(f.Name, name) }
	if at = slices.IndexFunc(t.Fields(), similar); at >= 0 && slices.ContainsFunc(t.Fields()[at+1:], similar) {
		return -1
	}
	return at
}

// FieldPlace returns the place in Fields of the field with an id, or -1. It looks at the likely place first, so
// fields that have no ids yet match by place. t must be nested.
func (t Type) FieldPlace(id ColumnID, likely int) int {
	fields := t.Nested.fields
	if likely < len(fields) && fields[likely].ID == id {
		return likely
	}
	if at := t.Nested.byID[id]; fields[at].ID == id {
		return at
	}
	return -1
}

// FieldNames returns the names of Fields.
func (t Type) FieldNames() []string {
	names := make([]string, len(t.Fields()))
	for i, f := range t.Fields() {
		names[i] = f.Name
	}
	return names
}

// Leaves counts the fields at any depth that are not nested, each of which is stored as a column. A type that is not
// nested is its own leaf.
func (t Type) Leaves() int {
	if t.Nested.nesting == nil {
		return 1
	}
	return t.Nested.leaves
}

func (t Type) depth() int {
	if t.Nested.nesting == nil {
		return 0
	}
	return t.Nested.depth
}

// MapFields returns t with each of Fields changed, in a way that leaves the type valid.
func (t Type) MapFields(change func(Field) Field) Type {
	if !t.IsNested() {
		return t
	}
	fields := slices.Clone(t.Fields())
	for i := range fields {
		fields[i] = change(fields[i])
	}
	if !slices.Equal(fields, t.Fields()) {
		t, _ = NestedOf(t.Kind, fields)
	}
	return t
}

// Renumber returns t with another id for each field, at any depth.
func (t Type) Renumber(id func(ColumnID) ColumnID) Type {
	return t.MapFields(func(f Field) Field { return Field{id(f.ID), f.Name, f.Type.Renumber(id)} })
}

// Bare returns t without the ids of its fields. Two types that are spelled alike are then equal.
func (t Type) Bare() Type { return t.Renumber(func(ColumnID) ColumnID { return 0 }) }
