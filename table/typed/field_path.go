package typed

import (
	"reflect"
	"slices"
	"unsafe"
)

// fieldPath leads from a struct's address to that of a field's value. Its methods work on many addresses at once.
// A nil address stands for NULL.
type fieldPath struct {
	pointers []pathPointer
	offset   uintptr // of the value, after the last pointer
	valid    uintptr // the offset of a sql.Null's Valid from the value, or 0 for any other type
}

// pathPointer is a pointer that a path follows: an embedded one, or the field itself.
type pathPointer struct {
	offset uintptr
	slice  reflect.Type // a slice of what it points to
}

func (p fieldPath) plus(offset uintptr) fieldPath {
	p.offset += offset
	return p
}

// through extends a path that ends at a pointer to t, so that it ends at the t.
func (p fieldPath) through(t reflect.Type) fieldPath {
	return fieldPath{pointers: append(slices.Clip(p.pointers), pathPointer{p.offset, reflect.SliceOf(t)})}
}

// find turns addresses of structs into those of their values.
func (p fieldPath) find(at []unsafe.Pointer) {
	for _, step := range p.pointers {
		for i, a := range at {
			if a != nil {
				at[i] = *(*unsafe.Pointer)(unsafe.Add(a, step.offset))
			}
		}
	}
	for i, a := range at {
		if a == nil || p.valid != 0 && !*(*bool)(unsafe.Add(a, p.offset+p.valid)) {
			at[i] = nil
		} else {
			at[i] = unsafe.Add(a, p.offset)
		}
	}
}

// allocate is find for values that are about to be set: it allocates what is missing on the way.
func (p fieldPath) allocate(at []unsafe.Pointer) {
	for _, step := range p.pointers {
		var block unsafe.Pointer // one allocation serves all the addresses
		size := step.slice.Elem().Size()
		for i, a := range at {
			if a == nil {
				continue
			}
			pointer := (*unsafe.Pointer)(unsafe.Add(a, step.offset))
			if *pointer == nil {
				if block == nil {
					block = reflect.MakeSlice(step.slice, len(at), len(at)).UnsafePointer()
				}
				*pointer = unsafe.Add(block, uintptr(i)*size)
			}
			at[i] = *pointer
		}
	}
	for i, a := range at {
		if a == nil {
			continue
		}
		at[i] = unsafe.Add(a, p.offset)
		if p.valid != 0 {
			*(*bool)(unsafe.Add(at[i], p.valid)) = true
		}
	}
}
