package typed

import (
	"reflect"
	"slices"
	"unsafe"
)

// place is where a field's value lies, seen from its struct. Its methods work on many addresses at once, of
// which nil stands for NULL.
type place struct {
	hops   []hop
	offset uintptr // of the value, after the last hop
	valid  uintptr // of a sql.Null's flag, from the value; 0 if it is none
}

// hop is a pointer on the way: an embedded one, or the field itself.
type hop struct {
	offset uintptr
	slice  reflect.Type // a slice of what it points to
}

func (p place) plus(offset uintptr) place {
	p.offset += offset
	return p
}

// through returns the place that a pointer to t, lying at p, points to.
func (p place) through(t reflect.Type) place {
	return place{hops: append(slices.Clip(p.hops), hop{p.offset, reflect.SliceOf(t)})}
}

// find turns addresses of structs into those of their values.
func (p place) find(at []unsafe.Pointer) {
	for _, h := range p.hops {
		for i, a := range at {
			if a != nil {
				at[i] = *(*unsafe.Pointer)(unsafe.Add(a, h.offset))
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

// make is find for values that are about to be set: it allocates what is missing on the way.
func (p place) make(at []unsafe.Pointer) {
	for _, h := range p.hops {
		var spare unsafe.Pointer
		size := h.slice.Elem().Size()
		for i, a := range at {
			if a == nil {
				continue
			}
			pointer := (*unsafe.Pointer)(unsafe.Add(a, h.offset))
			if *pointer == nil {
				if spare == nil {
					spare = reflect.MakeSlice(h.slice, len(at), len(at)).UnsafePointer()
				}
				*pointer = unsafe.Add(spare, uintptr(i)*size)
			}
			at[i] = *pointer
		}
	}
	for i, a := range at {
		if a == nil {
			continue
		}
		if at[i] = unsafe.Add(a, p.offset); p.valid != 0 {
			*(*bool)(unsafe.Add(at[i], p.valid)) = true
		}
	}
}
