package filter

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/schema"
)

// kernel removes the rows whose value is outside a set. None of the rows is NULL.
type kernel func(rows column.Bitmap, v *column.Vector)

const signBit = 1 << 63

func newKernel(t schema.Type, r ranges) kernel {
	switch {
	case len(r) == 0:
		return func(rows column.Bitmap, _ *column.Vector) { clear(rows) }
	case len(r) == 1 && r[0] == bottom:
		return func(column.Bitmap, *column.Vector) {}
	case t.Width() == 0:
		return bytesKernel(t, r)
	}
	if r[len(r)-1] == top {
		r = r[:len(r)-1]
	}
	if t.IsInt128() {
		return int128Kernel(r)
	}
	return wordKernel(r)
}

// wordRanges are ranges whose keys fit a machine word.
type wordRanges []uint64

func wordOf(key string) (word uint64) {
	for i := range len(key) {
		word = word<<8 | uint64(key[i])
	}
	return word
}

func wordKey(word uint64) string { return string(binary.BigEndian.AppendUint64(nil, word)) }

func wordKernel(r ranges) kernel {
	words := make(wordRanges, len(r))
	for i, key := range r {
		words[i] = wordOf(key)
	}
	return func(rows column.Bitmap, v *column.Vector) {
		switch {
		case v.Type.Kind == schema.Bool:
			narrowWords(rows, words, v.Data, boolKeys)
		case v.Type.Kind == schema.Float32:
			narrowWords(rows, words, column.Values[float32](v), floatKeys)
		case v.Type.Kind == schema.Float64:
			narrowWords(rows, words, column.Values[float64](v), floatKeys)
		case v.Type.Width() == 4:
			narrowWords(rows, words, column.Values[int32](v), integerKeys)
		default:
			narrowWords(rows, words, column.Values[int64](v), integerKeys)
		}
	}
}

// narrowWords works 64 rows at a time: it turns their values into keys, and tests those without a branch.
func narrowWords[T any](rows column.Bitmap, r wordRanges, values []T, load func(*[64]uint64, []T)) {
	const fewBounds = 8 // up to here, a pass for each range beats a search for each row
	keys := new([64]uint64)
	for w, word := range rows {
		if word == 0 {
			continue
		}
		load(keys, values[w<<6:min(w<<6+64, len(values))])
		if len(r) <= fewBounds {
			rows[w] &= r.testEachRange(keys)
		} else {
			rows[w] = r.search(keys, word)
		}
	}
}

func boolKeys(keys *[64]uint64, values []byte) {
	for i, x := range values {
		keys[i&63] = uint64(x)
	}
}

func integerKeys[T int32 | int64](keys *[64]uint64, values []T) {
	for i, x := range values {
		keys[i&63] = column.OrderedInt(int64(x))
	}
}

func floatKeys[T float32 | float64](keys *[64]uint64, values []T) {
	for i, x := range values {
		keys[i&63] = floatWord(float64(x))
	}
}

// floatWord is a float's ordered encoding as a number, found without branching on its sign.
func floatWord(x float64) uint64 {
	word := math.Float64bits(x)
	if word == signBit {
		word = 0
	}
	word ^= uint64(int64(word)>>63) | signBit
	if math.IsNaN(x) {
		word = math.MaxUint64
	}
	return word
}

// testEachRange returns the keys that are in the ranges, by one pass over all of them for each range.
func (r wordRanges) testEachRange(keys *[64]uint64) (in uint64) {
	for i := 0; i < len(r); i += 2 {
		from, last := r[i], uint64(math.MaxUint64)
		if i+1 < len(r) {
			if r[i+1] == from {
				continue
			}
			last = r[i+1] - 1
		}
		var outside uint64
		for j, width := 63, last-from; j >= 0; j-- {
			_, borrow := bits.Sub64(width, keys[j]-from, 0)
			outside = outside<<1 | borrow
		}
		in |= ^outside
	}
	return in
}

// search returns those of the given rows whose keys are in the ranges, by a binary search for each.
func (r wordRanges) search(keys *[64]uint64, rows uint64) (in uint64) {
	for ; rows != 0; rows &= rows - 1 {
		i := bits.TrailingZeros64(rows) & 63
		key, at := keys[i], 0
		for n := len(r); n > 1; n -= n / 2 {
			_, borrow := bits.Sub64(key, r[at+n/2], 0)
			at += n / 2 & int(borrow-1)
		}
		_, borrow := bits.Sub64(key, r[at], 0)
		in |= (uint64(at+1) - borrow) & 1 << i
	}
	return in
}

func int128Kernel(r ranges) kernel {
	edges := make([]column.Int128, len(r))
	for i, key := range r {
		edges[i].Hi = math.MinInt64
		if key != bottom {
			edges[i] = column.Int128{Hi: int64(wordOf(key[:8]) ^ signBit), Lo: wordOf(key[8:])}
		}
	}
	return func(rows column.Bitmap, v *column.Vector) {
		values := column.Values[column.Int128](v)
		keepRows(rows, func(row int) bool {
			x := values[row]
			return sort.Search(len(edges), func(i int) bool {
				return edges[i].Hi > x.Hi || edges[i].Hi == x.Hi && edges[i].Lo > x.Lo
			})&1 == 1
		})
	}
}

func bytesKernel(t schema.Type, r ranges) kernel {
	member := true
	keys, finite := r.enumerate(t, 2*len(r))
	if !finite {
		member = false
		keys, finite = r.complement().enumerate(t, 2*len(r))
	}
	switch {
	case !finite:
		return func(rows column.Bitmap, v *column.Vector) {
			keepRows(rows, func(row int) bool { return r.contain(v.Bytes(row)) })
		}
	case len(keys) <= 4:
		return func(rows column.Bitmap, v *column.Vector) {
			keepRows(rows, func(row int) bool {
				value := v.Bytes(row)
				return slices.ContainsFunc(keys, func(key string) bool { return key == string(value) }) == member
			})
		}
	}
	index := make(map[string]bool, len(keys))
	for _, key := range keys {
		index[key] = true
	}
	return func(rows column.Bitmap, v *column.Vector) {
		keepRows(rows, func(row int) bool { return index[string(v.Bytes(row))] == member })
	}
}

func keepRows(rows column.Bitmap, keep func(row int) bool) {
	for w, word := range rows {
		for rest := word; rest != 0; rest &= rest - 1 {
			if !keep(w<<6 + bits.TrailingZeros64(rest)) {
				word &^= rest & -rest
			}
		}
		rows[w] = word
	}
}

func dropNulls(rows column.Bitmap, v *column.Vector) {
	if v.HasNulls() {
		for w := range rows {
			rows[w] &= v.Valid[w]
		}
	}
}
