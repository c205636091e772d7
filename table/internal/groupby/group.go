package groupby

import (
	"bytes"
	"encoding/binary"
	"unsafe"
)

// group is the state of one row of the result.
type group struct {
	rows         int64
	accumulators []accumulator // by aggregate
	stored       []byte        // the state as it was loaded, or nil if the group is new
	refill       bool          // it takes the rows given to Refill
}

// accumulator is the state of one aggregate, which uses only the parts it needs.
type accumulator struct {
	count int64 // of the values that are not NULL
	total
	extremes
}

// size estimates the memory that a group takes.
func (g *group) size() int {
	size := int(unsafe.Sizeof(*g)) + 2*len(g.stored) + len(g.accumulators)*int(unsafe.Sizeof(accumulator{}))
	for i := range g.accumulators {
		a := &g.accumulators[i]
		size += 8*cap(a.digits) + cap(a.values)*int(unsafe.Sizeof(extreme{})) + a.size
	}
	return size
}

// appendState appends the group's state, in the layout that docs/views.md gives.
func (g *group) appendState(dst []byte, aggregates []aggregate) []byte {
	put := func(numbers ...int64) {
		for _, n := range numbers {
			dst = binary.AppendVarint(dst, n)
		}
	}
	put(g.rows)
	for i, of := range aggregates {
		a := &g.accumulators[i]
		switch put(a.count); {
		case of.keepsExtremes():
			put(int64(len(a.values)))
			for _, x := range a.values {
				put(x.count, int64(len(x.value)))
				dst = append(dst, x.value...)
			}
		case of.function != count:
			a.carry()
			put(a.nans, a.highs, a.lows, int64(a.low), int64(len(a.digits)))
			put(a.digits...)
		}
	}
	return dst
}

// load sets an empty group to a state that appendState gave, and reports whether that is well formed.
func (g *group) load(state []byte, aggregates []aggregate) bool {
	const farthestDigit = 40 // beyond the range of a float64
	g.stored = bytes.Clone(state)
	r := stateReader{rest: bytes.Clone(state)} // the extremes reuse its memory
	g.rows = r.number()
	for i, of := range aggregates {
		a := &g.accumulators[i]
		switch a.count = r.number(); {
		case of.keepsExtremes():
			a.values = make([]extreme, r.length())
			for j := range a.values {
				count, size := r.number(), r.length()
				a.values[j], r.rest = extreme{r.rest[:size:size], count}, r.rest[size:]
				a.listed, a.size = a.listed+count, a.size+size
			}
		case of.function != count:
			a.nans, a.highs, a.lows, a.low = r.number(), r.number(), r.number(), int32(r.number())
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
