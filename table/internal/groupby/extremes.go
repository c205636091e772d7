package groupby

import (
	"bytes"
	"slices"
)

// The most that a min or max keeps in reserve. Its first value is kept whatever its size.
const (
	keptValues = 16
	keptBytes  = 2 << 10
)

// extremes are a group's least or greatest values, the most extreme first. They include every value of the
// group that is at least as extreme as the last of them.
type extremes struct {
	values []extreme
	listed int64 // the sum of their counts
}

type extreme struct {
	value []byte // in the ordered encoding
	count int64
}

// add adds a value, or with a sign of -1 takes it back. Before that the group had held values, not counting
// NULLs. The direction is 1 for a min and -1 for a max.
func (e *extremes) add(value []byte, sign, held int64, direction int) {
	n := len(e.values)
	if beyond := n == 0 || direction*bytes.Compare(value, e.values[n-1].value) > 0; beyond && (e.listed < held || n == keptValues) {
		return
	}
	at, found := slices.BinarySearchFunc(e.values, value, func(x extreme, value []byte) int {
		return direction * bytes.Compare(x.value, value)
	})
	if !found {
		e.values = slices.Insert(e.values, at, extreme{value: bytes.Clone(value)})
	}
	e.listed += sign
	if e.values[at].count += sign; e.values[at].count == 0 {
		e.values = slices.Delete(e.values, at, at+1)
	}
	for n := len(e.values); !found && n > 1 && (n > keptValues || e.bytes() > keptBytes); n-- {
		e.listed -= e.values[n-1].count
		e.values = slices.Delete(e.values, n-1, n)
	}
}

func (e *extremes) bytes() (n int) {
	for _, x := range e.values {
		n += len(x.value)
	}
	return n
}
