package groupby

import (
	"bytes"
	"slices"
)

// The most that a min or max keeps. Its first value is kept whatever its size.
const (
	keptValues = 16
	keptBytes  = 2 << 10
)

// extremes are one key's least or greatest values, the most extreme first. They include every value of the
// key that is at least as extreme as the last of them.
type extremes struct {
	values []extreme
	listed int64 // the sum of their counts
	size   int   // and of their lengths
}

type extreme struct {
	value []byte // in the ordered encoding
	count int64
}

// add adds a value, or with a sign of -1 takes it back. total is how many values the key had before,
// not counting NULLs. The direction is 1 for a min and -1 for a max.
func (e *extremes) add(value []byte, sign, total int64, direction int) {
	n := len(e.values)
	if beyond := n == 0 || direction*bytes.Compare(value, e.values[n-1].value) > 0; beyond && (e.listed < total || n >= keptValues) {
		return
	}
	at, found := 0, false // a column that rises with time brings one new extreme after another
	if n > 0 && direction*bytes.Compare(value, e.values[0].value) >= 0 {
		at, found = slices.BinarySearchFunc(e.values, value, func(x extreme, value []byte) int {
			return direction * bytes.Compare(x.value, value)
		})
	}
	if !found {
		e.insert(at, value)
	}
	e.listed += sign
	if e.values[at].count += sign; e.values[at].count == 0 {
		e.size -= len(value)
		e.values = slices.Delete(e.values, at, at+1)
	}
	for e.size > keptBytes && len(e.values) > 1 {
		e.dropLast()
	}
}

func (e *extremes) insert(at int, value []byte) {
	var spare []byte
	if len(e.values) >= keptValues {
		spare = e.dropLast()
	}
	e.values, e.size = append(e.values, extreme{}), e.size+len(value)
	copy(e.values[at+1:], e.values[at:])
	e.values[at] = extreme{value: append(spare[:0], value...)}
}

// dropLast returns the memory of the value that it drops.
func (e *extremes) dropLast() []byte {
	n := len(e.values) - 1
	last := e.values[n]
	e.values[n] = extreme{}
	e.values, e.listed, e.size = e.values[:n], e.listed-last.count, e.size-len(last.value)
	return last.value
}
