package index

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
)

// item is a row with eight bytes of its key.
type item struct {
	word uint64
	row  int32
}

var scratch = sync.Pool{New: func() any { return new([]item) }}

// Sort orders rows, which are indexes into k, by their keys. Rows of equal keys keep their order.
func (k *Keys) Sort(rows []int32) {
	sorted := 1
	for sorted < len(rows) && Compare(k, int(rows[sorted-1]), k, int(rows[sorted])) <= 0 {
		sorted++
	}
	if sorted >= len(rows) {
		return
	}
	// A long sorted start, such as a base file before its logs, is merged with the rest and not sorted again.
	if sorted < len(rows)/4 {
		sorted = 0
	}
	rest := rows[sorted:]
	buffer := scratch.Get().(*[]item)
	defer scratch.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], 2*len(rest))
	items, spare := (*buffer)[:len(rest)], (*buffer)[len(rest):2*len(rest)]
	if len(k.words) > 0 {
		for i, row := range rest {
			items[i] = item{k.words[row], row}
		}
		sortWords(items, spare)
	} else {
		for i, row := range rest {
			items[i].row = row
		}
		k.sortBytes(items, spare, 0)
	}
	k.mergeInto(rows, sorted, items)
}

// mergeInto merges the first n of rows with items, from the back, so that all of rows is sorted.
func (k *Keys) mergeInto(rows []int32, n int, items []item) {
	for j := len(items) - 1; j >= 0; j-- {
		last := items[j]
		if len(k.words) > 0 {
			for ; n > 0 && k.words[rows[n-1]] > last.word; n-- {
				rows[n+j] = rows[n-1]
			}
		} else {
			for ; n > 0 && Compare(k, int(rows[n-1]), k, int(last.row)) > 0; n-- {
				rows[n+j] = rows[n-1]
			}
		}
		rows[n+j] = last.row
	}
}

// sortBytes sorts items whose keys agree before depth: by their next word, and then the ties likewise.
func (k *Keys) sortBytes(items, spare []item, depth int) {
	for i := range items {
		rest := k.bytes(int(items[i].row))[depth:]
		if len(rest) < 8 {
			var padded [8]byte
			copy(padded[:], rest)
			rest = padded[:]
		}
		items[i].word = binary.BigEndian.Uint64(rest)
	}
	sortWords(items, spare)
	for from, to := 0, 0; from < len(items); from = to {
		for to = from + 1; to < len(items) && items[to].word == items[from].word; to++ {
		}
		// No key is a prefix of another, so if one of a tie has ended, all have, and they are equal.
		if to-from > 1 && len(k.bytes(int(items[from].row))) > depth+8 {
			k.sortBytes(items[from:to], spare[from:to], depth+8)
		}
	}
}

const (
	fewItems  = 24 // are sorted by insertion
	radixBits = 11
)

// sortWords is a stable radix sort from the top, over the range that the words really span.
func sortWords(items, spare []item) {
	if len(items) <= fewItems {
		insertionSort(items, items)
		return
	}
	low, high := items[0].word, items[0].word
	for _, it := range items {
		low, high = min(low, it.word), max(high, it.word)
	}
	if low == high {
		return
	}
	width := min(radixBits, bits.Len(uint(len(items))))
	shift := uint(max(bits.Len64(high-low)-width, 0)) & 63
	var table [1 << radixBits]int32
	next := table[:(high-low)>>shift+1]
	for _, it := range items {
		next[(it.word-low)>>shift]++
	}
	var total, largest int32
	for digit, n := range next {
		next[digit], total, largest = total, total+n, max(largest, n)
	}
	for _, it := range items {
		digit := (it.word - low) >> shift
		spare[next[digit]] = it
		next[digit]++
	}
	if largest > fewItems && shift > 0 {
		var from int32
		for _, to := range next {
			if to-from > fewItems {
				sortWords(spare[from:to], items[from:to])
			}
			from = to
		}
	}
	insertionSort(items, spare)
}

// insertionSort sorts src into dst, which may be the same slice. It is fast if every item is near its place.
func insertionSort(dst, src []item) {
	for i, it := range src {
		for ; i > 0 && dst[i-1].word > it.word; i-- {
			dst[i] = dst[i-1]
		}
		dst[i] = it
	}
}

// Join merges two lists of indexes into k, and appends the result to dst. It takes all of sorted, which is in key
// order, and of the indexes in [from, to), whose keys ascend strictly, only those whose key is in sorted too. Equal
// keys come out by ascending index. To runs it appends where each key starts in dst, and then len(dst), as Runs does.
func (k *Keys) Join(dst, runs, sorted []int32, from, to int32) (joined, starts []int32) {
	for i := 0; i < len(sorted); {
		row := sorted[i]
		end, found := i+1, false
		if words := k.words; len(words) > 0 {
			word := words[row]
			for ; end < len(sorted) && words[sorted[end]] == word; end++ {
			}
			// Counting the lesser of the next few keys takes no branch that is hard to predict.
			for less := int32(8); less == 8 && from+8 <= to; from += less {
				w := (*[8]uint64)(words[from:])
				less = below(w[0], word) + below(w[1], word) + below(w[2], word) + below(w[3], word) +
					below(w[4], word) + below(w[5], word) + below(w[6], word) + below(w[7], word)
			}
			for ; from < to && words[from] < word; from++ {
			}
			found = from < to && words[from] == word
		} else {
			for ; end < len(sorted) && Compare(k, int(sorted[end]), k, int(row)) == 0; end++ {
			}
			for ; from < to && Compare(k, int(from), k, int(row)) < 0; from++ {
			}
			found = from < to && Compare(k, int(from), k, int(row)) == 0
		}
		runs = append(runs, int32(len(dst)))
		for ; i < end; i++ {
			if found && from < sorted[i] {
				dst, found = append(dst, from), false
			}
			dst = append(dst, sorted[i])
		}
		if found {
			dst = append(dst, from)
		}
	}
	return dst, append(runs, int32(len(dst)))
}

// below is 1 if a < b, and otherwise 0. It compiles to no branch.
func below(a, b uint64) int32 {
	if a < b {
		return 1
	}
	return 0
}
