package typed

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/tarnlake/tarn/internal/cast"
	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/fault"
	"github.com/tarnlake/tarn/internal/schema"
	"github.com/tarnlake/tarn/internal/text"
)

// nestedCodec is codecOf for a list, a struct or a map. Its type has only the fields that t has, each in the type nearest
// to its own.
func nestedCodec(t reflect.Type, to schema.Type) (codec, error) {
	switch {
	case goesAsJSON(t, to.Kind):
		return jsonCodec(t), nil
	case nestedKind(t) != to.Kind:
		return codec{}, fmt.Errorf("a Go %s does not go with a column of type %s", t, to)
	case to.Kind == schema.Struct:
		return structCodec(t, to)
	}
	last, err := newPart(t.Elem(), to.Fields()[len(to.Fields())-1])
	if err != nil {
		return codec{}, err
	}
	if to.Kind == schema.List {
		typ, err := schema.ListOf(last.typ)
		list := listCodec{t, last}
		return codec{typ, list.encode, list.decode}, err
	}
	key, err := newPart(t.Key(), to.Fields()[0])
	if err != nil {
		return codec{}, err
	}
	typ, err := schema.MapOf(key.typ, last.typ)
	m := mapCodec{t, key, last}
	return codec{typ, m.encode, m.decode}, err
}

// part is the codec of a struct's field, a list's element, or a map's key or value.
type part struct {
	codec
	name string
	path fieldPath
}

func newPart(t reflect.Type, to schema.Field) (p part, err error) {
	t, p.path = valueWithin(t, fieldPath{})
	p.codec, err = codecOf(t, to.Type, false)
	return p, err
}

// write encodes the part of each of some values. It overwrites their addresses.
func (p part) write(dst *column.Vector, values []unsafe.Pointer) error {
	p.path.find(values)
	return p.encode(dst, values)
}

// read is write for decoding.
func (p part) read(values []unsafe.Pointer, src *column.Vector, from int) error {
	for i := 0; src.HasNulls() && i < len(values); i++ {
		if src.IsNull(from + i) {
			values[i] = nil
		}
	}
	p.path.allocate(values)
	return p.decode(values, src, from)
}

// failedAt ends dst at the row that holds the bad value of one of its children, and adds the step to that to the error.
func failedAt(dst *column.Vector, child int, err error, step func(row, at int) string) error {
	at := dst.Children[child].Len
	dst.Len = dst.RowOf(at)
	return fault.Within(step(dst.Len, at), err)
}

func structCodec(t reflect.Type, to schema.Type) (codec, error) {
	own, err := partsOf(t)
	if err != nil {
		return codec{}, err
	}
	parts, fields := make(structParts, len(own)), make([]schema.Field, len(own))
	for i, f := range own {
		at := f.findField(to)
		if at < 0 {
			return codec{}, fmt.Errorf(`field %s: the struct in the table has no field %q (add one, or tag it tarn:"-")%s`,
				f.goName, f.columnName(), fault.Suggest(f.columnName(), to.FieldNames()))
		}
		c, err := codecOf(f.goType, to.Fields()[at].Type, false)
		if err != nil {
			return codec{}, fmt.Errorf("field %s: %w", f.goName, err)
		}
		parts[i] = part{c, to.Fields()[at].Name, f.path}
		fields[i] = schema.Field{Name: parts[i].name, Type: c.typ}
	}
	typ, err := schema.StructOf(fields)
	return codec{typ, parts.encode, parts.decode}, err
}

type structParts []part

func (parts structParts) encode(dst *column.Vector, values []unsafe.Pointer) error {
	first := dst.Extend(len(values), 0)
	for i, p := range values {
		if p == nil {
			dst.SetNull(first + i)
		}
	}
	var scratch []unsafe.Pointer
	for i, p := range parts {
		scratch = append(scratch[:0], values...)
		if err := p.write(dst.Children[i], scratch); err != nil {
			return failedAt(dst, i, err, func(int, int) string { return text.FieldStep(p.name) })
		}
	}
	return nil
}

func (parts structParts) decode(values []unsafe.Pointer, src *column.Vector, from int) error {
	var scratch []unsafe.Pointer
	for i, p := range parts {
		scratch = append(scratch[:0], values...)
		if err := p.read(scratch, src.Children[i], from); err != nil {
			return fault.Within(text.FieldStep(p.name), err)
		}
	}
	return nil
}

// sliceHeader is the layout of a slice.
type sliceHeader struct {
	first    unsafe.Pointer
	len, cap int
}

// newValues returns a slice of n zero values, and their addresses.
func newValues(t reflect.Type, n int) (reflect.Value, []unsafe.Pointer) {
	all := reflect.MakeSlice(reflect.SliceOf(t), n, n)
	return all, structs{all.UnsafePointer(), t.Size(), n}.addresses(make([]unsafe.Pointer, 0, n), 0, n)
}

// endRow adds a list or a map that ends after so many elements, counted from those that dst's children have.
func endRow(dst *column.Vector, elements int, isNull bool) error {
	end := dst.Children[0].Len + elements
	if end > math.MaxInt32 {
		return errors.New("the rows hold over 2 GiB in this column; write fewer at a time")
	}
	row := dst.Extend(1, 0)
	if dst.Offsets[row+1] = int32(end); isNull {
		dst.SetNull(row)
	}
	return nil
}

// listCodec is for a slice or an array. A nil slice is NULL.
type listCodec struct {
	t       reflect.Type
	element part
}

// elementsAt returns the elements of the list at an address. They have no first if it is NULL.
func (c listCodec) elementsAt(p unsafe.Pointer) structs {
	switch {
	case p == nil:
		return structs{}
	case c.t.Kind() == reflect.Array:
		return structs{p, c.t.Elem().Size(), c.t.Len()}
	default:
		return structs{(*sliceHeader)(p).first, c.t.Elem().Size(), (*sliceHeader)(p).len}
	}
}

func (c listCodec) encode(dst *column.Vector, values []unsafe.Pointer) error {
	elements := make([]unsafe.Pointer, 0, len(values))
	for _, p := range values {
		list := c.elementsAt(p)
		if err := endRow(dst, len(elements)+list.n, list.first == nil); err != nil {
			return err
		}
		elements = list.addresses(elements, 0, list.n)
	}
	if err := c.element.write(dst.Children[0], elements); err != nil {
		return failedAt(dst, 0, err, func(row, at int) string { return text.ElementStep(at - int(dst.Offsets[row])) })
	}
	return nil
}

// decode gives the slices parts of one allocation.
func (c listCodec) decode(values []unsafe.Pointer, src *column.Vector, from int) error {
	first, end := src.Span(from, from+len(values))
	all, elements := newValues(c.t.Elem(), end-first)
	for i, p := range values {
		start, stop := src.Span(from+i, from+i+1)
		switch n := stop - start; {
		case p == nil:
		case c.t.Kind() == reflect.Array && n != c.t.Len():
			return fmt.Errorf("a list has %d elements, and not %d", n, c.t.Len())
		case c.t.Kind() == reflect.Array:
			c.elementsAt(p).addresses(elements[:start-first], 0, n)
		case n == 0:
			*(*sliceHeader)(p) = sliceHeader{first: all.UnsafePointer()}
		default:
			*(*sliceHeader)(p) = sliceHeader{elements[start-first], n, n}
		}
	}
	return c.element.read(elements, src.Children[0], first)
}

// mapCodec stores a map in the order of its keys. A nil map is NULL.
type mapCodec struct {
	t          reflect.Type
	key, value part
}

func (c mapCodec) encode(dst *column.Vector, values []unsafe.Pointer) error {
	maps, total := make([]reflect.Value, 0, len(values)), 0
	for _, p := range values {
		isNull := p == nil || *(*unsafe.Pointer)(p) == nil
		if !isNull {
			m := reflect.NewAt(c.t, p).Elem()
			maps, total = append(maps, m), total+m.Len()
		}
		if err := endRow(dst, total, isNull); err != nil {
			return err
		}
	}
	keys, keyAddresses := newValues(c.t.Key(), total)
	items, itemAddresses := newValues(c.t.Elem(), total)
	n, first := 0, dst.Children[0].Len
	for _, m := range maps {
		for _, key := range cast.SortedKeys(m) {
			if !m.MapIndex(key).IsValid() {
				dst.Len = dst.RowOf(first + n)
				return errors.New("a Go map cannot give the value of a key that is NaN")
			}
			keys.Index(n).Set(key)
			items.Index(n).Set(m.MapIndex(key))
			n++
		}
	}
	step := func(_, at int) string { return text.KeyStep(fmt.Append(nil, keys.Index(at-first))) }
	if err := c.key.write(dst.Children[0], keyAddresses); err != nil {
		return failedAt(dst, 0, err, step)
	}
	if err := c.value.write(dst.Children[1], itemAddresses); err != nil {
		return failedAt(dst, 1, err, step)
	}
	return nil
}

func (c mapCodec) decode(values []unsafe.Pointer, src *column.Vector, from int) error {
	first, end := src.Span(from, from+len(values))
	keys, keyAddresses := newValues(c.t.Key(), end-first)
	items, itemAddresses := newValues(c.t.Elem(), end-first)
	if err := cmp.Or(c.key.read(keyAddresses, src.Children[0], first), c.value.read(itemAddresses, src.Children[1], first)); err != nil {
		return err
	}
	for i, p := range values {
		if p == nil {
			continue
		}
		start, stop := src.Span(from+i, from+i+1)
		m := reflect.MakeMapWithSize(c.t, stop-start)
		for at := start - first; at < stop-first; at++ {
			m.SetMapIndex(keys.Index(at), items.Index(at))
		}
		reflect.NewAt(c.t, p).Elem().Set(m)
	}
	return nil
}
