package index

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
