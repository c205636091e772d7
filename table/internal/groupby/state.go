package groupby

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"
)

// state is what the aggregates keep for one key, and so for one row of the result.
type state struct {
	rows         int64         // how many input rows it has
	accumulators []accumulator // by aggregate
	stored       []byte        // the state as it was loaded, or nil if the key is new
}

// accumulator is the state of one aggregate, which uses only the parts it needs.
type accumulator struct {
	count int64 // of the values that are not NULL
	exactSum
	extremes
}

func (q *Query) newState() *state {
	return &state{accumulators: make([]accumulator, len(q.aggregates))}
}

// exhausted reports whether the state has values, but no longer knows their min or max.
func (s *state) exhausted(aggregates []aggregate) bool {
	for i, of := range aggregates {
		if a := &s.accumulators[i]; of.keepsExtremes() && a.count > 0 && len(a.values) == 0 {
			return true
		}
	}
	return false
}

// emptySize is the memory that a new state takes.
func emptySize(aggregates int) int {
	return int(unsafe.Sizeof(state{})) + aggregates*int(unsafe.Sizeof(accumulator{}))
}

// size estimates the memory that a state takes.
func (s *state) size() int {
	size := emptySize(len(s.accumulators)) + 2*len(s.stored)
	for i := range s.accumulators {
		a := &s.accumulators[i]
		size += 8*cap(a.digits) + cap(a.values)*int(unsafe.Sizeof(extreme{})) + a.size
	}
	return size
}

// encode appends the state, in the layout that docs/formats/files.md gives.
func (s *state) encode(dst []byte, aggregates []aggregate) []byte {
	put := func(numbers ...int64) {
		for _, n := range numbers {
			dst = binary.AppendVarint(dst, n)
		}
	}
	put(s.rows)
	for i, of := range aggregates {
		a := &s.accumulators[i]
		put(a.count)
		switch {
		case of.keepsExtremes():
			put(int64(len(a.values)))
			for _, x := range a.values {
				put(x.count, int64(len(x.value)))
				dst = append(dst, x.value...)
			}
		case of.function != count:
			a.carry()
			put(a.nans, a.plusInfs, a.minusInfs, int64(a.low), int64(len(a.digits)))
			put(a.digits...)
		}
	}
	return dst
}

// load fills an empty state from what encode gave, and reports whether that is well formed.
func (s *state) load(encoded []byte, aggregates []aggregate) bool {
	const farthestDigit = 40 // beyond the range of a float64
	s.stored = bytes.Clone(encoded)
	r := stateReader{rest: bytes.Clone(encoded)} // the extremes reuse its memory
	s.rows = r.number()
	for i, of := range aggregates {
		a := &s.accumulators[i]
		a.count = r.number()
		switch {
		case of.keepsExtremes():
			a.values = make([]extreme, r.length())
			for j := range a.values {
				count, value := r.number(), r.bytes()
				a.values[j] = extreme{value, count}
				a.listed, a.size = a.listed+count, a.size+len(value)
			}
		case of.function != count:
			a.nans, a.plusInfs, a.minusInfs, a.low = r.number(), r.number(), r.number(), int32(r.number())
			a.digits = make([]int64, r.length())
			for j := range a.digits {
				a.digits[j] = r.number()
			}
			r.bad = r.bad || a.low < -farthestDigit || a.low > farthestDigit
		}
	}
	return !r.bad && len(r.rest) == 0
}

type stateReader struct {
	rest []byte
	bad  bool
}

func (r *stateReader) number() int64 {
	n, size := binary.Varint(r.rest)
	r.rest, r.bad = r.rest[max(size, 0):], r.bad || size <= 0
	return n
}

// length reads a count of things that each take at least a byte.
func (r *stateReader) length() int {
	n := r.number()
	if n < 0 || n > int64(len(r.rest)) {
		r.bad = true
		return 0
	}
	return int(n)
}

// bytes reads a length, and that many bytes.
func (r *stateReader) bytes() []byte {
	n := r.length()
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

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
