package index

// Join appends sorted rows to dst, together with those of the rows in [from, to) that have one of their keys.
// That range ascends strictly by key, and rows of equal keys come out by ascending index. It appends to runs as
// Runs would for what it added to an empty dst.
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

func below(a, b uint64) int32 {
	if a < b {
		return 1
	}
	return 0
}
