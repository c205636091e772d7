package index

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tarnlake/tarn/internal/column"
	"github.com/tarnlake/tarn/internal/partition"
	"github.com/tarnlake/tarn/internal/schema"
)

// AppendKey appends the canonical encoding of one row's key. Only a nullable key, as a view has, may hold NULL.
func AppendKey(dst []byte, nullable bool, key []*column.Vector, row int) []byte {
	for _, v := range key {
		if nullable {
			dst = column.AppendOrderedOrNull(dst, v, row)
		} else {
			dst = column.AppendOrdered(dst, v, row)
		}
	}
	return dst
}

// AppendPartition appends the name of one row's partition, given the values of its fields.
func AppendPartition(dst []byte, columns []*column.Vector, row int) []byte {
	return AppendKey(dst, true, columns, row)
}

// DecodePartition returns the values that name a partition, as vectors of one row. It reports false if the
// name is malformed.
func DecodePartition(s *schema.Schema, name string) ([]*column.Vector, bool) {
	return partition.Decode(s, s.Routing(), name)
}

// Keys is a list of one table's keys, in their canonical encoding. The zero value is empty.
type Keys struct {
	words []uint64 // the keys, if each is a single integer and so fills exactly one word
	data  []byte   // otherwise their bytes, end to end
	ends  []int    // where each key ends in data
}

// Reset empties the list, keeping its memory.
func (k *Keys) Reset() { k.words, k.data, k.ends = k.words[:0], k.data[:0], k.ends[:0] }

// Len counts the keys.
func (k *Keys) Len() int { return len(k.words) + len(k.ends) }

// Size is the bytes that the list holds on to.
func (k *Keys) Size() int { return 8*cap(k.words) + cap(k.data) + 8*cap(k.ends) }

// Append adds the key of every row. The vectors are in the order of s.Key.
func (k *Keys) Append(s *schema.Schema, key []*column.Vector) {
	first := key[0]
	switch {
	case len(key) > 1 || s.NullableKey || !first.Type.IsInteger():
		k.appendEncoded(s.NullableKey, key)
	case first.Type.Width() == 4:
		k.words = appendWords(k.words, column.Values[int32](first))
	default:
		k.words = appendWords(k.words, column.Values[int64](first))
	}
}

// appendEncoded is Append for keys that are bytes.
func (k *Keys) appendEncoded(nullable bool, key []*column.Vector) {
	rows, size := key[0].Len, 0
	for _, v := range key {
		size += v.Size() + 4*v.Len
	}
	k.data, k.ends = slices.Grow(k.data, size), slices.Grow(k.ends, rows)
	if !nullable && !slices.ContainsFunc(key, isUncommon) {
		k.appendByColumn(key)
		return
	}
	for row := range rows {
		k.data = AppendKey(k.data, nullable, key, row)
		k.ends = append(k.ends, len(k.data))
	}
}

// isUncommon reports whether a key column is anything but integers, or strings with no zero byte to escape.
func isUncommon(v *column.Vector) bool {
	return !v.Type.IsInteger() && (v.Type.Width() > 0 || bytes.IndexByte(v.Data, 0) >= 0)
}

// appendByColumn is appendEncoded for all other columns, and twice as fast. It works out where each key
// starts, and then fills in one column after the other. There is room for the keys.
func (k *Keys) appendByColumn(key []*column.Vector) {
	first := len(k.ends)
	k.ends = k.ends[:first+key[0].Len]
	next, fixed := k.ends[first:], 0 // next has each key's size, and then where its next column goes
	clear(next)
	for _, v := range key {
		if v.Type.IsInteger() {
			fixed += 8
			continue
		}
		fixed += 2
		for row := range next {
			next[row] += int(v.Offsets[row+1] - v.Offsets[row])
		}
	}
	end := len(k.data)
	for row, size := range next {
		next[row], end = end, end+size+fixed
	}
	k.data = k.data[:end]
	for _, v := range key {
		switch v.Type.Width() {
		case 4:
			putIntegers(k.data, next, column.Values[int32](v))
		case 8:
			putIntegers(k.data, next, column.Values[int64](v))
		default:
			putStrings(k.data, next, v)
		}
	}
}

func putIntegers[T int32 | int64](data []byte, next []int, values []T) {
	for row, at := range next {
		binary.BigEndian.PutUint64(data[at:], column.OrderedInt(int64(values[row])))
		next[row] = at + 8
	}
}

func putStrings(data []byte, next []int, v *column.Vector) {
	for row, at := range next {
		at += copy(data[at:], v.Data[v.Offsets[row]:v.Offsets[row+1]])
		data[at], data[at+1] = 0, 1
		next[row] = at + 2
	}
}

func appendWords[T int32 | int64](words []uint64, values []T) []uint64 {
	at := len(words)
	words = slices.Grow(words, len(values))[:at+len(values)]
	added := words[at:]
	for i, x := range values {
		added[i] = column.OrderedInt(int64(x))
	}
	return words
}

// Select returns a new list of the keys with the given indexes.
func (k *Keys) Select(rows []int32) *Keys {
	if len(k.words) > 0 {
		words := make([]uint64, len(rows))
		for i, row := range rows {
			words[i] = k.words[row]
		}
		return &Keys{words: words}
	}
	size := 0
	for _, row := range rows {
		size += len(k.bytes(int(row)))
	}
	selected := &Keys{data: make([]byte, 0, size), ends: make([]int, len(rows))}
	for i, row := range rows {
		selected.data = append(selected.data, k.bytes(int(row))...)
		selected.ends[i] = len(selected.data)
	}
	return selected
}

func (k *Keys) bytes(i int) []byte {
	if i == 0 {
		return k.data[:k.ends[0]]
	}
	return k.data[k.ends[i-1]:k.ends[i]]
}

// AppendTo appends the canonical encoding of key i.
func (k *Keys) AppendTo(dst []byte, i int) []byte {
	if len(k.words) > 0 {
		return binary.BigEndian.AppendUint64(dst, k.words[i])
	}
	return append(dst, k.bytes(i)...)
}

// Hash returns the hash by which key i is routed: the xxhash64 of its canonical encoding.
func (k *Keys) Hash(i int) uint64 {
	if len(k.words) == 0 {
		return xxhash.Sum64(k.bytes(i))
	}
	var encoded [8]byte
	binary.BigEndian.PutUint64(encoded[:], k.words[i])
	return xxhash.Sum64(encoded[:])
}

// Compare orders key i of a and key j of b.
func Compare(a *Keys, i int, b *Keys, j int) int {
	if len(a.words) > 0 {
		return cmp.Compare(a.words[i], b.words[j])
	}
	return bytes.Compare(a.bytes(i), b.bytes(j))
}

// Search returns the range of a sorted list that equals key j of other.
func (k *Keys) Search(other *Keys, j int) (from, to int) {
	for end := k.Len(); from < end; {
		if middle := (from + end) >> 1; Compare(k, middle, other, j) < 0 {
			from = middle + 1
		} else {
			end = middle
		}
	}
	for to = from; to < k.Len() && Compare(k, to, other, j) == 0; to++ {
	}
	return from, to
}

// Runs appends to dst each place in sorted rows at which another key starts, and then len(rows).
func (k *Keys) Runs(dst, rows []int32) []int32 {
	n := len(dst)
	dst = slices.Grow(dst, len(rows)+1)[:n+len(rows)+1]
	if len(rows) > 0 {
		dst[n] = 0
		n++
	}
	for i := 1; i < len(rows); i++ {
		dst[n] = int32(i)
		if len(k.words) > 0 {
			if k.words[rows[i]] != k.words[rows[i-1]] {
				n++
			}
		} else if !bytes.Equal(k.bytes(int(rows[i])), k.bytes(int(rows[i-1]))) {
			n++
		}
	}
	dst[n] = int32(len(rows))
	return dst[:n+1]
}
